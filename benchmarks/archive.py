"""The database: how fast matches are filed, their size, and pages with a million on file beside a tenth of that.

The pages are read from SQLite. Filing is also measured on PostgreSQL if TDTSTREAM_DATABASE names a server.
"""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient
from more_itertools import chunked
from msgspec.structs import replace
from sqlalchemy import text

from benchmarks.figures import Figure, cpu_seconds
from benchmarks.workload import Workload
from tdtstream.backends.standalone import Standalone
from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.event import Event
from tdtstream.core.vectors import Weighed
from tdtstream.database.archive import Archive
from tdtstream.database.base import Database
from tdtstream.database.postgres import PostgresDatabase
from tdtstream.database.search import SearchIndex
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.desk.desk import Desk
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores.memory import MemoryStore
from tdtstream.stores.sqlite.state_file import StateFile
from tdtstream.web.app import create_app

_EVENTS = 20
_BATCH = 500
_A_DAY = 1_000
"""Matches a day, of all events together. One in three is new."""
_LAST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
_BYTES = {
    "sqlite": """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size""",
    "postgresql": """SELECT sum(pg_total_relation_size(relid))
        FROM pg_stat_user_tables WHERE schemaname = current_schema""",
}


def measure(workload: Workload, small: bool) -> Iterator[Figure]:
    filed, on_file = (200, 2_000) if small else (10_000, 1_000_000)
    stories = _stories(workload, filed)
    analyser = workload.profile.analyser
    with TemporaryDirectory() as folder, closing(StateFile(Path(folder, "filing.db"))) as file:
        yield from _filing("SQLite", SqliteDatabase(file), stories, analyser)
    if url := os.environ.get("TDTSTREAM_DATABASE"):
        with closing(PostgresDatabase(url, f"benchmark_{uuid.uuid4().hex}")) as database:
            yield from _filing("PostgreSQL", database, stories, analyser)
            with database.writing() as sql:
                sql.execute(text(f"DROP SCHEMA {database.schema} CASCADE"))
    with _desk(workload, stories, on_file // 10) as tenth, _desk(workload, stories, on_file) as whole:
        for page in whole:
            turns = [(cpu_seconds(whole[page]), cpu_seconds(tenth[page])) for _ in range(2 if small else 15)]
            ms, baseline = (1e3 * min(times) for times in zip(*turns, strict=True))
            yield Figure(f"{on_file:,} matches on file: {page}", ms, "ms", baseline)


def key_moments_page(workload: Workload, count: int) -> Iterator[Figure]:
    """The page of one event that has all the matches, beside one with a tenth as many."""

    def milliseconds(matches: int) -> tuple[float, float]:
        with _filed(workload, _stories(workload, matches), events=1) as (_, client):
            lengths = iter(range(20, 30))  # no length is asked for twice, so nothing comes from the cache
            fresh = cpu_seconds(lambda: _get(client, f"/events/e0?length={next(lengths)}"), repeats=5)
            return 1e3 * fresh, 1e3 * cpu_seconds(lambda: _get(client, "/events/e0?length=20"), repeats=5)

    (fresh, cached), (fresh_tenth, cached_tenth) = milliseconds(count), milliseconds(count // 10)
    yield Figure(f"The page of key moments, from {count:,} matches on file", fresh, "ms", fresh_tenth)
    yield Figure("The same page, until the matches change", cached, "ms", cached_tenth)


def _stories(workload: Workload, count: int) -> list[Weighed]:
    """They end with `_LAST_DAY`, and their seqs leave room for earlier stories."""
    wire = Ingest(MemoryStore(), workload.profile.analyser).process(workload.history[:count])
    stories = []
    for number, weighed in enumerate(islice(cycle(filter(None, wire)), count)):
        published = _LAST_DAY + timedelta(days=1 - (count - number) / _A_DAY)
        dated = replace(weighed.story, id=f"s{number}", published=published)
        stories.append(replace(weighed, story=dated, seq=10**7 + number, copy_of=None, arrived=published))
    return stories


def _match(weighed: Weighed, events: int = _EVENTS) -> Decision:
    event, turn = f"e{weighed.seq % events}", weighed.seq // events
    decision = blank_decision(weighed, weighed.arrived)
    decision.update({"id": decision_id(event, weighed.story.id, "", "live"), "decision": "YES"})
    decision.update(
        {"event_id": event, "event_version": 1, "event_name": event, "score": 0.7, "threshold": 0.5}
    )
    decision.update({"scores": {"knn": 0.7, "rocchio": 0.7}, "terms": weighed.story.text.split()[:5]})
    decision.update({"development": decision_id(event, str(turn // 3), "", "live"), "new": turn % 3 == 0})
    decision.update({"sentence": weighed.story.text[:160], "outlets": 1, "major": turn % 12 == 0})
    return decision


def _filing(
    name: str, database: Database, stories: list[Weighed], analyser: AnalyserSettings
) -> Iterator[Figure]:
    def size() -> int:
        with database.reading() as sql:
            return int(sql.scalar(text(_BYTES[sql.dialect.name])))

    def file(batches: list[tuple[list[Decision], list[Weighed]]]) -> float:
        start = time.process_time() + _server_seconds(database)
        for batch in batches:
            archive.add(*batch)
        return time.process_time() + _server_seconds(database) - start

    archive, count = Archive(database, MemoryStore(), SearchIndex(database, analyser)), len(stories)
    empty = size()
    story_seconds = file([([], part) for part in chunked(stories, _BATCH)])
    with_stories = size()
    match_seconds = file([([*map(_match, part)], []) for part in chunked(stories, _BATCH)])
    yield Figure(f"Filing on {name}: stories, with their search index", count / story_seconds, "a second")
    yield Figure(f"Filing on {name}: matches", count / match_seconds, "a second")
    yield Figure(f"On {name}: a story, with its search index", (with_stories - empty) / count, "bytes")
    yield Figure(f"On {name}: a match, besides its story", (size() - with_stories) / count, "bytes")


def _server_seconds(database: Database) -> float:
    """The CPU time of the PostgreSQL process that serves this client. The server must be on this Linux machine."""
    if not isinstance(database, PostgresDatabase):
        return 0.0
    return (
        int(Path(f"/proc/{database.value(text('SELECT pg_backend_pid()'))}/schedstat").read_text().split()[0])
        / 1e9
    )


@contextmanager
def _filed(workload: Workload, stories: list[Weighed], events: int) -> Iterator[tuple[Database, TestClient]]:
    """A desk on which each story is a match of one of the events."""
    with (
        TemporaryDirectory() as folder,
        closing(Standalone(Path(folder, "desk.db"), workload.profile)) as backend,
    ):
        desk = Desk(backend)
        backend.publish([replace(story, published=_LAST_DAY) for story in workload.history[:100]])
        for number in range(events):
            desk.register(Event(id=f"e{number}", examples=(workload.history[number],)))
        for part in chunked(stories, _BATCH):
            Archive(backend.database, backend.store).add([_match(each, events) for each in part], part)
        yield backend.database, TestClient(create_app(desk, None), "http://localhost")


@contextmanager
def _desk(
    workload: Workload, stories: list[Weighed], on_file: int
) -> Iterator[dict[str, Callable[[], None]]]:
    """Yield a function that fetches each page. With more matches on file, the events are older, and no busier."""
    with _filed(workload, stories, _EVENTS) as (database, client):
        day = _LAST_DAY.date()
        paths = {
            "a day's briefing": f"/briefing?from={day}&to={day}",
            "an event's key moments, once cached": "/events/e0",
            "its timeline": "/events/e0/timeline",
            "its matches": "/events/e0/matches",
            "the home page": "/events",
            "the Atom feed": client.get("/api/atom").json()["url"],
            "the change counter": "/changes?event=e0",
        }
        _copy_into_the_past(database, len(stories), range(1, on_file // len(stories)))
        yield {page: partial(_get, client, path) for page, path in paths.items()}


def _get(client: TestClient, path: str) -> None:
    client.get(path).raise_for_status()


def _copy_into_the_past(database: Database, filed: int, rounds: range) -> None:
    """Fill the tables in bulk: each round repeats the filed rows under other keys, further back in time."""
    start = int(_LAST_DAY.timestamp()) + 86_400 - filed * 86_400 // _A_DAY
    statements = (
        """INSERT INTO stories (story, seq, filed_at, version, text) SELECT :round || story, seq - :seqs, filed_at,
           version, NULL FROM stories WHERE number <= :filed""",
        """INSERT INTO decisions SELECT number - :seqs, event, :round || story, decided_at - :seconds, packed
           FROM decisions WHERE number > 0""",
        """INSERT INTO event_matches SELECT :round || story, event, :round || original, :round || development,
           seq - :seqs, time - :seconds, filed - :seqs, embargoed, standing, leads_copies, opens_entry, opens_news,
           major, packed, told - :seconds, told_by_date, outlet FROM event_matches WHERE rowid <= :filed""",
        """INSERT OR IGNORE INTO event_coverage SELECT event, width, start - :seconds, standing
           FROM event_coverage WHERE start >= :start""",
        """INSERT INTO story_synopses SELECT :round || story, seq - :seqs, from_text, packed
           FROM story_synopses WHERE rowid <= :filed""",
    )
    for number in rounds:
        values = {
            "round": f"{number:03}",
            "seqs": number * filed,
            "seconds": number * filed * 86_400 // _A_DAY,
        }
        with database.writing() as sql:
            for statement in statements:
                sql.execute(text(statement), values | {"filed": filed, "start": start})
