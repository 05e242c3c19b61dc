"""Bring the derived tables up to date after a change. Only the stories, copies and developments it touches are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import msgspec
from sqlalchemy import Column, Connection, Table, bindparam, select

from tdtstream.core.days import is_date_only
from tdtstream.database import decisions
from tdtstream.database.base import Database
from tdtstream.database.decisions import NO_EVENT, Filed
from tdtstream.database.lateness import mark_late_news
from tdtstream.database.match import Match, Verdicts, development_key, match_from, settle_copies, unpack_match
from tdtstream.database.match_tables import COUNTS, DATE_ONLY, DAY, QUARTER_HOUR, coverage, matches, totals
from tdtstream.database.story_state import story_states
from tdtstream.database.synopses import update_synopses
from tdtstream.database.timeline import entries_of
from tdtstream.text.analyser import Analyser

Key = tuple[str, str]
"""An event's id, with the id of a story or of a development."""


def stored_verdicts(database: Database, event_ids: Iterable[str]) -> defaultdict[str, Verdicts]:
    query = select(totals.c.event, totals.c.verdicts).where(database.among(totals.c.event, event_ids))
    found = {
        event: msgspec.msgpack.decode(packed, type=Verdicts)
        for event, packed in database.rows(query)
        if packed
    }
    return defaultdict(Verdicts, found)


class Derivation:
    """One update of the derived tables. It must run in a transaction that holds the lock FILING."""

    def __init__(self, database: Database, sql: Connection, analyser: Analyser) -> None:
        self._database, self._sql, self._analyser = database, sql, analyser
        self._before: dict[Key, Match] = {}
        self._after: dict[Key, Match] = {}

    def run(
        self,
        touched: Iterable[Key] = (),
        changed_stories: Iterable[str] = (),
        decided: Mapping[str, Sequence[Filed]] | None = None,
    ) -> None:
        """Derive these matches again, and every event's matches of these stories and of their copies.

        A caller that has read the decisions on the stories of `touched` can pass them as `decided`.
        """
        keys, changed = set(touched), set(changed_stories)
        self._load(matches.c.story, changed | {story for _, story in keys})
        self._load(matches.c.original, changed)
        keys |= {key for key, match in self._before.items() if key[1] in changed or match.original in changed}
        if not keys:
            return
        verdicts = stored_verdicts(self._database, {event for event, _ in keys})
        self._derive(keys, verdicts, decided or {})

        # A verdict on a story that is no match still holds for its copies.
        originals = keys | self._values(keys, lambda match: match.original)
        self._load(matches.c.original, {original for _, original in originals} - changed)
        for (event, _), group in self._groups(originals, lambda match: match.original).items():
            settle_copies(group, verdicts[event])

        developments = self._values(self._changed(), lambda match: match.development)
        self._load(matches.c.development, map(development_key, developments))
        for group in self._groups(developments, lambda match: match.development).values():
            opened = {entry.first.story_id: entry.new for entry in entries_of(group)}
            for match in group:
                match.opens_entry, match.opens_news = (
                    match.story_id in opened,
                    opened.get(match.story_id, False),
                )
        self._write(self._changed())
        stories = {story for _, story in keys}
        current = [match for (_, story), match in self._after.items() if story in stories]
        update_synopses(self._database, self._analyser, stories, current)

    def _load(self, column: Column[str], values: Iterable[str]) -> None:
        if values := list(values):
            query = select(matches.c.packed).where(self._database.among(column, values))
            for match in map(unpack_match, self._sql.scalars(query)):
                key = match.decision["event_id"] or NO_EVENT, match.story_id
                if key not in self._before:
                    self._before[key], self._after[key] = match, copy(match)

    def _derive(
        self, keys: set[Key], verdicts: Mapping[str, Verdicts], given: Mapping[str, Sequence[Filed]]
    ) -> None:
        story_ids = {story for _, story in keys}
        decided = {**decisions.by_story(self._database, story_ids - given.keys()), **given}
        states = story_states(self._database, story_ids, decided)
        own = defaultdict[Key, list[Filed]](list)
        for story in story_ids:
            for each in decided.get(story, ()):
                own[each.decision["event_id"] or NO_EVENT, story].append(each)
        for key in keys:
            event, story = key
            self._after.pop(key, None)
            if match := match_from(own[key], verdicts[event].confirmed.get(story), states.get(story)):
                self._after[key] = match
                if old := self._before.get(key):  # so that a match that has not changed compares equal
                    match.opens_entry, match.opens_news = old.opens_entry, old.opens_news
                    match.late = old.late if old.new_at == match.new_at else None
        derived = (self._after[key] for key in keys & self._after.keys())
        mark_late_news(self._database, (match for match in derived if not match.late), states)

    def _values(self, keys: set[Key], value: Callable[[Match], str]) -> set[Key]:
        """Return each event's id with the `value` of these matches, both before and after the update."""
        return {
            (key[0], value(side[key])) for side in (self._before, self._after) for key in keys & side.keys()
        }

    def _groups(self, wanted: set[Key], value: Callable[[Match], str]) -> dict[Key, list[Match]]:
        groups = defaultdict(list)
        for (event, _), match in self._after.items():
            if (key := (event, value(match))) in wanted:
                groups[key].append(match)
        return groups

    def _changed(self) -> set[Key]:
        return {key for key in self._before | self._after if self._before.get(key) != self._after.get(key)}

    def _write(self, keys: set[Key]) -> None:
        if old := [{"its_event": event, "its_story": story} for event, story in keys & self._before.keys()]:
            is_old = matches.c.event == bindparam("its_event"), matches.c.story == bindparam("its_story")
            self._sql.execute(matches.delete().where(*is_old), old)
        if new := [match_row(key[0], self._after[key]) for key in keys & self._after.keys()]:
            self._sql.execute(matches.insert(), new)

        by_event, by_time = defaultdict[str, Counter[str]](Counter), Counter[tuple[str, int, int]]()
        for sign, side in (-1, self._before), (1, self._after):
            for key in keys & side.keys():
                match, counts = side[key], by_event[key[0]]
                counts["standing"] += sign * match.standing
                counts["leads"] += sign * match.leads_copies
                counts["entries"] += sign * match.opens_entry
                counts["news"] += sign * match.opens_news
                counts["developed"] += sign * ("development" in match.decision)
                seconds = int(match.time.timestamp())
                for width in DAY, DATE_ONLY if is_date_only(match.time) else QUARTER_HOUR:
                    by_time[key[0], width, seconds - seconds % (width or DAY)] += sign * match.standing
        add_to_totals(self._database, self._sql, by_event)
        rows = [dict(zip(coverage.c.keys(), (*key, n), strict=True)) for key, n in by_time.items() if n]
        _add(self._database, self._sql, coverage, ("standing",), rows)


