"""Read events' matches and timelines as they stand now. Each query reads about as many rows as it returns."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from more_itertools import map_reduce, unique_everseen
from sqlalchemy import BigInteger, ColumnElement, Select, case, cast, func, select, true, tuple_

from tdtstream.core.days import local_day
from tdtstream.core.story import Story
from tdtstream.database.base import Database
from tdtstream.database.decisions import NO_EVENT
from tdtstream.database.match import Match, development_key, unpack_match
from tdtstream.database.match_tables import COUNTS, DATE_ONLY, DAY, QUARTER_HOUR, coverage, matches, totals
from tdtstream.database.stories import Stories
from tdtstream.database.timeline import TimelineEntry, entries_of

_PAGE = 1_000
_PACKED = select(matches.c.packed)
_IS_ENTRY, _IS_NEWS = matches.c.opens_entry == true(), matches.c.opens_news == true()
_IS_MAJOR = matches.c.major == true()
_IS_DATE_ONLY = cast(matches.c.time / DAY, BigInteger) * DAY == matches.c.time
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FINE_MATCHES, _FINE_DAYS = 10_000, 72
_LATEST_FIRST = matches.c.time.desc(), matches.c.seq.desc()
_LAST_TOLD_FIRST = matches.c.told.desc(), matches.c.seq.desc()
_MIDNIGHT, _DAYS_END = datetime.min.time(), datetime.max.time()


class Totals(NamedTuple):
    """An event's counts.

    `standing`, `leads`, `entries` and `news` count the matches for which `standing`, `leads_copies`,
    `opens_entry` and `opens_news` are true. `developed` counts the matches that have passed the develop
    stage.
    """

    latest: int = 0
    """The number of its latest decision."""
    changes: int = 0
    """It rises whenever the event's matches change."""
    standing: int = 0
    leads: int = 0
    entries: int = 0
    news: int = 0
    developed: int = 0


class Days(NamedTuple):
    """From `first` to `last`, both included."""

    first: date
    last: date
    zone: tzinfo = UTC


