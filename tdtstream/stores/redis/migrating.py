"""Migrate a store in Redis to this release's format.

Migration N leads to format N. Never edit a released migration: add a new one.

First the store's `format` is set to the new number, which stops processes of earlier releases. A field `migrated`
records the format that the store really has, which stops processes of this release. The migration then copies data
into new keys, in small parts so that Redis is never blocked for long. One last transaction deletes the old keys and
advances `migrated`. So a killed migration has changed none of its input, and the next process simply runs it again.
Several processes may run it at once: each transaction first checks that it is still due.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from more_itertools import chunked, flatten
from redis import Redis

from tdtstream.stores.admission import Receipt, receipt_key
from tdtstream.stores.base import Arrival, Matches, key
from tdtstream.stores.lifecycle import Lifecycle, life_from_format_1
from tdtstream.stores.long_memory import paged
from tdtstream.stores.redis.keys import fields, key_name, keys_of

_PART = 500
_ARRAY_OF_THREE = b"\x93"
"""Prefixed to three concatenated MessagePack values, it makes them one array."""

Name = Callable[[str], str]
Command = tuple[Any, ...]
Migration = Callable[[Any, Name], Iterator[list[Command]]]
"""Reads from a client, and yields each transaction's commands. The last transaction also advances `migrated`."""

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
    """Format 2: convert the hashes `first` and `latest` to receipts and lifecycles, and the counters to a snapshot."""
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
    """Format 3: derive past matches from the archive, and delete the archive's key for each event."""
    matches = defaultdict[int, Matches](dict)
    events = set()
    for part in _scanned(client.hscan_iter, name("archive:v1:packed")):
        for decision in (msgspec.json.decode(packed) for _, packed in part):
            event, story, seq = decision["event_id"] or "", key(decision["story_id"]), decision["seq"]
            events.add(event)
            if event:
                matches[story][event] = min(seq, matches[story].get(event, seq))
    for part in chunked(zip(fields(matches), matches.values(), strict=True), _PART):
        yield [("HSET", name("matches:old"), field, _pack(its_matches)) for field, its_matches in part]
    yield [("UNLINK", name(f"archive:v1:of:{event}")) for event in events]


def _pages(client: Any, name: Name) -> Iterator[list[Command]]:
    """Format 4: move lifecycles and matches from a field for each story to pages."""
    old = [name(short) for short in ("lives:0", "lives:1", "matches:old", "matches:new")]

    def values(hashes: list[str]) -> list[tuple[int, bytes]]:
        pairs = [pair for its_key in hashes for pair in client.hscan_iter(its_key, count=_PART)]
        return list(zip(keys_of(field for field, _ in pairs), (value for _, value in pairs), strict=True))

    lives = [(story, msgspec.msgpack.decode(packed, type=Lifecycle)) for story, packed in values(old[:2])]
    latest = dict(sorted(lives, key=lambda pair: pair[1].seq))
    seq = int(client.hget(name("meta"), "seq") or 0)
    for table, pages in paged(latest, dict(values(old[2:])), seq).items():
        for part in chunked(pages.items(), _PART):
            yield [("HSET", name(f"pages:{table}"), *flatten(part))]
    yield [("UNLINK", *old), ("HDEL", name("meta"), "matched_bytes")]


MIGRATIONS: dict[int, Migration] = {2: _lives, 3: _archive, 4: _pages}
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
    """The format that the store really has, or None if no migration is under way."""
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


def _scanned(scan: Callable[..., Iterator[Any]], its_key: str) -> Iterable[list[Any]]:
    return chunked(scan(its_key, count=_PART), _PART)
