"""The tabs for reading an event: its timeline, matches, questions, near misses and explanations."""

from itertools import groupby

from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.desk import matches
from tdtstream.desk.explain import explain, story_of
from tdtstream.desk.timeline import timeline
from tdtstream.web.filters import digest
from tdtstream.web.pages import cards, charts
from tdtstream.web.pages.view import Paged, TheEventView

router = APIRouter(prefix="/events/{event_id}")

_COPIES_SHOWN = 20


@router.get("")
def show_timeline(view: TheEventView, p: int = 1) -> Response:
    found = matches.of_event(view.desk, view.event)
    paged = Paged(timeline(found), p, size=30)
    days = [list(entries) for _, entries in groupby(paged.items, key=lambda entry: entry.time.date())]
    standing = sum(match.standing for match in found)
    undeveloped = bool(found) and not any("development" in match.decision for match in found)
    return view.page("timeline.html", paged=paged, days=days, standing=standing, undeveloped=undeveloped)


@router.get("/matches")
def show_matches(view: TheEventView, p: int = 1) -> Response:
    found = matches.of_event(view.desk, view.event)
    times = [match.time for match in found if match.standing]
    examples = [example.story.published for example in view.event.examples if example.story.published]
    chart = charts.timeline(times, examples, view.desk.recent.now())
    leads = matches.fold_copies(found)
    paged = Paged(leads, p)
    # The row that has the reader's focus stays on the page, however many matches have arrived since.
    kept = {*(f"s{digest(lead.story_id)}" for lead in paged.items), view.request.headers.get("x-keep")}
    rows = [lead for lead in leads if f"s{digest(lead.story_id)}" in kept]
    decisions = [match.decision for lead in rows for match in (lead, *lead.copies[:_COPIES_SHOWN])]
    shown = cards.of_decisions(view.desk, decisions)
    return view.page("matches.html", paged=paged, rows=rows, standing=len(times), cards=shown, chart=chart)


@router.get("/questions")
def show_questions(view: TheEventView) -> Response:
    stories = view.desk.recent.named(question.story_id for question in view.desk.questions(view.event))
    return view.page("questions.html", cards=cards.of_outlines(view.desk, stories))


@router.get("/near-misses")
def show_near_misses(view: TheEventView) -> Response:
    misses = view.desk.near_misses(view.event, limit=25)
    return view.page("near_misses.html", misses=misses, cards=cards.of_decisions(view.desk, misses))


@router.get("/why")
def show_why(view: TheEventView, story: str = "", q: str = "", p: int = 1, whole: bool = False) -> Response:
    desk, event = view.desk, view.event
    if not story:
        found = Paged(desk.recent.search(q), p)
        return view.page("why_search.html", found=found, cards=cards.of_outlines(desk, found.items, q))
    why = explain(desk, event.id, story)
    card = cards.article(desk, story_of(desk, event, story), [word.word for word in why.words_for], whole)
    return view.page("why.html", why=why, card=card)
