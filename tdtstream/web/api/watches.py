"""The API's routes for what a watch's pages show: counts of mentions, happenings, and words to exclude."""

from datetime import datetime
from typing import Annotated

import msgspec
from fastapi import Depends, Query
from fastapi.responses import Response

from tdtstream.core.days import day_from, zone_from
from tdtstream.core.decision import headline_and_sentence
from tdtstream.database.matches import Days
from tdtstream.desk import mentions
from tdtstream.desk.breaking import Follower
from tdtstream.desk.exclusions import Exclusion, suggestions
from tdtstream.desk.happenings import happenings
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Limit, TheEvent, api_router
from tdtstream.web.dependencies import TheDesk
from tdtstream.web.roles import VIEWER

router = api_router(VIEWER)


def _period(
    desk: TheDesk,
    days: Annotated[int, Query(description=f"How many days, up to {mentions.MOST_DAYS}.")] = mentions.DAYS,
    last: Annotated[str, Query(alias="to", description="The last day; the latest story's if absent.")] = "",
    time_zone: Annotated[str, Query(description="The zone in which days begin and end.")] = "UTC",
) -> Days:
    return mentions.period(desk, days, day_from(last), zone_from(time_zone))


Period = Annotated[Days, Depends(_period)]


class MentionsCompared(msgspec.Struct):
    events: list[mentions.MentionCounts]


@router.get("/mentions", **described(MentionsCompared))
def count_mentions(
    desk: TheDesk,
    period: Period,
    event: Annotated[list[str], Query(description="The id of a watch or an event. Give up to five.")],
) -> Response:
    """The standing matches of up to five watches or events, by day and by source."""
    return as_json(MentionsCompared(mentions.compare(desk, event, period)))


class RankedHappening(msgspec.Struct):
    """`story_ids` has all its mentions, the one to show first. To follow it, register an event with its `examples`."""

    headline: str
    weight: float
    first: datetime
    last: datetime
    sources: list[str]
    story_ids: list[str]
    examples: list[str]
    embargoed: datetime | None
    """Set if all of its stories are under embargo."""
    followed_by: list[Follower]


class Happenings(msgspec.Struct):
    total: int
    happenings: list[RankedHappening]


@router.get("/events/{event_id}/happenings", **described(Happenings))
def list_happenings(
    desk: TheDesk,
    event: TheEvent,
    period: Period,
    source: Annotated[str | None, Query(description="Group only this source's mentions.")] = None,
    limit: Limit = 20,
) -> Response:
    """The latest 1,000 mentions of some days, grouped into happenings, the weightiest first."""
    found = happenings(desk, event, period, source)
    shown = [
        RankedHappening(
            headline=headline_and_sentence(each.mentions[0].decision)[0],
            weight=round(each.weight(period), 3),
            first=each.first,
            last=each.last,
            sources=each.sources,
            story_ids=[match.story_id for match in each.mentions],
            examples=each.examples,
            embargoed=each.mentions[0].embargoed,
            followed_by=each.followed_by,
        )
        for each in found[:limit]
    ]
    return as_json(Happenings(len(found), shown))


class SuggestedExclusions(msgspec.Struct):
    exclusions: list[Exclusion]


@router.get("/events/{event_id}/exclusions", **described(SuggestedExclusions))
def suggest_exclusions(desk: TheDesk, event: TheEvent) -> Response:
    """Words that tell a watch's rejected stories from its other matches. To exclude one, add it to the query."""
    return as_json(SuggestedExclusions(suggestions(desk, event)))
