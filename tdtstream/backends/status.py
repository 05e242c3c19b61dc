"""The status of a cluster or of a state file: its size, and all its problems. This module loads no scorer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import msgspec
from msgspec.structs import replace

from tdtstream.alerts.status import alert_problems
from tdtstream.cluster import Cluster, dead_letters, status
from tdtstream.cluster.status import StageStatus
from tdtstream.core.errors import TdtError
from tdtstream.core.problem import Problem, ProblemKind
from tdtstream.stores.documents import Documents
from tdtstream.stores.feeds import FeedList
from tdtstream.stores.losses import Loss, undismissed
from tdtstream.stores.redis.outbox import RedisOutbox
from tdtstream.stores.sqlite.database import Database
from tdtstream.stores.sqlite.documents import SqliteDocuments
from tdtstream.stores.sqlite.health import HealthFile, disk_problems
from tdtstream.stores.sqlite.outbox import SqliteOutbox

_LINES_PER_KIND = 10
_MOST_DEAD_LETTERS = 10_000


class Status(msgspec.Struct):
    """A count is None if the server that holds it did not answer."""

    namespace: str
    stages: list[StageStatus] = []
    events: int | None = None
    stories: int | None = None
    dead_letters: int | None = None
    losses: list[Loss] = []
    problems: list[str] = []
    """One line for each problem, up to ten of a kind. Empty if nothing is wrong."""
    problem_details: list[Problem] = []
    format: int = 1

    def with_problems(self, problems: Iterable[Problem]) -> "Status":
        details, lines, counts = list(problems), [], Counter[str]()
        for problem in details:
            counts[problem.kind] += 1
            if counts[problem.kind] <= _LINES_PER_KIND:
                lines.append(str(problem))
        lines += [
            f"{count - _LINES_PER_KIND:,} more of the kind {kind}: `tdtstream status --json` lists them"
            for kind, count in counts.items()
            if count > _LINES_PER_KIND
        ]
        return replace(self, problems=lines, problem_details=details)


def check_status(
    system: Cluster | Database, own: list[Problem] | None = None, *, compare_events: bool = True
) -> Status:
    """Check every part of a system. A server that does not answer is one of the problems, and raises nothing.

    `serve` passes its `own` problems. Any other process reads those from the health file.
    `compare_events` looks for changes to events that Redis has lost, which takes a read of the whole events topic.
    """
    if isinstance(system, Cluster):
        found = _check_cluster(system, compare_events)
        return found.with_problems([*(own or ()), *found.problem_details])
    found = _check_file(system, HealthFile(system).read() if own is None else own)
    return found.with_problems(found.problem_details)


def _check_file(db: Database, reported: list[Problem]) -> Status:
    found, documents = Status(str(db.path), problem_details=list(reported)), SqliteDocuments(db)
    if not any(problem.kind == "disk_nearly_full" for problem in reported):
        found.problem_details += disk_problems(db)
    with _failure_as_problem(found, "state_file_failing", str(db.path)):
        found.events, found.stories = db.totals()
        found.problem_details += alert_problems(SqliteOutbox(db), documents)
        _check_feeds_and_losses(documents, found)
    return found


def _check_cluster(cluster: Cluster, compare_events: bool) -> Status:
    found = Status(cluster.settings.namespace)
    with _failure_as_problem(found, "redis_failing", "Redis"):
        state = cluster.store.state()
        found.events, found.stories = state.events, state.seq
        found.problem_details += status.redis_problems(cluster)

    with _failure_as_problem(found, "kafka_failing", "Kafka"), cluster.topics() as topics:
        for stage, problems in status.check_stages(cluster, topics):
            found.stages.append(stage)
            found.problem_details += problems
        _check_feeds_and_losses(cluster.documents, found)
        times = [
            letter.at
            for letter in islice(
                dead_letters.waiting(topics, topics.ends("dead-letters")), _MOST_DEAD_LETTERS
            )
        ]
        found.dead_letters = len(times)
        if times:
            count = f"{len(times)}{' or more' if len(times) == _MOST_DEAD_LETTERS else ''}"
            message = f"records that could not be used: {count}. See `tdtstream dead-letters list`"
            found.problem_details.append(Problem("dead_letters", "", message, min(times)))
        if found.events is not None:
            outbox = RedisOutbox(cluster.store.scripts.client, cluster.settings.namespace)
            with _failure_as_problem(found, "redis_failing", "Redis"):
                found.problem_details += alert_problems(outbox, cluster.documents)
            if compare_events:
                found.problem_details += status.lost_event_changes(cluster, topics)

    found.problem_details = _blame_redis(found.problem_details)
    return found


def _check_feeds_and_losses(documents: Documents, found: Status) -> None:
    found.problem_details += FeedList(documents).problems()
    found.losses = undismissed(documents)
    found.problem_details += [
        Problem("losses", loss.where, f"{loss}. To dismiss this, run `tdtstream losses dismiss`", loss.first)
        for loss in found.losses
    ]


def _blame_redis(problems: list[Problem]) -> list[Problem]:
    """While Redis fails, every stage fails with it. Report Redis alone, since the time of the first such failure."""
    if not any(problem.subject == "Redis" and problem.kind == "redis_failing" for problem in problems):
        return problems
    since = min(
        (each.since for each in problems if each.kind == "stage_failing" and each.since), default=None
    )
    return [
        replace(problem, since=since) if problem.kind == "redis_failing" else problem
        for problem in problems
        if problem.kind != "stage_failing"
    ]


@contextmanager
def _failure_as_problem(found: Status, kind: ProblemKind, subject: str) -> Iterator[None]:
    try:
        yield
    except TdtError as error:
        found.problem_details.append(Problem(kind, subject, str(error)))