class Matches:
    """Safe for threads. *News* means the timeline's new entries that are not embargoed, and is safe to export."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, event_id: str = NO_EVENT) -> Totals:
        """With no event, `latest` and `changes` are those of the whole archive."""
        rows = self._database.rows(select(*totals.c[COUNTS]).where(totals.c.event == event_id))
        return Totals(*rows[0]) if rows else Totals()

    def of_stories(self, event_id: str, story_ids: Iterable[str]) -> dict[str, Match]:
        """Return the event's matches among these stories, by story id."""
        return {match.story_id: match for match in self._looked_up(event_id, matches.c.story, story_ids)}

    def every(self, event_id: str) -> Iterator[Match]:
        """Yield all of an event's matches, the latest arrival first. They are read a page at a time."""
        own = _PACKED.where(matches.c.event == event_id)
        query = own.order_by(matches.c.seq.desc()).limit(_PAGE)
        page = self._read(query)
        while len(page) == _PAGE:
            last = page[-1].seq  # several matches can share a seq, such as pasted stories
            yield from (match for match in page if match.seq > last)
            yield from self._read(own.where(matches.c.seq == last))
            page = self._read(query.where(matches.c.seq < last))
        yield from page

    def page(
        self, event_id: str, after: tuple[int, str] | None, limit: int, standing: bool | None = None
    ) -> list[Match]:
        """Return a page of an event's matches, the latest arrival first.

        `after` is the seq and the story id of the last match on the previous page.
        """
        query = _PACKED.where(matches.c.event == event_id).limit(limit)
        if standing is not None:
            query = query.where(matches.c.standing == standing)
        return self._read(_descending(query, (matches.c.seq, matches.c.story), after))

    def latest_standing(self, event_id: str) -> Match | None:
        query = _PACKED.where(matches.c.event == event_id, matches.c.standing)
        return next(iter(self._read(query.order_by(matches.c.seq.desc()).limit(1))), None)

    def leads(self, event_id: str, offset: int, limit: int) -> list[Match]:
        """Return one match for each original story, the latest arrival first."""
        query = _PACKED.where(matches.c.event == event_id, matches.c.leads_copies)
        return self._read(query.order_by(matches.c.seq.desc()).offset(offset).limit(limit))

    def copies(self, event_id: str, leads: Iterable[Match]) -> defaultdict[str, list[Match]]:
        """Return the other matches that share an original with these leads, by `original`, earliest first."""
        found = defaultdict(list)
        groups = self._looked_up(event_id, matches.c.original, [lead.original for lead in leads])
        for match in sorted(groups, key=lambda match: match.seq):
            if not match.leads_copies:
                found[match.original].append(match)
        return found

    def stories(self, found: Iterable[Match]) -> dict[str, Story]:
        """Return each match's current version with its text, by story id, if the text is on file."""
        seqs = {match.story_id: match.seq for match in found}
        whole = Stories(self._database).whole(seqs)
        return {story_id: story for (story_id, seq), story in whole.items() if seqs[story_id] == seq}

    def timeline(
        self, event_id: str, offset: int, limit: int, day: date | None = None, zone: tzinfo = UTC
    ) -> list[TimelineEntry]:
        """Return some of the timeline's entries, or of those on one day, the latest first."""
        query = _PACKED.where(matches.c.event == event_id, _IS_ENTRY).order_by(*_LATEST_FIRST)
        query = query.where(*_on_day(day, zone)) if day else query
        return self._entries(event_id, self._read(query.offset(offset).limit(limit)), with_embargoed=True)

    def count_on(self, event_id: str, day: date, zone: tzinfo) -> int:
        """Count the timeline's entries on one day."""
        query = select(func.count()).where(matches.c.event == event_id, _IS_ENTRY, *_on_day(day, zone))
        return int(self._database.value(query))

    def development(self, event_id: str, development: str) -> list[Match]:
        """Return all of a development's matches, whether or not they stand, the earliest first."""
        found = self._looked_up(event_id, matches.c.development, [development_key((event_id, development))])
        return sorted(found, key=lambda match: match.seq)

    def news(self, event_id: str, limit: int) -> list[TimelineEntry]:
        """Return up to `limit` of the event's news entries, the latest `told` first."""
        return self._news(event_id, _PACKED.limit(limit))

    def news_openers(
        self,
        event_ids: Collection[str],
        since: datetime | None,
        after: tuple[float, int, str, str] | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[Match]:
        """Return a page of the matches that open these events' news entries, the latest `told` first.

        `after` is the `told`, seq, event id and story id of the last match on the previous page.
        """
        if len(event_ids) == 1:  # with an equality, the index gives the rows in order
            chosen = matches.c.event == next(iter(event_ids))
        else:
            chosen = self._database.among(matches.c.event, event_ids)
        query = _PACKED.where(chosen, _IS_NEWS, _is_free()).offset(offset).limit(limit)
        query = query.where(matches.c.told >= since.timestamp()) if since else query
        order = matches.c.told, matches.c.seq, matches.c.event, matches.c.story
        return self._read(_descending(query, order, after))

    def entries_opened_by(self, openers: list[Match]) -> list[TimelineEntry]:
        """Return the entries that these matches of any events open, in the same order."""
        by_event = map_reduce(openers, lambda match: match.event_id)
        entries = {event_id: self.entries_with(event_id, own) for event_id, own in by_event.items()}
        return [entry for match in openers if (entry := entries[match.event_id].get(match.story_id))]

    def news_of_days(self, event_id: str, days: Days, limit: int) -> list[TimelineEntry]:
        """As `news`, for what could first be told on these days."""
        return self._news(event_id, _PACKED.where(*_told_on(days)).limit(limit))

    def _news(self, event_id: str, query: Select[bytes]) -> list[TimelineEntry]:
        query = query.where(matches.c.event == event_id, _IS_NEWS, _is_free()).order_by(*_LAST_TOLD_FIRST)
        return self._entries(event_id, self._read(query))

    def news_total(self, event_id: str) -> int:
        held = matches.c.event == event_id, matches.c.embargoed > time.time()
        embargoed = self._database.rows(select(matches.c.opens_news).where(*held))
        return self.totals(event_id).news - sum(is_news for (is_news,) in embargoed)

    def news_counts(self, event_ids: Collection[str], days: Days) -> dict[str, int]:
        """Count the news of each of these events that has any on these days."""
        count = select(func.count()).where(
            matches.c.event == totals.c.event, _IS_NEWS, _is_free(), *_told_on(days)
        )
        return {event: n for event, n in self._for_each(event_ids, count) if n}

    def latest_news(self, event_ids: Collection[str], limit: int) -> list[tuple[str, TimelineEntry]]:
        """Return the latest news of several events, each entry with its event's id."""
        times = select(matches.c.told).where(_IS_NEWS, _is_free()).order_by(*_LAST_TOLD_FIRST)
        newest = self._for_each(event_ids, times.where(matches.c.event == totals.c.event).limit(1))
        chosen: list[tuple[float, str]] = []
        for at, event in sorted(((at, event) for event, at in newest if at is not None), reverse=True):
            if len(chosen) == limit and at <= chosen[-1][0]:
                break
            own = self._database.rows(times.where(matches.c.event == event).limit(limit))
            chosen = sorted([*chosen, *((at, event) for (at,) in own)], reverse=True)[:limit]
        events = [event for _, event in chosen]
        found = [(event, entry) for event in set(events) for entry in self.news(event, events.count(event))]
        return sorted(found, key=lambda pair: (pair[1].first.told, pair[1].first.seq), reverse=True)

    def news_filed_after(self, event_id: str, number: int, limit: int) -> list[TimelineEntry]:
        """Return the latest news entries filed after the decision with this number, without backfills."""
        query = _PACKED.where(matches.c.event == event_id, _IS_NEWS, matches.c.filed > number, _is_free())
        entries = self._entries(event_id, self._read(query.order_by(matches.c.filed.desc()).limit(limit)))
        return sorted(entries, key=lambda entry: (entry.time, entry.first.seq), reverse=True)

    def major_filed_after(self, event_id: str, number: int, limit: int) -> list[TimelineEntry]:
        """Return the latest entries that became major after the decision with this number."""
        query = _PACKED.where(matches.c.event == event_id, _IS_MAJOR, matches.c.filed > number, _is_free())
        entries = self._entries(event_id, self._read(query.order_by(matches.c.filed.desc()).limit(limit)))
        return list(unique_everseen(entries, lambda entry: entry.id))

    def with_major_filed_after(self, event_ids: Collection[str], number: int) -> set[str]:
        """Return those of the events for which `major_filed_after` finds something."""
        is_wanted = matches.c.event == totals.c.event, _IS_MAJOR, matches.c.filed > number, _is_free()
        found = self._for_each(event_ids, select(matches.c.filed).where(*is_wanted).limit(1))
        return {event for event, filed in found if filed}

    def news_since(self, event_id: str, number: int) -> tuple[int, datetime | None]:
        """Count the news that was filed after a decision's number, and give the time of the earliest."""
        is_wanted = matches.c.event == event_id, _IS_NEWS, matches.c.filed > number, _is_free()
        ((count, earliest),) = self._database.rows(
            select(func.count(), func.min(matches.c.time)).where(*is_wanted)
        )
        return count, _EPOCH + timedelta(seconds=earliest) if count else None

    def histogram(
        self, event_id: str, since: datetime | None = None, until: datetime | None = None
    ) -> dict[datetime, int]:
        """Count the standing matches in each quarter of an hour, keyed by the middle of that quarter.

        A date with no time is counted at midnight. With no `since`, an event that is both large and old is
        counted by the days of UTC instead, which is quicker.
        """

        def counts(*widths: int) -> dict[datetime, int]:
            query = select(coverage.c.width, coverage.c.start, coverage.c.standing).where(
                coverage.c.event == event_id, coverage.c.width.in_(widths), coverage.c.standing > 0
            )
            query = query.where(coverage.c.start >= int(since.timestamp())) if since else query
            query = query.where(coverage.c.start <= int(until.timestamp())) if until else query
            return {
                _EPOCH + timedelta(seconds=start + width % DAY / 2): n
                for width, start, n in self._database.rows(query)
            }

        days = {} if since else counts(DAY)
        is_vast = sum(days.values()) > _FINE_MATCHES and len(days) > _FINE_DAYS
        return days if is_vast else counts(DATE_ONLY, QUARTER_HOUR)

    def by_day(self, event_id: str, days: Days) -> Counter[date]:
        """Count the standing matches on each of these days."""
        start = datetime.combine(days.first, _MIDNIGHT, UTC) - timedelta(days=1)
        end = datetime.combine(days.last, _DAYS_END, UTC) + timedelta(days=1)
        counts = Counter[date]()
        for moment, number in self.histogram(event_id, start, end).items():
            if days.first <= (day := local_day(moment, days.zone)) <= days.last:
                counts[day] += number
        return counts

    def by_outlet(self, event_id: str, days: Days) -> dict[str, int]:
        """Count these days' standing matches by outlet. Different spellings of an outlet are not merged."""
        query = select(matches.c.outlet, func.count()).where(*_standing_on(event_id, days))
        return {row[0]: row[1] for row in self._database.rows(query.group_by(matches.c.outlet))}

    def standing_on(
        self, event_id: str, days: Days, limit: int, outlets: Collection[str] | None = None
    ) -> list[Match]:
        """Return the latest standing matches of these days, from the given outlets or from all."""
        query = _PACKED.where(*_standing_on(event_id, days))
        query = query if outlets is None else query.where(matches.c.outlet.in_(outlets))
        return self._read(query.order_by(matches.c.time.desc()).limit(limit))

    def entries_with(self, event_id: str, found: list[Match]) -> dict[str, TimelineEntry]:
        """Return the entry that each of these standing matches belongs to, by story id."""
        entries = self._entries(event_id, found)
        return {match.story_id: entry for entry in entries for match in (entry.lead, *entry.others)}

    def _entries(
        self, event_id: str, firsts: list[Match], with_embargoed: bool = False
    ) -> list[TimelineEntry]:
        """Return the entries that these matches open, in the same order."""
        keys = {development_key((event_id, first.development)) for first in firsts}
        developments = defaultdict(list)
        for match in self._looked_up(event_id, matches.c.development, keys):
            if with_embargoed or not match.embargoed:
                developments[match.development].append(match)
        entries = (entry for group in developments.values() for entry in entries_of(group))
        by_story = {match.story_id: entry for entry in entries for match in (entry.lead, *entry.others)}
        return [by_story[first.story_id] for first in firsts if first.story_id in by_story]

    def _looked_up(self, event_id: str, column: ColumnElement[str], values: Iterable[str]) -> list[Match]:
        """Return the event's matches that have one of these values in the column.

        The event is filtered in Python, since in SQL it could make the planner scan all the event's rows.
        """
        found = self._read(_PACKED.where(self._database.among(column, values)))
        return [match for match in found if match.decision["event_id"] == event_id]

    def _for_each(self, event_ids: Collection[str], query: Select[Any]) -> list[Any]:
        chosen = self._database.among(totals.c.event, event_ids)
        return self._database.rows(select(totals.c.event, query.scalar_subquery()).where(chosen))

    def _read(self, query: Select[bytes]) -> list[Match]:
        return [unpack_match(packed) for (packed,) in self._database.rows(query)]


def _descending(
    query: Select[bytes], columns: Sequence[ColumnElement[Any]], after: Sequence[object] | None
) -> Select[bytes]:
    """Order by these columns, from high to low, and begin after the row that has the given values in them."""
    if after:
        query = query.where(columns[0] <= after[0], tuple_(*columns) < tuple(after))
    return query.order_by(*(column.desc() for column in columns))


def _is_free() -> ColumnElement[bool]:
    return func.coalesce(matches.c.embargoed, 0) <= time.time()


def _on_day(day: date, zone: tzinfo) -> list[ColumnElement[bool]]:
    return _within(Days(day, day, zone), matches.c.time, _IS_DATE_ONLY)


def _standing_on(event_id: str, days: Days) -> list[ColumnElement[bool]]:
    is_standing = matches.c.standing == true()
    return [matches.c.event == event_id, is_standing, *_within(days, matches.c.time, _IS_DATE_ONLY)]


def _told_on(days: Days) -> list[ColumnElement[bool]]:
    return _within(days, matches.c.told, matches.c.told_by_date)


def _within(days: Days, at: ColumnElement[float], is_date: ColumnElement[bool]) -> list[ColumnElement[bool]]:
    """As in `local_day`, a date with no time is stored as midnight UTC, and falls on that day in every zone."""
    (start, end), (utc_start, utc_end) = (
        (
            datetime.combine(days.first, _MIDNIGHT, zone).timestamp(),
            datetime.combine(days.last, _DAYS_END, zone).timestamp(),
        )
        for zone in (days.zone, UTC)
    )
    is_within = case((is_date, at.between(utc_start, utc_end)), else_=at.between(start, end))
    return [at.between(min(start, utc_start), max(end, utc_end)), is_within]
