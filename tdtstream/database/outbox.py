"""The outbox: each endpoint's deliveries, health, rate limits and watched storylines. `alerts` holds the policy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    Executable,
    Integer,
    LargeBinary,
    Select,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    func,
    select,
    tuple_,
    union_all,
    update,
)

from tdtstream.core.decision import Decision
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Hashed, metadata
from tdtstream.database.deliveries import (
    UNSENT,
    Delivery,
    Entry,
    Gist,
    Progress,
    State,
    byline_of,
    deliveries,
    development_of,
)
from tdtstream.database.imported_notes import ImportedNotes
from tdtstream.database.stories import stories

KEEP_SECONDS = 30 * 86_400
"""How long a dead delivery can be resent, and how long anything that was never sent is remembered."""

endpoints = Table(
    "endpoints",
    metadata,
    Column("endpoint", Text, primary_key=True),
    Column("owner", Text),
    Column("owned_until", Double, nullable=False, default=0),
    Column("health", LargeBinary),
    Column("dropped", BigInteger, nullable=False, default=0),
)

rate_windows = Table(
    "rate_windows",
    metadata,
    Column("endpoint", Text, primary_key=True),
    Column("event", Hashed, primary_key=True),
    Column("event_id", AnyText, nullable=False),
    Column("start", Double, nullable=False),
    Column("alerts", Integer, nullable=False),
)

watched_storylines = Table(
    "watched_storylines",
    metadata,
    Column("endpoint", Text, primary_key=True),
    Column("storyline", AnyText, primary_key=True),
    Column("mark", Text, primary_key=True),  # "mentioned" or "delivered"
    Column("time", Double, nullable=False),
)

_row = deliveries.c
_unpack_gist = msgspec.msgpack.Decoder(Gist).decode
_WAS_DELIVERED = _row.progress >= int(Progress.PARTLY_DELIVERED)

# The statements that run for every alert are built once, since building one costs more than running it.
_ONE = update(deliveries).where(_row.endpoint == bindparam("its_endpoint"), _row.key == bindparam("its_key"))
_MOVE = _ONE.where(
    _row.state + "" == bindparam("was")
)  # `+ ""` keeps SQLite from scanning the index by state
_ADVANCE = _ONE.where(_row.progress < bindparam("reached")).values(progress=bindparam("reached"))
_LATER_VERSION = union_all(
    select(stories.c.seq).where(stories.c.story == bindparam("story"), stories.c.seq > bindparam("seq")),
    select(_row.seq).where(
        _row.endpoint == bindparam("endpoint"), _row.story == bindparam("story"), _row.seq > bindparam("seq")
    ),
)


class Sizes(NamedTuple):
    waiting: int
    dead: int
    dropped: int


class Window(NamedTuple):
    """An event's current period of the rate limit, and the alerts that it has sent in it."""

    start: float
    alerts: int


class Outcome(NamedTuple):
    """The result of a delivery that was tried.

    `time` is when it was sent or given up. If it is still waiting, `time` is when it first became due.
    """

    state: State
    time: float
    gist: Gist
    error: str | None


