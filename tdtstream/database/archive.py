"""The archive: each event's matches, with their stories. This module changes it, and `matches.py` reads it."""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from more_itertools import chunked
from msgspec.structs import replace
from sqlalchemy import bindparam, select

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.decision import Decision, Kind, changes_matches
from tdtstream.core.definition import Definition
from tdtstream.core.errors import NotFound
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.database import decisions, verdict_log
from tdtstream.database.base import Database
from tdtstream.database.decisions import NEWEST, NO_EVENT, Filed
from tdtstream.database.deriving import Derivation, add_to_totals, stored_verdicts
from tdtstream.database.match import Verdicts
from tdtstream.database.match_tables import coverage, matches, totals
from tdtstream.database.search import SearchIndex
from tdtstream.database.stories import FILING, Stories
from tdtstream.database.story_state import story_states
from tdtstream.database.synopses import delete_synopses_of_event
from tdtstream.stores.base import Store
from tdtstream.text.analyser import Analyser

_EXPIRED_AT_ONCE = _PUT_BACK_AT_ONCE = 1_000
_NO_VECTOR = Vector(b"", b"")


class Archive:
    """Every change is one transaction, and is safe to repeat. Safe for threads. Any call may raise Unavailable."""

    def __init__(self, database: Database, store: Store, index: SearchIndex | None = None) -> None:
        """With an `index`, the stories that come with a vector are also made searchable."""
        self.database, self._store, self._index = database, store, index
        self._analyser = index.analyser if index else Analyser.of(AnalyserSettings())
        self._stories = Stories(database)
        self._cursor: int | None = None

    def add(
        self, decided: Iterable[Decision], stories: Sequence[Weighed] = (), now: float | None = None
    ) -> None:
        """File stories' versions, and the matches, corrections and retractions among the decisions.

        A decision that has passed the develop stage replaces one with the same id that has not, and keeps its number.
        """
        self.add_numbered((Filed(0, decision) for decision in decided), stories, now)

    def add_numbered(
        self, decided: Iterable[Filed], stories: Sequence[Weighed] = (), now: float | None = None
    ) -> None:
        """As `add`, but each decision keeps its own number, unless the archive's numbering has passed it."""
        worth = [each for each in decided if changes_matches(each.decision)]
        if not worth and not stories:
            return
        now = time.time() if now is None else now
        with self.database.writing(FILING) as sql:
            if self._index:
                self._index.add([each for each in stories if each.vector is not _NO_VECTOR], now)
            self._stories.add([each for each in stories if each.vector is _NO_VECTOR or not self._index], now)
            story_ids = {each.decision["story_id"] for each in worth}
            on_file = decisions.by_story(self.database, story_ids)
            filed = self._file(worth, on_file, now)
            touched = {(each["event_id"], each["story_id"]) for each in filed if each["event_id"]}
            changed = {weighed.story.id for weighed in stories}
            changed |= {each["story_id"] for each in filed if each["kind"] not in ("live", "backfill")}
            Derivation(self.database, sql, self._analyser).run(touched, changed, on_file)

    def _file(self, decided: Sequence[Filed], on_file: dict[str, list[Filed]], now: float) -> list[Decision]:
        """Write the decisions that are new or newly developed, add them to `on_file`, and return them."""
        if not decided:
            return []
        last = self.last()
        known = {each.decision["id"]: each for of_story in on_file.values() for each in of_story}
        written: dict[int, Decision] = {}
        latest: dict[str, int] = {}
        for wanted, decision in decided:
            if (old := known.get(decision["id"])) is None:
                number = last = latest[decision["event_id"] or NO_EVENT] = max(last + 1, wanted)
            elif "development" in decision and "development" not in old.decision:
                number = old.number
                on_file[decision["story_id"]].remove(old)
            else:
                continue
            written[number] = decisions.shortened(decision)
            known[decision["id"]] = Filed(number, written[number])
            on_file[decision["story_id"]].append(known[decision["id"]])
        with self.database.writing() as sql:
            if written:
                insert = self.database.insert(decisions.decisions)
                upsert = insert.on_conflict_do_update(
                    index_elements=["number"], set_={"packed": insert.excluded.packed}
                )
                sql.execute(upsert, [decision_row(*each, now) for each in written.items()])
            if latest:
                add_to_totals(self.database, sql, {event: {} for event in latest})
                rows = [{"its_event": event, "latest": n} for event, n in (latest | {NO_EVENT: last}).items()]
                sql.execute(totals.update().where(totals.c.event == bindparam("its_event")), rows)
        return list(written.values())

    def retained(self, decided: Iterable[Decision]) -> list[Weighed]:
        """Fetch from the store the versions of these decisions' stories that are not on file yet.

        For each story, those are the version that was decided and the latest version.
        """
        by_story = {decision["story_id"]: decision for decision in decided}
        entries = self._store.entries(sorted({decision["seq"] for decision in by_story.values()}))
        entries += filter(None, map(self._store.find, by_story))
        on_file = {
            version.seq for versions in self._stories.versions(by_story).values() for version in versions
        }
        versions = {}
        for entry in entries:
            story, arrived = entry.arrival.story, entry.arrival.arrived
            if entry.seq not in on_file and (decision := by_story.get(story.id)):
                kind: Kind = "update" if entry.update else "live"
                versions[entry.seq] = Weighed(
                    story, _NO_VECTOR, entry.seq, "", kind, decision["copy_of"], arrived
                )
        return list(versions.values())

    def follow_events(self) -> None:
        """Apply the verdicts that people have given or undone since the last call, and forget the removed events."""
        changes = self._store.changes(self._cursor)
        for event_id in changes.removed:
            self.forget_if_removed(event_id)
        stored = (
            stored_verdicts(self.database, [event.id for event in changes.changed]) if changes.changed else {}
        )
        for event in changes.changed:
            if Verdicts.of(event) != stored[event.id]:
                self._apply_verdicts(event)
        self._cursor = changes.cursor

    def _apply_verdicts(self, event: Definition) -> None:
        with self.database.writing(FILING) as sql:
            event = self._store.event(event.id) or event  # another process may have applied a later version
            old, new = stored_verdicts(self.database, [event.id])[event.id], Verdicts.of(event)
            add_to_totals(self.database, sql, {event.id: {}})
            sql.execute(
                totals.update().where(totals.c.event == event.id), {"verdicts": msgspec.msgpack.encode(new)}
            )
            changed = {story_id for story_id, _ in old.answers.items() ^ new.answers.items()}
            answers = {story_id: new.answers.get(story_id) for story_id in sorted(changed)}
            last = verdict_log.append(self.database, event, answers, self.last())
            sql.execute(totals.update().where(totals.c.event == NO_EVENT), {"latest": last})
            from_wire = [each for each in event.positives if each.story.id in changed and each.seq > 0]
            self._stories.add(
                [Weighed(each.story, each.vector, each.seq, event.analyser) for each in from_wire],
                time.time(),
            )
            Derivation(self.database, sql, self._analyser).run((event.id, story_id) for story_id in changed)

    def discard(self, event_id: str, story_ids: Iterable[str]) -> None:
        """Delete an event's decisions on these stories, as when they are decided again. They can be added again."""
        table, story_ids = decisions.decisions, list(story_ids)
        with self.database.writing(FILING) as sql:
            on_file = decisions.by_story(self.database, story_ids).values()
            numbers = [
                n for filed in on_file for n, each in filed if (each["event_id"] or NO_EVENT) == event_id
            ]
            sql.execute(table.delete().where(self.database.among(table.c.number, numbers)))
            Derivation(self.database, sql, self._analyser).run(
                (event_id, story_id) for story_id in story_ids if event_id
            )

    def expire(self, days: float, now: float) -> int:
        """Delete some of the matches that were first decided more than so many days ago. Return how many."""
        before = now - days * 86_400
        old = {
            (each["event_id"] or NO_EVENT, each["story_id"])
            for _, each in decisions.before_time(self.database, before, _EXPIRED_AT_ONCE)
        }
        for event_id in {event for event, _ in old}:
            self.discard(event_id, [story for event, story in old if event == event_id])
        return len(old)

    def put_back(self, event_id: str, decided: Sequence[Filed]) -> None:
        """File a removed event's decisions again. They keep their numbers, so they do not appear as new."""
        table = decisions.decisions
        with self.database.writing(FILING) as sql:
            self.forget(event_id)
            last, now = self.last(), time.time()
            for part in chunked(decided, _PUT_BACK_AT_ONCE):
                in_use = self.database.among(table.c.number, [each.number for each in part])
                taken = set(sql.scalars(select(table.c.number).where(in_use)))
                if own := [each for each in part if each.number <= last and each.number not in taken]:
                    sql.execute(table.insert(), [decision_row(*each, now) for each in own])
                    add_to_totals(self.database, sql, {event_id: {}})
                    is_older = totals.c.event == event_id, totals.c.latest < own[-1].number
                    sql.execute(totals.update().where(*is_older), {"latest": own[-1].number})
                    keys = {(event_id, each.decision["story_id"]) for each in own}
                    Derivation(self.database, sql, self._analyser).run(keys)
                # Decisions from another system's backup may need new numbers.
                self.add(each.decision for each in part if each.number > last or each.number in taken)

    def forget_if_removed(self, event_id: str) -> None:
        """Delete what is filed for an event, if the store no longer has the event.

        The store is checked again under the lock, since someone may be restoring the event.
        """
        if self._store.event(event_id) is None:
            with self.database.writing(FILING):
                if self._store.event(event_id) is None:
                    self.forget(event_id)

    def forget(self, event_id: str) -> None:
        """Delete all that is filed for an event."""
        with self.database.writing(FILING) as sql:
            delete_synopses_of_event(sql, event_id)
            for table in decisions.decisions, matches, coverage, totals, verdict_log.verdict_log:
                sql.execute(table.delete().where(table.c.event == event_id))
            add_to_totals(self.database, sql, {NO_EVENT: {}})

    def story(self, story_id: str) -> Weighed | None:
        """Return a story's current version, with no vector, or None if it is not on file.

        If its text was never filed, the sentence of one of its matches stands in. Raises NotFound if it is withdrawn.
        """
        decided = decisions.by_story(self.database, [story_id])
        if (state := story_states(self.database, [story_id], decided).get(story_id)) is None:
            return None
        if state.withdrawn:
            raise NotFound(f"the wire has withdrawn story {story_id!r}")
        latest = state.latest
        sentences = (each.get("sentence", "") for _, each in decided[story_id] if each["seq"] == latest.seq)
        story = self._stories.whole([story_id]).get((story_id, latest.seq))
        story = story or replace(latest.story, text=next(sentences, ""))
        return Weighed(
            story,
            _NO_VECTOR,
            latest.seq,
            "",
            "update" if latest.update else "live",
            latest.copy_of,
            latest.arrived,
        )

    def of(self, event_id: str, before: int = NEWEST, limit: int | None = None) -> list[Filed]:
        """Return an event's decisions with numbers below `before`, as they were published, the newest first."""
        return decisions.of_event(self.database, event_id, before, limit)

    def after(self, number: int, limit: int) -> list[Filed]:
        """Return all events' decisions with numbers above this one, the oldest first."""
        return decisions.after(self.database, number, limit)

    def last(self) -> int:
        """Return the last number given out."""
        return self.database.value(select(totals.c.latest).where(totals.c.event == NO_EVENT)) or 0

    def latest(self) -> dict[str, int]:
        """Return each event's highest number."""
        query = select(totals.c.event, totals.c.latest).where(totals.c.event != NO_EVENT)
        return {row.event: row.latest for row in self.database.rows(query)}


def decision_row(number: int, decision: Decision, now: float) -> dict[str, object]:
    decided_at = decision["decided_at"]
    return {
        "number": number,
        "event": decision["event_id"] or NO_EVENT,
        "story": decision["story_id"],
        "decided_at": datetime.fromisoformat(decided_at).timestamp() if decided_at else now,
        "packed": msgspec.json.encode(decision),
    }
