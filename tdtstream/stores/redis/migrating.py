"""Bringing a store in Redis to this release's format.

Migration N leads to format N. A released one is never edited: a change is a new one.

The store is first given the new `format`, which stops the processes of earlier releases, and a field `migrated`,
the format that it really has, which stops those of this release. A migration then copies into keys of its own, a
part at a time, so that Redis is never held up for long. One last transaction deletes the old keys and moves
`migrated` on. So a migration that is killed has changed nothing that it reads, and the next process does it again.
Several may do it at once: each transaction first checks that the migration is still due.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec
from redis import Redis

from tdtstream.stores.admission import Receipt, receipt_key
from tdtstream.stores.base import Arrival, key
from tdtstream.stores.lifecycle import life_from_format_1
from tdtstream.stores.matches import Matches
from tdtstream.stores.redis.keys import archive_place, fields, key_name, keys_of

_PART = 500
_ARRAY_OF_THREE = b"\x93"
"""Makes one MessagePack value of three that lie end to end."""

Name = Callable[[str], str]
Command = tuple[Any, ...]
Migration = Callable[[Any, Name], Iterator[list[Command]]]
"""Reads from a client, and gives the commands of each transaction. The last goes with the move of `migrated`."""

log = logging.getLogger(__name__)

_pack = msgspec.msgpack.encode

_STOP_OTHERS = """
local format = tonumber(redis.call('HGET', KEYS[1], 'format'))
if format and format < tonumber(ARGV[1]) then
  redis.call('HSETNX', KEYS[1], 'migrated', format)
  redis.call('HSET', KEYS[1], 'format', ARGV[1])
end
"""


def _lives(client: Any, name: Name) -> Iterator[list[Command]]:
    """`first` and `latest` become receipts and lives. The counters become the first snapshot."""
    for half in (0, 1):
        versions: dict[int, tuple[int, bool]] = {}  # seq: content, update
        for part in _scanned(client.hscan_iter, name(f"first:{half}")):
            commands: list[Command] = []
            for content, (_, packed) in zip(keys_of(field for field, _ in part), part, strict=True):
                origin, seq, update = msgspec.msgpack.decode(_ARRAY_OF_THREE + packed)
                versions[seq] = content, update
                if origin:
                    (field,) = fields([receipt_key(origin, content)])
                    commands.append(("HSET", name(f"receipts:{half}"), field, _pack(Receipt(seq, update))))
            yield commands
        for part in _scanned(client.hscan_iter, name(f"latest:{half}")):
            commands = []
            for (field, seq), arrival in zip(
                part, client.hmget(name("arrivals"), [seq for _, seq in part]), strict=True
            ):
                story = msgspec.msgpack.decode(arrival, type=Arrival).story if arrival else None
                if version := versions.get(int(seq)):
                    life = life_from_format_1(int(seq), *version, story)
                    commands.append(("HSET", name(f"lives:{half}"), field, _pack(life)))
            yield commands
    n = sum(int(count or 0) for count in client.mget(name("n:0"), name("n:1")))
    yield [
        ("HSET", name("meta"), "snapshot", client.hget(name("meta"), "seq") or 0, "n", n),
        ("UNLINK", *(name(f"{old}:{half}") for old in ("first", "latest") for half in (0, 1))),
    ]


def _archive(client: Any, name: Name) -> Iterator[list[Command]]:
    """One index for all events takes the place of a key for each. The archive also tells of past matches."""
    matches = defaultdict[int, Matches](dict)
    events = set()
    for part in _scanned(client.zscan_iter, name("archive:v1:order")):
        commands: list[Command] = []
        for (_, number), packed in zip(
            part, client.hmget(name("archive:v1:packed"), [id for id, _ in part]), strict=True
        ):
            if packed is None:
                continue
            decision = msgspec.json.decode(packed)
            id, event, story, seq = (
                decision["id"],
                decision["event_id"] or "",
                key(decision["story_id"]),
                decision["seq"],
            )
            place = f"{number:016.0f}{archive_place(story, seq, developed=0)}"
            commands += [
                ("HSET", name("archive:v1:places"), id, place),
                ("ZADD", name("archive:v1:by-event"), 0, f"{len(event.encode())}:{event}{place[:16]}{id}"),
                ("ZADD", name("archive:v1:by-story"), 0, f"{place[16:48]}{id}"),
            ]
            events.add(event)
            if event:
                matches[story][event] = min(seq, matches[story].get(event, seq))
        yield commands
    for part in _in_parts(zip(fields(matches), matches.values(), strict=True)):
        yield [("HSET", name("matches:old"), field, _pack(its_matches)) for field, its_matches in part]
    yield [("UNLINK", name(f"archive:v1:of:{event}")) for event in events]


MIGRATIONS: dict[int, Migration] = {2: _lives, 3: _archive}
FORMAT = max(MIGRATIONS)


def migrate(client: Redis, namespace: str) -> None:
    """Run the migrations that the store lacks, if any."""

    def name(short: str) -> str:
        return key_name(namespace, short)

    meta = name("meta")
    client.register_script(_STOP_OTHERS)([meta], [FORMAT])
    for number, migration in MIGRATIONS.items():
        if _migrated(client, meta) != number - 1:
            continue
        log.info(f"upgrading the store in Redis to format {number}")
        commands: list[Command] = []
        for following in migration(client, name):
            if not _commit(client, meta, number, commands):
                break
            commands = following
        else:
            done = ("HDEL", meta, "migrated") if number == FORMAT else ("HSET", meta, "migrated", number)
            _commit(client, meta, number, [*commands, done])


def _migrated(client: Any, meta: str) -> int | None:
    """The format that the store really has, while it is on its way to this release's."""
    target, reached = client.hmget(meta, "format", "migrated")
    return int(reached) if reached and int(target) == FORMAT else None


def _commit(client: Redis, meta: str, number: int, commands: list[Command]) -> bool:
    """Run the commands as one transaction, unless another process has finished the migration."""

    def queue(pipeline: Any) -> bool:
        if due := _migrated(pipeline, meta) == number - 1:
            pipeline.multi()
            for command in commands:
                pipeline.execute_command(*command)
        return due

    return bool(client.transaction(queue, meta, value_from_callable=True))  # type: ignore[arg-type]


def _scanned(scan: Callable[..., Iterator[Any]], its_key: str) -> Iterator[list[Any]]:
    return _in_parts(scan(its_key, count=_PART))


def _in_parts(items: Iterator[Any]) -> Iterator[list[Any]]:
    while part := list(islice(items, _PART)):
        yield part
