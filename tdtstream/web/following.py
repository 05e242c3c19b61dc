"""The pages for following events: the list, and each one's matches, near misses and reasons."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tdtstream.core.definition import Definition, Example
from tdtstream.desk import matches
from tdtstream.desk.catalogue import EventSummary, summary
from tdtstream.desk.desk import Desk
from tdtstream.desk.explain import explain
from tdtstream.desk.matches import Match
from tdtstream.engine.recent import time_of
from tdtstream.engine.registry import warnings
from tdtstream.web import cards, charts
from tdtstream.web.answers import EventId, Paged, TheDesk, page

router = APIRouter()

PAGE = 25
_ACTIVITY = 200
"""How many of an event's latest matches the list looks at."""
_COPIES_SHOWN = 20


class EventRow(NamedTuple):
    event: EventSummary
    latest: Match | None
    headline: str
    chart: charts.Chart
    more: bool


@router.get("/")
def list_events(
    request: Request,
    desk: TheDesk,
    q: str = "",
    order: Literal["active", "new", "name"] = "active",
    p: int = 1,
) -> Response:
    last, latest = desk.archive.last(), desk.archive.latest()
    orders: dict[str, Callable[[EventSummary], Any]] = {
        "active": lambda event: (-latest.get(event.id, 0), -event.registered),
        "new": lambda event: -event.registered,
        "name": lambda event: event.name.casefold(),
    }
    events = Paged(sorted(desk.catalogue.search(q), key=orders[order]), p, PAGE)
    now, withdrawn = desk.recent.now(), matches.retractions(desk.archive)
    rows = [_row(desk, event, now, withdrawn) for event in events.items]
    stories = len(desk.recent.outlines())
    return page(
        request,
        "events.html",
        events=events,
        rows=rows,
        q=q,
        order=order,
        stories=stories,
        last=last,
        now=now,
    )


def _row(desk: Desk, event: EventSummary, now: datetime, withdrawn: dict[str, int]) -> EventRow:
    found = matches.matches(desk.archive, event.id, withdrawn, _ACTIVITY)
    more, definition = len(found) == _ACTIVITY, desk.store.event(event.id) if event.verdicts else None
    standing = _standing(found, _verdicts(definition) if definition else {})
    headline = ""
    if latest := next(iter(standing), None):
        (card,) = cards.of_decisions(desk, [latest.decision]).values()
        headline = cards.headline(card.story, 140)
    chart = charts.fortnight([match.time for match in standing], now)
    return EventRow(
        event, latest, headline, chart, more and sum(bar.matches for bar in chart.bars) == len(standing)
    )


@router.get("/events/{event_id}")
@router.get("/events/{event_id}/matches")
def show_matches(request: Request, desk: TheDesk, event_id: EventId, p: int = 1) -> Response:
    event, last = desk.registry.get(event_id), desk.archive.last()
    found = matches.matches(desk.archive, event_id, matches.retractions(desk.archive))
    standing = _standing(found, _verdicts(event))
    examples = [example.story.published for example in event.examples if example.story.published]
    heads = Paged(matches.folded(found), p, PAGE)
    shown = [each.decision for head in heads.items for each in (head, *head.copies[:_COPIES_SHOWN])]
    return event_page(
        request,
        desk,
        event,
        "matches.html",
        matches=heads,
        standing=len(standing),
        copies_shown=_COPIES_SHOWN,
        cards=cards.of_decisions(desk, shown),
        chart=charts.timeline([match.time for match in standing], examples, desk.recent.now()),
        last=last,
        warnings=warnings(event),
    )


@router.get("/events/{event_id}/near-misses")
def show_near_misses(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    event = desk.registry.get(event_id)
    misses = desk.near_misses(event, PAGE)
    return event_page(
        request, desk, event, "near_misses.html", misses=misses, cards=cards.of_decisions(desk, misses)
    )


@router.get("/events/{event_id}/why")
def show_why(
    request: Request, desk: TheDesk, event_id: EventId, story: str = "", q: str = "", p: int = 1
) -> Response:
    event = desk.registry.get(event_id)
    if not story:
        found = Paged(desk.recent.search(q), p, PAGE)
        return event_page(
            request,
            desk,
            event,
            "why_search.html",
            found=found,
            cards=cards.of_outlines(desk, found.items, q),
            q=q,
        )
    why, weighed = explain(desk, event_id, story), desk.recent.get(story)
    card = cards.card(
        desk, weighed.story, time_of(weighed), [word.word for word in why.words_for], cards.ARTICLE
    )
    return event_page(request, desk, event, "why.html", why=why, card=card)


@router.get("/events/{event_id}/examples")
def show_examples(request: Request, desk: TheDesk, event_id: EventId) -> Response:
    event = desk.registry.get(event_id)

    def shown(examples: Iterable[Example]) -> list[cards.Card]:
        return [cards.card(desk, example.story, example.story.published) for example in examples]

    groups = {
        "Examples": shown(event.examples),
        "Counter-examples": shown(event.counter_examples),
        "Your verdicts": shown(verdict.example for verdict in reversed(event.verdicts)),
        "Learned from its own matches": shown(reversed(event.learned)),
    }
    return event_page(request, desk, event, "examples.html", groups=groups)


def event_page(
    request: Request, desk: Desk, event: Definition, template: str, status: int = 200, **context: Any
) -> Response:
    """A page under the event's heading and tabs."""
    own = {example.story.id for example in (*event.examples, *event.counter_examples)}
    brief = summary(event, desk.store.seq())
    return page(
        request, template, status, event=event, brief=brief, verdicts=_verdicts(event), own=own, **context
    )


def _verdicts(event: Definition) -> dict[str, bool]:
    return {verdict.example.story.id: verdict.yes for verdict in event.verdicts}


def _standing(found: list[Match], verdicts: dict[str, bool]) -> list[Match]:
    return [
        match for match in found if not match.withdrawn and verdicts.get(match.decision["story_id"], True)
    ]