class Outbox:
    """The outbox of one endpoint. Safe for many threads and processes. Every change is harmless if it is repeated."""

    def __init__(self, database: Database, endpoint: str) -> None:
        self.database, self.endpoint = database, endpoint
        self._imported = ImportedNotes(database, endpoint)
        self._mine = _row.endpoint == endpoint

    def changing(self) -> AbstractContextManager[Connection]:
        """Open a transaction that locks this outbox, for a change that depends on what it holds."""
        return self.database.writing(f"outbox {self.endpoint}")

    # Deliveries

    def add(self, added: Iterable[Delivery], state: State = "waiting") -> None:
        """Add the deliveries that the outbox has never had."""
        if rows := [each.row(self.endpoint, state) for each in added]:
            with self.changing() as sql:
                sql.execute(self.database.insert(deliveries).on_conflict_do_nothing(), rows)

    def move(self, moved: Iterable[Delivery], state: State, now: float, was: State = "waiting") -> int:
        """Store deliveries in a new state, and return how many moved.

        Only deliveries that are still in the state `was` move. A dispatcher that has lost its claim therefore
        cannot undo the work of the dispatcher that replaced it.
        """
        rows = [
            {
                "its_endpoint": self.endpoint,
                "its_key": each.key,
                "was": was,
                "state": state,
                "time": each.due if state in ("waiting", "standby") else now,
                "since": each.since,
                "new": each.is_news,
                "delivery": msgspec.json.encode(each) if state in UNSENT else None,
            }
            for each in moved
        ]
        if not rows:
            return 0
        with self.database.writing() as sql:
            return sql.execute(_MOVE, rows).rowcount

    def advance(self, advanced: Iterable[Delivery], progress: Progress) -> None:
        rows = [
            {"its_endpoint": self.endpoint, "its_key": each.key, "reached": int(progress)}
            for each in advanced
        ]
        if rows:
            with self.database.writing() as sql:
                sql.execute(_ADVANCE, rows)

    def release(self, now: float) -> None:
        """Make every postponed delivery due, so that it is planned again. A retry keeps its time."""
        with self.changing():
            later = self._read(self._in_state("waiting").where(_row.time > now))
            untried = (replace(each, since=now, due=now, held=False) for each in later if not each.attempts)
            self.move(untried, "waiting", now)

    def due(self, now: float, limit: int, skip: int = 0) -> list[Delivery]:
        """Waiting deliveries whose time has come, by time and then by key."""
        return self._read(self._in_state("waiting").where(_row.time <= now).limit(limit).offset(skip))

    def due_since(self, time: float, limit: int) -> list[Delivery]:
        """Waiting deliveries that first became due at this time or earlier."""
        return self._read(self._in_state("waiting").where(_row.since <= time).limit(limit))

    def waiting_for(self, story_ids: Iterable[str]) -> list[Delivery]:
        of_stories = self.database.among(_row.story, story_ids)
        return self._read(select(_row.delivery).where(self._mine, of_stories, _row.state + "" == "waiting"))

    def dead(self) -> list[Delivery]:
        """Dead deliveries, in the order in which they were given up."""
        return self._read(self._in_state("dead"))

    def sizes(self) -> Sizes:
        """How many deliveries wait, how many are dead, and how many dead ones were ever dropped."""
        counts = [select(func.count()).where(self._mine, _row.state == each) for each in ("waiting", "dead")]
        dropped = select(endpoints.c.dropped).where(endpoints.c.endpoint == self.endpoint)
        (found,) = self.database.rows(select(*(each.scalar_subquery() for each in [*counts, dropped])))
        return Sizes(*(count or 0 for count in found))

    def _in_state(self, state: State) -> Select[Any]:
        return select(_row.delivery).where(self._mine, _row.state == state).order_by(_row.time, _row.key)

    def _read(self, query: Select[Any]) -> list[Delivery]:
        return [Delivery.decode(stored) for (stored,) in self.database.rows(query)]

    # What was sent

    def entries(self, decisions: Sequence[Decision]) -> list[Entry]:
        """Return the earlier deliveries that bear on whether these decisions should be sent.

        They are the deliveries of the decisions' stories and of their originals, the originals' delivered
        copies, and the latest delivered match of each decision's byline (see `byline_of`).
        """
        among, of_mine = self.database.among, select(_row.gist, _row.key, _row.state, _row.progress, _row.new)
        of_mine = of_mine.where(self._mine)
        originals = {each["copy_of"] or each["story_id"] for each in decisions}
        bylines = among(_row.byline, set(filter(None, map(byline_of, decisions))))
        latest = select(_row.byline, func.max(_row.seq)).where(self._mine, bylines, _WAS_DELIVERED)
        query = union_all(
            of_mine.where(among(_row.story, originals | {each["story_id"] for each in decisions})),
            of_mine.where(among(_row.copy_of, originals), _WAS_DELIVERED),
            of_mine.where(bylines, tuple_(_row.byline, _row.seq).in_(latest.group_by(_row.byline))),
        )
        found = [Entry(_unpack_gist(gist), *rest) for gist, *rest in self.database.rows(query)]
        return self._imported.entries(decisions) + found

    def outcomes(self, limit: int, story_id: str | None = None) -> list[Outcome]:
        """Up to `limit` of the latest deliveries of each kind: sent, dead, and waiting after a failure."""
        query = select(_row.time, _row.gist, _row.delivery).order_by(_row.time.desc(), _row.key.desc())
        query = query.where(self._mine, *([_row.story == story_id] if story_id else [])).limit(limit)
        states: dict[State, Select[Any]] = dict.fromkeys(["sent", "dead"], query)
        states["waiting"] = query.where(_row.progress > int(Progress.UNTRIED))
        found = []
        for state, of_state in states.items():
            for time, gist, stored in self.database.rows(of_state.where(_row.state == state)):
                unsent = Delivery.decode(stored) if stored else None
                if unsent is None:
                    found.append(Outcome(state, time, _unpack_gist(gist), None))
                elif unsent.error:
                    since = unsent.since if state == "waiting" else time
                    found.append(Outcome(state, since, _unpack_gist(gist), unsent.error))
        return found

    def has_later_version(self, decision: Decision) -> bool:
        """Whether a later version of the story is on file, or in this outbox."""
        values = {"endpoint": self.endpoint, "story": decision["story_id"], "seq": decision["seq"]}
        with self.database.reading() as sql:
            return bool(sql.execute(_LATER_VERSION, values).all())

    def originals(self, story_ids: Collection[str]) -> set[str]:
        """The stories that these stories are copies of."""
        copies = select(_row.gist).where(self._mine, self.database.among(_row.story, story_ids))
        found = (_unpack_gist(gist).copy_of for (gist,) in self.database.rows(copies))
        return set(filter(None, found)) | self._imported.originals(story_ids)

    def outlets(self, decision: Decision) -> int | None:
        """How many outlets had a match's development at its latest match."""
        query = select(_row.outlets).where(self._mine, _row.development == development_of(decision))
        latest: int | None = self.database.value(query.order_by(_row.seq.desc()).limit(1))
        return latest

    def has_heard_of(self, decisions: Sequence[Decision]) -> set[str]:
        """The ids of those matches whose development has already been delivered."""
        if not decisions:
            return set()
        delivered = select(_row.key).where(self._mine, _row.development == bindparam("name"), _WAS_DELIVERED)
        with self.database.reading() as sql:
            names = set(filter(None, map(development_of, decisions)))
            heard = {name for name in names if sql.scalar(delivered.limit(1), {"name": name})}
        return {each["id"] for each in decisions if development_of(each) in heard}

    def had_story_taken_back(self, decision: Decision) -> bool:
        """Whether a story of the match's development was delivered, and then retracted or corrected to a NO."""
        later = deliveries.alias("later").c
        is_taken_back = exists().where(
            later.endpoint == self.endpoint,
            later.story == _row.story,
            later.seq > _row.seq,
            later.development.is_(None),
        )
        query = select(_row.key).where(self._mine, _row.development == development_of(decision))
        return bool(self.database.rows(query.where(_WAS_DELIVERED, is_taken_back).limit(1)))

    def promote_standbys(self, decisions: Iterable[Decision], now: float, held: bool = False) -> None:
        """Queue the first standby of each of these decisions' developments that has lost its alert.

        That is a development whose new matches were rejected, and of which nothing is delivered, waiting or
        dead.
        """
        if not (names := set(filter(None, map(development_of, decisions)))):
            return
        rejected: ColumnElement[bool] = (_row.state == "rejected") & _row.new
        is_covered = _WAS_DELIVERED | _row.state.in_(["waiting", "dead"])
        orphaned = (
            select(_row.development)
            .where(self._mine, self.database.among(_row.development, names))
            .group_by(_row.development)
            .having(func.count().filter(rejected) > 0, func.count().filter(is_covered) == 0)
        )
        standbys = select(_row.delivery).where(
            self._mine, _row.development.in_(orphaned), _row.state + "" == "standby"
        )
        with self.changing():
            latest_first = self._read(standbys.order_by(_row.time.desc(), _row.key.desc()))
            first = {development_of(each.decision): each for each in latest_first}.values()
            self.move((each.promoted(now, held) for each in first), "waiting", now, was="standby")

    # The endpoint

    def claim(self, owner: str, now: float, until: float) -> bool:
        """Become or remain the endpoint's only dispatcher, unless another's claim outlasts `now`."""
        is_free = (endpoints.c.owner == owner) | (endpoints.c.owned_until <= now)
        return self._set({"owner": owner, "owned_until": until}, is_free)

    def health(self) -> bytes | None:
        stored: bytes | None = self.database.value(
            select(endpoints.c.health).where(endpoints.c.endpoint == self.endpoint)
        )
        return stored

    def set_health(self, health: bytes) -> None:
        self._set({"health": health})

    def count_dropped(self, count: int) -> None:
        with self.changing():
            self._set({"dropped": self.sizes().dropped + count})

    def _set(self, values: Mapping[str, object], condition: ColumnElement[bool] | None = None) -> bool:
        statement = (
            self.database.insert(endpoints)
            .values(endpoint=self.endpoint, **values)
            .on_conflict_do_update(index_elements=["endpoint"], set_=values, where=condition)
        )
        with self.changing() as sql:
            return sql.scalar(statement.returning(endpoints.c.endpoint)) is not None

    def windows(self, event_ids: Iterable[str]) -> dict[str, Window]:
        row = rate_windows.c
        query = select(row.event_id, row.start, row.alerts).where(
            row.endpoint == self.endpoint, self.database.among(row.event, event_ids)
        )
        return {event_id: Window(start, alerts) for event_id, start, alerts in self.database.rows(query)}

    def set_window(self, event_id: str, window: Window) -> None:
        row = {"endpoint": self.endpoint, "event": event_id, "event_id": event_id, **window._asdict()}
        with self.database.writing() as sql:
            sql.execute(self._upsert_window, row)

    @cached_property
    def _upsert_window(self) -> Executable:
        insert = self.database.insert(rate_windows)
        changed = {name: insert.excluded[name] for name in Window._fields}
        return insert.on_conflict_do_update(index_elements=["endpoint", "event"], set_=changed)

    def storyline_marks(self, storylines: Collection[str]) -> set[tuple[str, str]]:
        """Pairs of a storyline and a mark: "mentioned" if it has had one of the watched words, or "delivered"."""
        if not storylines:
            return set()
        row = watched_storylines.c
        query = select(row.storyline, row.mark).where(
            row.endpoint == self.endpoint, self.database.among(row.storyline, storylines)
        )
        found = {(storyline, mark) for storyline, mark in self.database.rows(query)}
        return found | self._imported.storyline_marks(storylines)

    def mark_storylines(self, marks: Iterable[tuple[str, str]], now: float) -> None:
        """Add marks, or renew them."""
        rows = [
            {"endpoint": self.endpoint, "storyline": name, "mark": mark, "time": now} for name, mark in marks
        ]
        if rows:
            insert, key = self.database.insert(watched_storylines), ["endpoint", "storyline", "mark"]
            with self.changing() as sql:
                sql.execute(insert.on_conflict_do_update(index_elements=key, set_={"time": now}), rows)

    def expire(self, now: float) -> None:
        """Forget what is older than KEEP_SECONDS, except what the endpoint was sent and what a waiting alert needs."""
        cutoff, waiting = now - KEEP_SECONDS, deliveries.alias("waiting")
        is_old = self._mine & (_row.time < cutoff)
        needed = select(waiting.c.story).where(
            waiting.c.endpoint == self.endpoint, waiting.c.state == "waiting"
        )
        with self.changing() as sql:
            dropping = (
                update(deliveries).where(is_old, _row.state == "dead").values(state="dropped", delivery=None)
            )
            if dropped := sql.execute(dropping).rowcount:
                self.count_dropped(dropped)
            is_settled = _row.state.in_(["standby", "suppressed", "rejected", "dropped"])
            is_untried = _row.progress == int(Progress.UNTRIED)
            sql.execute(delete(deliveries).where(is_old, is_settled, is_untried, _row.story.not_in(needed)))
            for table, time in [(rate_windows, "start"), (watched_storylines, "time")]:
                sql.execute(delete(table).where(table.c.endpoint == self.endpoint, table.c[time] < cutoff))
