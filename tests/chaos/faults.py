"""The faults. Each takes a `Run`, and returns once it is over, without waiting for the system to recover."""

import os
import re
import signal
import time
from functools import partial
from unittest.mock import patch

import msgspec
import pytest

from tdtstream.cluster.records import Message
from tdtstream.cluster.recovery import initialise
from tdtstream.core.errors import Emptied
from tdtstream.reading.limits import MAX_STORY_BYTES
from tdtstream.stores.redis.store import RedisStore
from tests.chaos.checker import POISON, Era
from tests.chaos.worker import FENCED_STEPS, STEPS
from tests.cluster.wire import all_in_sync

_POISON = {
    "stories": [
        None,
        b"",
        b"{not json",
        b"\xff\xfe\x00",
        b'{"id": "empty"}',
        b'{"id": {"a": 1}, "text": {"b": []}}',
        b"[" * 100_000,
        b'{"text": "%s"}' % (b"x" * MAX_STORY_BYTES),
    ],
    "vectors": [None, b"\xc1", b"\x91" * 100_000, msgspec.msgpack.encode({"story": {"id": "half"}})],
}


def kill(run, stage, step=None):
    """SIGKILL. Its successor has the same name or a new one."""
    if step:
        member, sprung = run.fleet.trap(stage, step, "SIGKILL")
        assert member.ended() == -signal.SIGKILL
        sprung.unlink()
    else:
        member = run.rng.choice(run.fleet.of(stage))
    run.fleet.end(member, signal.SIGKILL)
    run.fleet.start(stage, member.name if run.rng.random() < run.pace.same_name else None)


def pause(run, stage, step=None):
    """SIGSTOP until it is out of its group and past the poll time-out, and at times the transaction's."""
    if step:
        member, sprung = run.fleet.trap(stage, step, "SIGSTOP")
        sprung.unlink()
    else:
        member = run.rng.choice(run.fleet.of(stage))
        member.signal(signal.SIGSTOP)
    _outlast(run, member, step)
    member.signal(signal.SIGCONT)


def hang(run, stage, step):
    """Only the loop stops. The client's own thread then leaves the group, and forgets its generation."""
    member, sprung = run.fleet.trap(stage, step, "hang")
    _outlast(run, member, step)
    sprung.unlink()


def _outlast(run, member, step):
    time.sleep(run.pace.poll_timeout + run.rng.choice(run.pace.overstays))
    with run.cluster.topics() as topics:
        run.fleet.until(lambda: member.name not in topics.workers(member.group), "an eviction")
    run.zombies += step in FENCED_STEPS


def join(run, stage):
    member = run.fleet.start(stage)
    run.fleet.until(member.is_ready, "a new worker")


def leave(run, stage):
    """SIGTERM. It is replaced only if too few would be left."""
    member = run.rng.choice(run.fleet.of(stage))
    run.fleet.until(member.says, "a worker to start")
    assert run.fleet.end(member, signal.SIGTERM) == 0, member.log
    while len(run.fleet.of(stage)) < run.pace.workers.count(stage):
        run.fleet.start(stage)
    if stage == "score" and all(other.shard != member.shard for other in run.fleet.of(stage)):
        run.fleet.start(stage)


def reshard(run):
    """A rolling change: the new scorers start while the old ones work, which are then stopped or killed."""
    old = run.fleet.of("score")
    run.fleet.shards = run.rng.choice([count for count in (1, 2, 3) if count != run.fleet.shards])
    for _ in range(max(run.fleet.shards, run.pace.workers.count("score"))):
        run.fleet.until(run.fleet.start("score").says, "a worker to start")
    for member in old:
        run.fleet.until(member.says, "a worker to start")
        run.fleet.end(member, run.rng.choice([signal.SIGTERM, signal.SIGKILL]))


def kill_server(run, server):
    run.servers.kill(server)
    time.sleep(run.rng.choice(run.pace.outages))
    run.servers.up()


def kill_leader(run):
    """One of several brokers, each of which leads some partitions. It stays down until ingest has gone on."""

    def ingested():
        with run.cluster.topics() as topics:
            return topics.committed("ingest", "stories")

    def published():
        with run.cluster.topics() as topics:
            return topics.ends("stories")

    run.fleet.until(lambda: all_in_sync(run.cluster), "every replica to catch up")
    run.servers.kill(run.rng.choice(["kafka", "kafka-2", "kafka-3"]))
    killed, (before, _) = time.monotonic(), run.wire.insist(published)
    run.fleet.until(
        lambda: all(offset > before[at] for at, offset in run.wire.insist(ingested)[0].items()),
        "ingest to go on",
    )
    run.stalls.append(time.monotonic() - killed)
    run.servers.up()


def restart_redis(run):
    run.redis.shutdown()
    kill_server(run, "redis")


