"""The health checks that only a cluster needs: its stages, and its Redis."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec

from tdtstream.cluster.events_topic import read_events_topic
from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import arrival_time
from tdtstream.cluster.shards import Sharding
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import Conflict, NotFound
from tdtstream.core.formats import unpack
from tdtstream.core.problem import GRACE_SECONDS, Problem
from tdtstream.stores.redis.risks import is_nearly_full, redis_risks, require_writable

SOURCES = {
    "ingest": "stories",
    "score": "vectors",
    "develop": "decisions",
    "discover": "vectors",
    "notify": "developments",
    "archive": "developments",
}
"""The topic that each stage reads."""
NEEDED_STAGES = "needed-stages"
"""A kind of document. There is one for each optional stage that an endpoint depends on."""
HEARTBEAT_SECONDS = 60
FORMAT = 1

_HEARTBEATS = "stage-heartbeats"
_LATE_SECONDS = 60


class Heartbeat(msgspec.Struct, frozen=True):
    """A stage's last sign of life, kept as a document. Unlike the stage's consumer group, it never expires."""

    at: datetime
    error: str | None = None
    """Why the worker could not process records."""
    failing_since: datetime | None = None
    retired: bool = False
    """An operator has said that the stage is no longer run."""
    format: int = FORMAT

    def save(self, cluster: Cluster, group: str) -> None:
        cluster.documents.put(_HEARTBEATS, group, msgspec.json.encode(self))


class StageStatus(msgspec.Struct):
    stage: str
    """The stage's consumer group. For a shard of the scorers it is a name such as score-0-of-4."""
    workers: list[str]
    lag: int
    """Offsets still to be committed. Transaction markers take up offsets too, so this can exceed the records."""
    behind_seconds: float
    """How long the oldest unread record has waited."""


def redis_problems(cluster: Cluster) -> Iterator[Problem]:
    """Yield the risks in Redis's settings. Raises Unavailable if Redis refuses writes."""
    scripts = cluster.store.scripts
    require_writable(scripts)
    for risk in redis_risks(scripts):
        yield Problem("redis_at_risk", risk, risk)
    if is_nearly_full(scripts):
        message = "Redis is nearly out of memory, and ingest stops when it runs out: raise `maxmemory`"
        yield Problem("redis_at_risk", "maxmemory", message)


def lost_event_changes(cluster: Cluster, topics: Topics) -> Iterator[Problem]:
    if lost := read_events_topic(topics).ahead_of(cluster.store.revisions()):
        message = f"Redis has lost changes to {len(lost)} events: run `tdtstream init --recover`"
        yield Problem("redis_failing", "events", message)


def check_stages(cluster: Cluster, topics: Topics) -> Iterator[tuple[StageStatus, list[Problem]]]:
    """Check ingest, every shard of score, and each optional stage that has ever run or that an endpoint needs."""
    heartbeats = {
        group: unpack(stored, Heartbeat, "a stage's heartbeat", FORMAT, json=True)
        for group, stored in cluster.documents.all(_HEARTBEATS).items()
    }
    retired = {group for group, heartbeat in heartbeats.items() if heartbeat.retired}
    expected = {"ingest", *topics.stages(), *heartbeats} - retired | cluster.documents.all(
        NEEDED_STAGES
    ).keys()
    if "archive" in expected:  # it reads what develop writes
        expected.add("develop")
    sharding = Sharding(cluster.documents, topics)
    for stage, source in SOURCES.items():
        if stage == "score":
            scored = sharding.progress().complete()
            for shard in sharding.in_use():
                yield _check_stage(
                    topics, shard.group, shard.command, source, heartbeats.get(shard.group), scored
                )
        elif stage in expected:
            yield _check_stage(topics, stage, stage, source, heartbeats.get(stage), {})


def retire(cluster: Cluster, stage: str) -> None:
    """Stop expecting workers of an optional stage, until one starts again. The stage keeps its offsets."""
    optional = [name for name in SOURCES if name not in ("ingest", "score")]
    if stage not in optional:
        raise NotFound(f"{stage!r} is not an optional stage: those are {', '.join(optional)}")
    if stage in cluster.documents.all(NEEDED_STAGES):
        raise Conflict(f"notify needs {stage} for its alerts: stop and retire notify first")
    with cluster.topics() as topics:
        if workers := topics.workers(stage):
            raise Conflict(f"stop the {stage} workers first: {', '.join(workers)}")
    Heartbeat(datetime.now(UTC), retired=True).save(cluster, stage)
    if stage == "notify":  # the other stages were needed only for its alerts
        for needed in cluster.documents.all(NEEDED_STAGES):
            cluster.documents.put(NEEDED_STAGES, needed, None)


def _check_stage(
    topics: Topics, group: str, command: str, source: str, heartbeat: Heartbeat | None, taken_over: Offsets
) -> tuple[StageStatus, list[Problem]]:
    """`taken_over` is how far an earlier set of shards had scored, before this group took over from it."""
    workers, ends, committed = topics.workers(group), topics.ends(source), topics.committed(group, source)
    done = {at: max(committed.get(at, 0), taken_over.get(at, 0)) for at in committed | taken_over}
    starts = {at: max(start, done.get(at, 0)) for at, start in topics.starts(source).items()}
    lag = sum(max(0, end - starts[partition]) for partition, end in ends.items())
    now = datetime.now(UTC)
    arrivals = [
        arrival_time(first)
        for partition, end in ends.items()
        for first in islice(topics.read(source, starts, {partition: end}), 1)
    ]
    oldest = min(arrivals, default=None)
    behind = max(0, (now - (oldest or now)).total_seconds())

    problems = []
    if heartbeat and _is_failing(heartbeat, now):
        message = f"{group} is failing: {heartbeat.error}"
        problems.append(Problem("stage_failing", group, message, heartbeat.failing_since))
    elif not workers:
        message = f"no {group} worker is running: start `tdtstream-worker {command}`"
        problems.append(Problem("stage_stopped", group, message, heartbeat.at if heartbeat else oldest))
    elif behind > _LATE_SECONDS:
        message = f"{group} is {behind:.0f} seconds behind: read its workers' logs, or add workers"
        problems.append(Problem("stage_behind", group, message, oldest))
    if any(offset < starts[partition] for partition, offset in done.items()):
        problems.append(Problem("stage_expiring", group, f"some {source} expired before {group} read them"))
    elif behind > 0.5 * topics.limits(source).retention_seconds:
        message = f"{source} that {group} has not read are past half of the topic's retention"
        problems.append(Problem("stage_expiring", group, message, oldest))
    return StageStatus(group, workers, lag, round(behind, 1)), problems


def _is_failing(heartbeat: Heartbeat, now: datetime) -> bool:
    """Return whether a worker that is still alive has been failing for longer than the grace period."""
    if heartbeat.failing_since is None or now - heartbeat.at > timedelta(seconds=2 * HEARTBEAT_SECONDS):
        return False
    return now - heartbeat.failing_since >= timedelta(seconds=GRACE_SECONDS)
