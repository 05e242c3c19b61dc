"""The pages for watches: making one, its overview, narrowing it, and comparing several."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, Query
from fastapi.responses import Response

from tdtstream.core.addresses import event_path
from tdtstream.core.days import day_from, local_day
from tdtstream.core.errors import BadInput
from tdtstream.core.query.parser import mistake_in
from tdtstream.core.story import clipped
from tdtstream.database.matches import Days
from tdtstream.desk import exclusions, happenings, mentions
from tdtstream.desk.catalogue import EventSummary
from tdtstream.desk.desk import Desk
from tdtstream.reading import event_from
from tdtstream.reading.event_tables import split_cell
from tdtstream.web.filters import without_event
from tdtstream.web.pages import cards
from tdtstream.web.pages.view import (
    EventView,
    FormFlag,
    FormText,
    Paged,
    TheEventView,
    TheView,
    View,
    redirect,
)
from tdtstream.web.roles import EDITOR, READ_OR_EDIT

router = APIRouter(dependencies=READ_OR_EDIT)

_LONGEST_NAME = 60
_PREVIEWED = 4
_HAPPENINGS = 15
_FOLDED, _UNFOLDED = 6, 200
_OFFERED = 24
_SOURCES_COMPARED = 10


class Period(NamedTuple):
    """The days that a page charts, with the last days of the periods on either side."""

    days: Days
    length: int
    earlier: date
    later: date | None
    """None if the period reaches the wire's latest day."""


def _period(view: View, length: int, last: str) -> Period:
    days = mentions.period(view.desk, length, day_from(last), view.zone)
    today = local_day(view.desk.recent.now(), view.zone)
    later = min(days.last + timedelta(length), today) if days.last < today else None
    return Period(days, length, days.first - timedelta(1), later)


@dataclass
class Choices:
    """An overview's parameters. A `day` or a `source` narrows its happenings, and a `story` picks the one with it."""

    days: int = mentions.DAYS
    to: str = ""
    day: str = ""
    source: str | None = None
    story: str = ""
    order: Literal["top", "latest"] = "top"


def overview(view: EventView, choices: Choices, p: int) -> Response:
    """A watch's first tab."""
    desk, event, period = view.desk, view.event, _period(view, choices.days, choices.to)
    chosen, source, story, order = day_from(choices.day), choices.source, choices.story, choices.order
    days = mentions.period(desk, 1, chosen, view.zone) if chosen else period.days
    found = happenings.happenings(desk, event, days, source)
    is_cut = sum(len(each.mentions) for each in found) == happenings.MOST_GROUPED
    if story:
        found = [each for each in found if any(match.story_id == story for match in each.mentions)]
    if order == "latest":
        found.sort(key=lambda each: each.last, reverse=True)
    paged, folded = Paged(found, p, _HAPPENINGS), _UNFOLDED if story else _FOLDED
    shown = [match.decision for each in paged.items for match in each.mentions[: folded + 1]]
    return view.page(
        "watch.html",
        period=period,
        counts=mentions.count_mentions(desk, event, period.days),
        totals=desk.matches.totals(event.id),
        latest=None if found else desk.matches.latest_standing(event.id),
        paged=paged,
        cards=cards.of_decisions(desk, shown),
        folded=folded,
        grouped_at_most=happenings.MOST_GROUPED if is_cut else None,
        chosen=chosen,
        source=source,
        order=order,
        story=story,
    )


def same_watch(desk: Desk, query: str, source: str = "") -> EventSummary | None:
    """The watch that already has this query, for this source or for all."""
    for event in desk.catalogue.search():
        if event.is_watch and event.query.split() == query.split():
            sources = [each.casefold() for each in desk.registry.get(event.id).settings.sources]
            if sources == ([source.casefold()] if source else []):
                return event
    return None


def query_preview(desk: Desk, query: str, source: str = "") -> dict[str, Any]:
    """What the template `querying.html` shows beside a query that is being written."""
    if not query or mistake_in(query):
        return {"expected": None, "examples_found": [], "searched": None}
    found = desk.recent.search(query, None, None, source)
    return {
        "expected": mentions.expected_rate(desk, query, source),
        "examples_found": cards.of_outlines(desk, found[:_PREVIEWED], found.query),
        "searched": found,
    }


