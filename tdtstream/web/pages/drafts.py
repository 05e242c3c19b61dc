"""The pages on which editors list and edit briefings to send. Every button of the editor also saves what was typed."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response
from msgspec.structs import replace
from starlette.datastructures import FormData

from tdtstream.briefing import edits
from tdtstream.briefing.draft import Draft, by_event
from tdtstream.briefing.edits import Edits, ItemEdit
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.lengths import BRIEFING_LENGTH
from tdtstream.desk.drafts import Drafting
from tdtstream.web.dependencies import Selected, TheDrafting
from tdtstream.web.pages.view import Paged, TheView, View, redirect
from tdtstream.web.roles import EDITOR

router = APIRouter(prefix="/briefing/drafts", dependencies=EDITOR)

_ITEM_ACTIONS = ("up", "down", "event-up", "event-down", "drop", "restore", "add")


def path_of(draft: Draft) -> str:
    return f"{router.prefix}/{draft.id}"


@router.get("")
def list_drafts(view: TheView, drafting: TheDrafting, p: int = 1) -> Response:
    paged = Paged(drafting.drafts.rows.listed(), p)
    drafts = [drafting.drafts.get(each.id, even_discarded=True) for each in paged.items]
    rows = [(draft, drafting.flags(draft).values(), drafting.mails.counts(draft.id)) for draft in drafts]
    return view.page("drafts.html", rows=rows, paged=paged)


@router.post("")
def start_draft(
    drafting: TheDrafting,
    selection: Selected,
    first: Annotated[str, Query(alias="from")] = "",
    last: Annotated[str, Query(alias="to")] = "",
    time_zone: str = "UTC",
    length: int = BRIEFING_LENGTH,
) -> Response:
    return redirect(path_of(drafting.start(selection, first, last, time_zone, length)))


@router.get("/{draft_id}")
def edit_draft(view: TheView, drafting: TheDrafting, draft_id: str) -> Response:
    draft = drafting.drafts.get(draft_id)
    return _editor(view, drafting, draft, draft) if draft.is_open else redirect(f"{path_of(draft)}/sending")


async def _form(request: Request) -> FormData:
    return await request.form()


@router.post("/{draft_id}")
def save_draft(
    view: TheView, drafting: TheDrafting, draft_id: str, form: Annotated[FormData, Depends(_form)]
) -> Response:
    """If it cannot be saved, the editor is shown again with all that was typed."""
    stored, typed = (
        drafting.drafts.get(draft_id, even_discarded=True),
        {name: str(form[name]) for name in form},
    )
    base, mine = _edits_in(typed)
    try:
        if not stored.is_open:
            return redirect(path_of(drafting.add(drafting.edited(stored, mine))), done="draft-copied")
        if typed.get("version") == str(stored.version):
            return _act(drafting, stored, drafting.edited(stored, mine), typed)
        merged = edits.merged(base, mine, Edits.of(stored))
        if _action_in(typed)[0] in _ITEM_ACTIONS and not merged.overruled:
            return _act(drafting, stored, drafting.edited(stored, merged.edits), typed, done="draft-merged")
    except (BadInput, NotFound) as error:
        unsaved = drafting.edited(stored, edits.merged(base, mine, Edits.of(stored)).edits)
        return _editor(view, drafting, stored, unsaved, 400, problem=str(error))
    except Conflict:
        stored = drafting.drafts.get(draft_id, even_discarded=True)
    merged = edits.merged(base, mine, Edits.of(stored))
    conflict = {"overruled": merged.overruled, "was_ignored": _action_in(typed)[0] in _ITEM_ACTIONS}
    return _editor(view, drafting, stored, drafting.edited(stored, merged.edits), 409, **conflict)


def _action_in(typed: dict[str, str]) -> tuple[str, str]:
    """The action of the button that was pressed, and what it acts on."""
    action, _, target = typed.get("action", "save").partition(" ")
    return action, target


def _edits_in(typed: dict[str, str]) -> tuple[Edits, Edits]:
    """Return the saved state that the form began from, and the state that it has now."""

    def item(key: str) -> ItemEdit:
        headline, reviewed = typed.get(f"headline-{key}", ""), int(typed.get(f"reviewed-{key}", 0))
        is_own = headline.split() != typed.get(f"reported-{key}", "").split()
        return ItemEdit(
            key, headline * is_own, typed.get(f"comment-{key}", ""), f"top-{key}" in typed, reviewed
        )

    try:
        base, items = msgspec.json.decode(typed["base"], type=Edits), [*map(item, typed["order"].split())]
        return base, edits.tidied(Edits(typed["title"], items, typed["introduction"]))
    except (KeyError, ValueError):
        raise BadInput("the form is incomplete: go back, and reload the page") from None


def _act(drafting: Drafting, stored: Draft, draft: Draft, typed: dict[str, str], **notice: str) -> Response:
    """Do what the pressed button says, save, and return to where the editor was."""
    action, target = _action_in(typed)
    place: dict[str, str] = {"focus": typed.get("action", "save"), "q": typed.get("q", "")}
    match action:
        case "up" | "down" | "event-up" | "event-down":
            step = -1 if action.endswith("up") else 1
            draft = edits.moved(draft, target, step, whole_event=action.startswith("event"))
        case "drop":
            ids = [item.id for item in draft.items]
            neighbours = ids[ids.index(target) + 1 :] + ids[-2:-1] if target in ids else []
            draft = edits.without(draft, target)
            place |= {"focus": f"drop {neighbours[0]}" if neighbours else "save", "done": "item-dropped"}
        case "restore":
            for item in (each for each in draft.dropped if each.id == target):
                draft = edits.with_item(draft, item)
            place["focus"] = f"drop {target}"
        case "add":
            for event_id, story_id in parse_qsl(target):
                draft = drafting.with_story(draft, story_id, event_id)
            place |= {"focus": "search", "done": "item-added"}
        case "discard":
            drafting.discard(draft)
            return redirect(router.prefix, done="draft-discarded")
        case "save":
            place = {"q": place["q"], "done": "saved"}
    if draft != stored:
        drafting.save(draft)
    if action == "preview":
        return redirect(f"{path_of(draft)}/sending")
    return redirect(path_of(draft), **{name: value for name, value in (place | notice).items() if value})


def _editor(
    view: View, drafting: Drafting, stored: Draft, shown: Draft, status: int = 200, **context: Any
) -> Response:
    """`shown` differs from `stored` if it has changes that could not be saved."""
    try:
        offers, mistake = drafting.offers(shown, view.request.query_params.get("q", "")), ""
    except BadInput as error:
        offers, mistake = [], str(error)
    reports = {item.id: item.report for item in stored.items}
    page = {
        "draft": shown,
        "sections": by_event(shown.items),
        "base": msgspec.json.encode(Edits.of(stored)).decode(),
        "flags": drafting.flags(replace(shown, state="draft")),
        "reviewed": {item.id: item.report.seq for item in shown.items if reports.get(item.id) != item.report},
        "offers": offers,
        "mistake": mistake,
        "longest": edits.LONGEST,
        "is_unsaved": status != 200,
        "overruled": None,
        "was_ignored": False,
    }
    return view.page("draft.html", status, **page | context)
