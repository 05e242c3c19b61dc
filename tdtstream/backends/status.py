"""The status of a cluster or of a state file: its size, and all its problems. This module loads no scorer."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from tdtstream.cluster import Cluster, dead_letters, status
from tdtstream.cluster.status import StageStatus
from tdtstream.core.errors import TdtError
from tdtstream.core.problem import Problem, ProblemKind
from tdtstream.stores.documents import Documents
from tdtstream.stores.feeds import FeedList
from tdtstream.stores.losses import Loss, undismissed
from tdtstream.stores.sqlite.health import HealthFile, disk_problems
from tdtstream.stores.sqlite.state_file import StateFile

if TYPE_CHECKING:
    from tdtstream.database.base import Database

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
    system: Cluster | StateFile,
    own: list[Problem] | None = None,
    *,
    compare_events: bool = True,
    database: bool = True,
) -> Status:
    """Check every part of a system. A server that does not answer is one of the problems, and raises nothing.

    `serve` passes its `own` problems. Any other process reads those from the health file.
    `compare_events` looks for changes to events that Redis has lost, which takes a read of the whole events topic.
    A worker that uses no database passes `database=False`, which skips the checks that need one.
    """
    if isinstance(system, Cluster):
        found = _check_cluster(system, compare_events, database)
        return found.with_problems([*(own or ()), *found.problem_details])
    found = _check_file(system, HealthFile(system).read() if own is None else own)
    return found.with_problems(found.problem_details)


def _check_file(db: StateFile, reported: list[Problem]) -> Status:
    from tdtstream.backends.databases import database_of

    found = Status(str(db.path), problem_details=list(reported))
    if not any(problem.kind == "disk_nearly_full" for problem in reported):
        found.problem_details += disk_problems(db)
    with _failure_as_problem(found, "state_file_failing", str(db.path)):
        found.events, found.stories = db.totals()
        _check_losses(_check_database(database_of(db), found), found)
    return found


def _check_cluster(cluster: Cluster, compare_events: bool, database: bool) -> Status:
    found, has_subscribers = Status(cluster.settings.namespace), False
    if database and cluster.settings.database:
        from tdtstream.database.subscriptions import Subscriptions

        with _failure_as_problem(found, "database_failing", "database"):
            documents = _check_database(cluster.database, found)
            _check_losses(documents, found)
            has_subscribers = Subscriptions(cluster.database).exist()
            documents.put(
                "status", "checked", b"1 %d" % time.time()
            )  # a database may read but refuse to write

    with _failure_as_problem(found, "redis_failing", "Redis"):
        state = cluster.store.state()
        found.events, found.stories = state.events, state.seq
        found.problem_details += status.redis_problems(cluster)

    with _failure_as_problem(found, "kafka_failing", "Kafka"), cluster.topics() as topics:
        for stage, problems in status.check_stages(cluster, topics):
            found.stages.append(stage)
            found.problem_details += problems
        if has_subscribers and not any(stage.stage == "notify" for stage in found.stages):
            message = (
                "people have subscriptions, but no notify worker is running: start `tdtstream-worker notify`"
            )
            found.problem_details.append(Problem("stage_stopped", "notify", message))
        _check_losses(cluster.documents, found)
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
        if found.events is not None and compare_events:
            found.problem_details += status.lost_event_changes(cluster, topics)
        if database and not cluster.settings.database:
            stages = {stage.stage for stage in found.stages}
            if stages & {"archive", "notify"} or FeedList(cluster.documents).all():
                with _failure_as_problem(found, "database_failing", "database"):
                    cluster.database.prepare()  # it says how to name one

    found.problem_details = _blame_database(_blame_redis(found.problem_details))
    return found


def _check_database(database: "Database", found: Status) -> Documents:
    """Check the endpoints and the feeds, and return the database's documents."""
    from tdtstream.alerts.mailings import mailing_problems
    from tdtstream.alerts.status import alert_problems
    from tdtstream.database.documents import DatabaseDocuments

    documents = DatabaseDocuments(database)
    found.problem_details += [*alert_problems(database), *FeedList(documents).problems()]
    found.problem_details += mailing_problems(database)
    return documents


def _check_losses(documents: Documents, found: Status) -> None:
    losses = undismissed(documents)
    found.losses = sorted([*found.losses, *losses], key=lambda loss: loss.last, reverse=True)
    found.problem_details += [
        Problem("losses", loss.where, f"{loss}. To dismiss this, run `tdtstream losses dismiss`", loss.first)
        for loss in losses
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


def _blame_database(problems: list[Problem]) -> list[Problem]:
    """Report the database once, in place of the stages that wait for it.

    A stage's error is enough, since a full database may still take the small write of this check.
    """
    caused = [
        each
        for each in problems
        if each.kind == "database_failing" or (each.kind == "stage_failing" and "database" in each.message)
    ]
    if not caused:
        return problems
    since = min((each.since for each in caused if each.since), default=None)
    message = f"{caused[0].message}. Scoring goes on, and matches and alerts wait in Kafka"
    return [
        Problem("database_failing", "database", message, since),
        *(p for p in problems if p not in caused),
    ]


@contextmanager
def _failure_as_problem(found: Status, kind: ProblemKind, subject: str) -> Iterator[None]:
    try:
        yield
    except TdtError as error:
        found.problem_details.append(Problem(kind, subject, str(error)))
