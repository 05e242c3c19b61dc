"""The API's routes for matches and developments as they stand now."""

from collections import Counter
from datetime import UTC, date, datetime
from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Path, Query
from fastapi.responses import Response

from tdtstream.core.days import local_day, zone_from
from tdtstream.core.errors import NotFound
from tdtstream.database.matches import Matches
from tdtstream.database.timeline import entries_of
from tdtstream.desk.records import CurrentMatch, NewsItem, current_match, news_item
from tdtstream.engine.rescore.backfill import since_from
from tdtstream.web.api.cursors import Cursor, Position, key_in, page_of
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Limit, Offset, TheEvent, api_router
from tdtstream.web.dependencies import Selected, TheDesk
from tdtstream.web.roles import READ_OR_EDIT

router = api_router(READ_OR_EDIT)

Since = Annotated[str, Query(description="Only what could first be told at this day or time, or later.")]


class CurrentMatches(msgspec.Struct):
    """`standing` counts all of the event's matches that still stand."""

    standing: int
    matches: list[CurrentMatch]
    next: str | None


class LatestNews(msgspec.Struct):
    developments: list[NewsItem]
    next: str | None


class Developments(LatestNews):
    """`total` counts all of the event's new developments, whatever `since` is."""

    total: int


class Development(msgspec.Struct):
    """`items` has its first report and each change of a fact, if they stand and are free of embargoes.

    `stories` has all of its matches, the earliest first, including those that no longer stand.
    """

    event_id: str
    development: str
    items: list[NewsItem]
    stories: list[CurrentMatch]


class DayCount(msgspec.Struct):
    day: date
    matches: int


class DailyCoverage(msgspec.Struct):
    """The days that have a standing match, in order."""

    days: list[DayCount]


@router.get("/events/{event_id}/matches", **described(CurrentMatches))
def list_matches(
    desk: TheDesk,
    event: TheEvent,
    standing: Annotated[bool | None, Query(description="Only those that stand, or that do not.")] = None,
    cursor: Cursor = "",
    limit: Limit = 100,
) -> Response:
    """The event's matches, one for each story and the latest first, with verdicts, corrections and withdrawals."""
    matches = desk.matches
    found = matches.page(event.id, key_in(cursor, tuple[Position, str]), limit + 1, standing)
    page, following = page_of(found, limit, lambda match: (match.seq, match.story_id))
    return as_json(CurrentMatches(matches.totals(event.id).standing, [*map(current_match, page)], following))


@router.get("/events/{event_id}/coverage", **described(DailyCoverage))
def count_matches_by_day(
    desk: TheDesk,
    event: TheEvent,
    time_zone: Annotated[str, Query(description="The zone in which days begin and end.")] = "UTC",
) -> Response:
    """How many standing matches the event has on each day."""
    zone, days = zone_from(time_zone), Counter[date]()
    for time, count in desk.matches.histogram(event.id, datetime.min.replace(tzinfo=UTC)).items():
        days[local_day(time, zone)] += count
    return as_json(DailyCoverage([DayCount(*each) for each in sorted(days.items())]))


@router.get("/developments", **described(LatestNews))
def list_all_developments(
    desk: TheDesk, selection: Selected, since: Since = "", cursor: Cursor = "", limit: Limit = 100
) -> Response:
    """The new developments of all events, or of a tag's, the latest first. Embargoed stories are left out."""
    selection.title(desk)  # raises if there is no such event or tag
    return as_json(LatestNews(*_news(desk.matches, [*selection.events(desk)], since, cursor, 0, limit)))


@router.get("/events/{event_id}/developments", **described(Developments))
def list_developments(
    desk: TheDesk,
    event: TheEvent,
    since: Since = "",
    cursor: Cursor = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Response:
    """The event's new developments, the latest first, with corrections applied. Embargoed stories are left out."""
    matches = desk.matches
    items, following = _news(matches, [event.id], since, cursor, offset, limit)
    return as_json(Developments(items, following, matches.news_total(event.id)))


def _news(
    matches: Matches, event_ids: list[str], since: str, cursor: str, offset: int, limit: int
) -> tuple[list[NewsItem], str | None]:
    after = key_in(cursor, tuple[float, Position, str, str], offset)
    openers = matches.news_openers(event_ids, since_from(since), after, offset, limit + 1)
    page, following = page_of(
        openers, limit, lambda each: (each.told.timestamp(), each.seq, each.event_id, each.story_id)
    )
    return [*map(news_item, matches.entries_opened_by(page))], following


@router.get("/events/{event_id}/developments/{development}", **described(Development))
def get_development(
    desk: TheDesk,
    event: TheEvent,
    development: Annotated[str, Path(description="Its id, or that of a story in it, percent-encoded.")],
) -> Response:
    """A development as it stands now, with its stories."""
    matches, wanted = desk.matches, unquote(development)
    found = matches.development(event.id, wanted)
    if not found and (member := matches.of_stories(event.id, [wanted]).get(wanted)):
        found = matches.development(event.id, member.development)
    if not found:
        raise NotFound(f"event {event.id!r} has no development {wanted!r}")
    items = [news_item(entry) for entry in entries_of([match for match in found if not match.embargoed])]
    return as_json(Development(event.id, found[0].development, items, [*map(current_match, found)]))
