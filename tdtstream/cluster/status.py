"""How a system stands, and what is wrong with it."""

from datetime import UTC, datetime
from itertools import islice

import msgspec

from tdtstream.cluster import dead_letters
from tdtstream.cluster.events_topic import read_events_topic
from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import arrival_time
from tdtstream.cluster.shards import Sharding
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.core.errors import TdtError
from tdtstream.stores import feeds
from tdtstream.stores.documents import Documents
from tdtstream.stores.losses import Loss, undismissed
from tdtstream.stores.redis.risks import is_nearly_full, redis_risks

SOURCES = {
    "ingest": "stories",
    "score": "vectors",
    "develop": "decisions",
    "discover": "vectors",
    "notify": "developments",
    "learn": "decisions",
    "archive": "developments",
}
NEEDED_STAGES = "needed-stages"
"""The kind of document that is named for each optional stage on which an endpoint depends."""
_LATE_SECONDS = 60
_MOST_DEAD_LETTERS = 10_000


class StageStatus(msgspec.Struct):
    stage: str
    """The name of its consumer group, which for one of several shards is such as score-0-of-4."""
    workers: list[str]
    lag: int
    """Offsets still to commit. Commit markers take up offsets too, so it may exceed the records."""
    behind_seconds: float
    """How long the oldest of those records has waited."""


class Status(msgspec.Struct):
    """A figure is None if the server that has it did not answer."""

    namespace: str
    stages: list[StageStatus] = []
    events: int | None = None
    stories: int | None = None
    dead_letters: int | None = None
    losses: list[Loss] = []
    """Each is among the problems too."""
    problems: list[str] = []
    format: int = 1


def survey(cluster: Cluster) -> Status:
    """A server's failure is one of the problems, and the other server is still asked."""
    status = Status(cluster.settings.namespace)
    for look in (_look_at_redis, _look_at_kafka):
        try:
            look(cluster, status)
        except TdtError as error:
            status.problems.append(str(error))
    return status


def _look_at_redis(cluster: Cluster, status: Status) -> None:
    state = cluster.store.state()
    status.events, status.stories = state.events, state.seq
    status.problems += redis_risks(cluster.store.scripts)
    if is_nearly_full(cluster.store.scripts):
        status.problems.append(
            "Redis is nearly out of memory, and ingest stops when it is: raise `maxmemory`"
        )


def look_at_documents(documents: Documents, status: Status) -> None:
    """Add the losses that nobody has dismissed, and the feeds that need attention."""
    status.losses = undismissed(documents)
    status.problems += [f"{loss}. Once seen to, run `tdtstream losses dismiss`" for loss in status.losses]
    status.problems += feeds.problems(feeds.FeedList(documents).reports())


def _look_at_kafka(cluster: Cluster, status: Status) -> None:
    with cluster.topics() as topics:
        groups = topics.stages() | cluster.documents.all(NEEDED_STAGES).keys()
        sharding = Sharding(cluster.documents, topics)
        for stage, source in SOURCES.items():
            if stage == "score":
                scored = sharding.progress().complete()
                for shard in sharding.in_use():
                    _look_at_stage(topics, shard.group, shard.command, source, status, scored)
            elif stage == "ingest" or stage in groups:
                _look_at_stage(topics, stage, stage, source, status, {})
        look_at_documents(cluster.documents, status)
        letters = dead_letters.waiting(topics, topics.ends("dead-letters"))
        status.dead_letters = count = sum(1 for _ in islice(letters, _MOST_DEAD_LETTERS))
        if count:
            more = " or more" if count == _MOST_DEAD_LETTERS else ""
            status.problems.append(
                f"records that could not be used: {count}{more}. See `tdtstream dead-letters list`"
            )
        if status.events is not None and (
            lost := read_events_topic(topics).ahead_of(cluster.store.revisions())
        ):
            status.problems.append(
                f"Redis has lost changes to {len(lost)} events: run `tdtstream init --recover`"
            )


def _look_at_stage(
    topics: Topics, stage: str, command: str, source: str, status: Status, done_by_others: Offsets
) -> None:
    workers, ends, committed = topics.workers(stage), topics.ends(source), topics.committed(stage, source)
    done = {at: max(committed.get(at, 0), done_by_others.get(at, 0)) for at in committed | done_by_others}
    starts = {at: max(start, done.get(at, 0)) for at, start in topics.starts(source).items()}
    now, behind = datetime.now(UTC), 0.0
    for partition, end in ends.items():
        for first in islice(topics.read(source, starts, {partition: end}), 1):
            behind = max(behind, (now - arrival_time(first)).total_seconds())
    lag = sum(max(0, end - starts[partition]) for partition, end in ends.items())
    status.stages.append(StageStatus(stage, workers, lag, round(behind, 1)))
    if not workers:
        status.problems.append(f"no {stage} worker is running: start `tdtstream-worker {command}`")
    elif behind > _LATE_SECONDS:
        status.problems.append(
            f"{stage} is {behind:.0f} seconds behind: read its workers' logs, or add workers"
        )
    if any(offset < starts[partition] for partition, offset in done.items()):
        status.problems.append(f"some {source} expired before {stage} read them")
    elif behind > 0.5 * topics.limits(source).retention_seconds:
        status.problems.append(f"{source} that {stage} has not read are past half of the topic's retention")