@router.get("/new/watch", dependencies=EDITOR)
def show_new_watch(view: TheView, q: str = "", source: str = "") -> Response:
    return _new_watch_page(view, {"query": _typed(q), "name": "", "tags": "", "source": source})


@router.post("/new/watch")
def submit_new_watch(
    view: TheView,
    query: FormText = "",
    name: FormText = "",
    tags: FormText = "",
    source: FormText = "",
    save: FormFlag = False,
) -> Response:
    """Without `save`, the watch is only previewed."""
    desk, query, source = view.desk, _typed(query), source.strip()
    values = {"query": query, "name": name, "tags": tags, "source": source}
    if not save or mistake_in(query):
        return _new_watch_page(view, values, 400 if save else 200)
    try:
        if not query:
            raise BadInput("type a name or a query first")
        if not (name.strip() or tags.strip()) and (existing := same_watch(desk, query, source)):
            return redirect(event_path(existing.id))
        settings = {"query": query, "tags": split_cell(tags), "sources": [source] if source else []}
        watch = event_from({"id": "draft", "name": name.strip() or _name_for(query), **settings})
        event_id = desk.register_by_name(watch).id
    except BadInput as error:
        return _new_watch_page(view, values, 400, without_event(str(error)))
    return redirect(event_path(event_id), done="watching", found=len(desk.backfill(event_id)))


def _typed(query: str) -> str:
    return re.sub("\r\n?", "\n", query).strip()


def _name_for(query: str) -> str:
    words = " ".join(query.split())
    return clipped(re.sub(r'^["“]([^"”]+)["”]$', r"\1", words), _LONGEST_NAME)


def _new_watch_page(
    view: View, values: dict[str, str], status: int = 200, problem: str | None = None
) -> Response:
    desk, query, source = view.desk, values["query"], values["source"]
    shown = query_preview(desk, query, source)
    shown |= {"suggested_name": _name_for(query), "existing": same_watch(desk, query, source)}
    return view.page("new_watch.html", status, values=values, problem=problem, **shown)


@router.post("/events/{event_id}/follow")
def follow_happening(view: TheEventView, example: Annotated[list[str], Form()]) -> Response:
    followed = happenings.follow(view.desk, example)
    notice = {"done": "registered", "found": followed.filed, "ask": 1} if followed.new else {}
    return redirect(event_path(followed.event_id), **notice)


@router.post("/events/{event_id}/exclude")
def exclude_word(view: TheEventView, word: FormText) -> Response:
    exclusions.accept(view.desk, view.event.id, word)
    return view.redirect("/examples", done="excluded", changed=1)


@router.get("/compare")
def compare_watches(
    view: TheView,
    watch: Annotated[list[str] | None, Query()] = None,
    days: int = mentions.DAYS,
    to: str = "",
    q: str = "",
) -> Response:
    desk, period, problem = view.desk, _period(view, days, to), None
    watches = {event.id: event for event in desk.catalogue.search() if event.is_watch}
    chosen = [watches[each] for each in dict.fromkeys(watch or ()) if each in watches]
    if len(chosen) > mentions.MOST_COMPARED:
        problem = f"up to {mentions.MOST_COMPARED} watches can be compared, so the last are left out"
        del chosen[mentions.MOST_COMPARED :]
    compared = mentions.compare(desk, [event.id for event in chosen], period.days)
    others = [event for event in desk.catalogue.search(q) if event.is_watch and event not in chosen]
    return view.page(
        "compare.html",
        problem=problem,
        period=period,
        compared=compared,
        by_source=_side_by_side(compared),
        chosen=chosen,
        others=others[:_OFFERED],
        watches=len(watches),
        has_filter=bool(q) or len(others) > _OFFERED,
    )


def _side_by_side(compared: list[mentions.MentionCounts]) -> dict[str, list[int]]:
    """The sources with the most mentions in all, and each watch's mentions in them."""
    columns = [Counter({each.source.casefold(): each.mentions for each in one.by_source}) for one in compared]
    names = {each.source.casefold(): each.source for one in compared for each in one.by_source if each.source}
    top = sorted(names, key=lambda key: -sum(column[key] for column in columns))[:_SOURCES_COMPARED]
    return {names[key]: [column[key] for column in columns] for key in top}