def add_to_totals(database: Database, sql: Connection, by_event: Mapping[str, Mapping[str, int]]) -> None:
    """Add to these events' counts, and count one change to each of them and to the archive as a whole."""
    if by_event:
        start = dict.fromkeys(COUNTS, 0) | {"changes": 1}
        rows = [{**start, **counts, "event": event} for event, counts in {NO_EVENT: {}, **by_event}.items()]
        _add(database, sql, totals, COUNTS, rows)


def _add(
    database: Database, sql: Connection, table: Table, counts: Sequence[str], rows: list[dict[str, Any]]
) -> None:
    if rows:
        insert = database.insert(table)
        sums = {name: table.c[name] + insert.excluded[name] for name in counts}
        sql.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=sums), rows)


def match_row(event_id: str, match: Match) -> dict[str, Any]:
    embargo = match.embargo_end
    return {
        "story": match.story_id,
        "event": event_id,
        "original": match.original,
        "development": development_key((event_id, match.development)),
        "seq": match.seq,
        "time": match.time.timestamp(),
        "told": match.told.timestamp(),
        "told_by_date": match.is_told_by_date,
        "outlet": match.outlet,
        "filed": 0 if match.decision["kind"] == "backfill" else match.filed,
        "embargoed": embargo.timestamp() if embargo else None,
        "standing": match.standing,
        "leads_copies": match.leads_copies,
        "opens_entry": match.opens_entry,
        "opens_news": match.opens_news,
        "major": match.major and match.standing,
        "packed": msgspec.msgpack.encode(match),
    }