def slow_redis(run):
    """At its longest, clients give up, and Redis then runs the scripts that they had sent."""
    pid = run.servers.pid("redis")
    os.kill(pid, signal.SIGSTOP)
    try:
        time.sleep(run.rng.choice(run.pace.stalls))
    finally:
        os.kill(pid, signal.SIGCONT)


def restart_postgres(run):
    """A clean shutdown, which ends every session with an error."""
    os.kill(run.servers.pid("postgres"), signal.SIGINT)
    time.sleep(1)
    kill_server(run, "postgres")


def slow_postgres(run):
    """At its longest, clients give up, and the server then runs the statements that they had sent."""
    with run.servers.stalled("postgres"):
        time.sleep(run.rng.choice(run.pace.database_stalls))


def fill_postgres(run):
    """It reads but refuses to write, as a hosted database does when its disk is full."""
    with run.servers.read_only_database():
        run.fleet.until(
            lambda: any("read-only" in one.says() for one in run.fleet.of("archive")), "a refusal"
        )
        time.sleep(run.rng.choice(run.pace.outages))


def fill_redis(run):
    run.redis.config_set("maxmemory", 1)
    try:
        run.fleet.until(lambda: any("maxmemory" in one.says() for one in run.fleet.of("ingest")), "a refusal")
        time.sleep(run.rng.choice(run.pace.outages))
    finally:
        run.redis.config_set("maxmemory", 0)


def empty_redis(run):
    """Swapping in an empty database is FLUSHDB to the workers, and leaves the checker the last moment's counts."""
    settings = run.cluster.settings
    run.redis.swapdb(0, 1)
    aside = RedisStore(settings.redis.removesuffix("/0") + "/1", settings.namespace)
    run.eras[-1].close(aside)
    run.eras.append(Era(after=max(run.eras[-1].stories)))
    aside.scripts.client.flushdb()
    run.fleet.until(lambda: all(map(_has_stopped, run.fleet.members)), "all to stop")
    with pytest.raises(Emptied):
        initialise(run.cluster, run.partitions, None, False, lambda message: None)
    store, reopen = run.cluster.store, run.cluster.store.open
    # A full store evicts with its first new story, so the checker reads it before the workers may go on.
    with patch.object(store, "open", lambda: (run.eras[-1].catch_up(store), reopen())):
        run.wire.insist(lambda: initialise(run.cluster, run.partitions, None, True, lambda message: None))
    run.fleet.until(lambda: not any(map(_has_stopped, run.fleet.members)), "all to go on")


def _has_stopped(member):
    states = re.findall(r'"message": "(ready"|not consuming: .*)', member.log.read_text())
    return bool(states) and "init --recover" in states[-1]


def poison(run):
    messages = [
        Message(run.cluster.settings.topic(name), POISON, value, partition=run.rng.randrange(run.partitions))
        for name, values in _POISON.items()
        for value in values
    ]
    run.wire.insist(lambda: run.cluster.send(messages))


def idle(run):
    """Nothing comes, and so nothing may be written."""

    def ends():
        with run.cluster.topics() as topics:
            return [topics.ends(name) for name in ("vectors", "decisions")]

    with run.editor.turn, run.wire.turn:
        run.drain()
        before = ends()
        time.sleep(run.pace.idle)
        assert ends() == before


_PUBLISHING = ("ingest", "score", "develop", "discover")
_STORING = ("archive", "notify")
_MAIN_STEPS = ("handled", "sent", "committing")

DECK = [
    *(partial(kill, stage=stage, step=step) for stage in _PUBLISHING[:2] for step in STEPS),
    *(partial(kill, stage=stage, step=step) for stage in _PUBLISHING[2:] for step in _MAIN_STEPS),
    *(partial(kill, stage=stage, step="handled") for stage in _STORING),
    *(partial(pause, stage=stage, step=step) for stage in _PUBLISHING[:2] for step in STEPS),
    *(partial(pause, stage=stage, step="handled") for stage in (*_PUBLISHING[2:], *_STORING)),
    *(partial(hang, stage=stage, step=step) for stage in _PUBLISHING for step in ("fetched", "sent")),
    *(partial(fault, stage=stage) for fault in (kill, leave) for stage in (*_PUBLISHING, *_STORING)),
    *(partial(join, stage=stage) for stage in _PUBLISHING[:3]),
    *[kill_leader, reshard, partial(kill_server, server="redis"), poison] * 2,
    *[partial(kill_server, server="postgres"), slow_postgres] * 2,
    *(restart_postgres, fill_postgres),
    *(slow_redis, restart_redis, fill_redis, empty_redis, idle),
]


def dealt(rng, number):
    """Whole shuffled decks, so that every fault comes before any comes twice as often."""
    faults = []
    while len(faults) < number:
        faults += rng.sample(DECK, len(DECK))
    return faults[:number]


def name(fault):
    function, details = getattr(fault, "func", fault), getattr(fault, "keywords", {})
    return " ".join([function.__name__.replace("_", " "), *details.values()])
