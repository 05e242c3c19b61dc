"""The tabs for reading an event: its matches, questions, near misses and explanations."""

from fastapi import APIRouter
from fastapi.responses import Response

from tdtstream.core.query.parser import parse
from tdtstream.desk.explain import explain, story_of
from tdtstream.web.filters import hashed
from tdtstream.web.pages import cards, charts
from tdtstream.web.pages.view import Paged, TheEventView
from tdtstream.web.roles import EDITOR, READ_OR_EDIT

router = APIRouter(prefix="/events/{event_id}", dependencies=READ_OR_EDIT)

_COPIES_SHOWN = 20
_PUSHED_AT_MOST = 2_000


@router.get("/matches")
def show_matches(view: TheEventView, p: int = 1) -> Response:
    matches, event_id = view.desk.matches, view.event.id
    totals = matches.totals(event_id)
    examples = [example.story.published for example in view.event.examples if example.story.published]
    chart = charts.timeline(matches.histogram(event_id), examples, view.desk.recent.now(), view.zone)
    paged = Paged(range(totals.leads), p)
    first, size = next(iter(paged.items), 0), len(paged.items)
    # The row that has the reader's focus stays on the page, though new matches have pushed it off.
    focused = view.request.headers.get("x-keep")
    leads = matches.leads(event_id, first, size + (_PUSHED_AT_MOST if focused else 0))
    rows = leads[:size] + [lead for lead in leads[size:] if f"s{hashed(lead.story_id)}" == focused]
    copies = matches.copies(event_id, rows)
    decisions = [match.decision for lead in rows for match in (lead, *copies[lead.original][:_COPIES_SHOWN])]
    shown = {"rows": rows, "copies": copies, "cards": cards.of_decisions(view.desk, decisions)}
    return view.page("matches.html", paged=paged, standing=totals.standing, chart=chart, **shown)


@router.get("/questions", dependencies=EDITOR)
def show_questions(view: TheEventView) -> Response:
    if view.event.is_watch:
        return view.redirect()
    stories = view.desk.recent.named(question.story_id for question in view.desk.questions(view.event))
    return view.page("questions.html", cards=cards.of_outlines(view.desk, stories))


@router.get("/near-misses")
def show_near_misses(view: TheEventView) -> Response:
    if view.event.is_watch:
        return view.redirect("/why")
    misses = view.desk.near_misses(view.event, limit=25)
    plain = cards.of_decisions(view.desk, misses)
    shown = dict(zip(plain, cards.with_warnings(view.desk, plain.values()), strict=True))
    return view.page("near_misses.html", misses=misses, cards=shown)


@router.get("/why")
def show_why(view: TheEventView, story: str = "", q: str = "", p: int = 1, whole: bool = False) -> Response:
    desk, event = view.desk, view.event
    if not story:
        found = Paged(searched := desk.recent.search_or_explain(q), p)
        shown = cards.of_outlines(desk, found.items, searched.query)
        return view.page("why_search.html", found=found, searched=searched, cards=shown)
    why = explain(desk, event.id, story)
    marked = (
        parse(event.settings.query) if event.is_watch else cards.any_of(each.word for each in why.words_for)
    )
    card = cards.article(desk, story_of(desk, event, story), marked, whole)
    return view.page("why.html", why=why, card=card)
