"""What a match costs with 500 people who have 20 subscriptions each, beside a desk that has only its subscribers."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure, cpu_seconds
from benchmarks.workload import Workload
from tdtstream.alerts.routing import blank_alert
from tdtstream.alerts.subscriber import enqueue_for_subscribers
from tdtstream.core.decision import Decision
from tdtstream.database.base import Database
from tdtstream.database.people import People
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.database.subscriptions import Subscription, Subscriptions
from tdtstream.stores.sqlite.state_file import StateFile

EACH = 20

_seqs = count(1)


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    """Each match is queued alone, as on a live wire, and in one transaction, as `serve` does."""
    size, audiences = (5, [0, 5]) if small else (500, [0, 5, 50, 500])
    with (
        TemporaryDirectory() as folder,
        closing(StateFile(Path(folder, "full.db"))) as full_file,
        closing(StateFile(Path(folder, "bare.db"))) as bare_file,
    ):
        full, bare = SqliteDatabase(full_file), SqliteDatabase(bare_file)
        _subscribe(full, size, audiences, EACH)
        _subscribe(bare, size, audiences, 0)
        for audience in audiences:
            what = f"Queueing a match for {audience} subscribers, among {size * EACH:,} subscriptions"
            yield Figure(what, _match_ms(full, audience), "ms", _match_ms(bare, audience))


def _subscribe(database: Database, size: int, audiences: list[int], each: int) -> None:
    """The event "event N" gets N subscribers. Other events bring every person up to `each` subscriptions."""
    with database.writing():
        for number in range(size):
            person = People(database).add(f"person{number}@example.org", "viewer")
            events = [f"event {audience}" for audience in audiences if number < audience]
            events += [f"other {(number + 37 * other) % 1000}" for other in range(each - len(events))]
            for event in events:
                Subscriptions(database).add(Subscription(person.id, event, "", "new"))


def _match_ms(database: Database, audience: int) -> float:
    def queue() -> None:
        seq = next(_seqs)
        match: Decision = {
            **blank_alert(f"match{seq}", "live", f"story {seq}", seq),
            "event_id": f"event {audience}",
            "tags": ["world"],
            "development": f"story {seq}",
            "new": True,
        }
        with database.writing():
            enqueue_for_subscribers(database, [match], 1)

    return 1e3 * cpu_seconds(queue, 7)
