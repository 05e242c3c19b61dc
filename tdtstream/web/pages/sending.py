"""The page that previews a draft and sends it, and afterwards shows what was sent and who has it."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Form
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from msgspec.structs import replace

from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.problem import utc
from tdtstream.desk.drafts import Drafting
from tdtstream.web.dependencies import MAIL_POLICY, TheDrafting
from tdtstream.web.pages.drafts import path_of
from tdtstream.web.pages.view import FormText, Paged, TheView, View, redirect
from tdtstream.web.roles import EDITOR

router = APIRouter(prefix="/briefing/drafts/{draft_id}", dependencies=EDITOR)

_TROUBLE_FIRST = ["failed", "waiting", "sending", "cancelled", "sent"]


@router.get("/sending")
def show_sending(view: TheView, drafting: TheDrafting, draft_id: str, p: int = 1) -> Response:
    return _page(view, drafting, draft_id, page=p)


@router.post("/sending")
def send_draft(
    view: TheView,
    drafting: TheDrafting,
    draft_id: str,
    version: Annotated[int, Form()],
    action: FormText = "now",
    list_id: FormText = "",
    at: FormText = "",
) -> Response:
    """`version` is the one that was previewed, so nobody sends what they have not seen."""
    draft = drafting.drafts.get(draft_id)
    try:
        if action == "unschedule":
            drafting.unschedule(draft)
            return redirect(f"{path_of(draft)}/sending", done="unscheduled")
        time = _time_from(at, view) if action == "later" else None
        drafting.send(replace(draft, version=version), list_id, time, str(view.request.base_url).rstrip("/"))
    except (BadInput, Conflict, NotFound) as error:
        status = 409 if isinstance(error, Conflict) else 400
        return _page(
            view, drafting, draft_id, status, problem=str(error), typed={"list_id": list_id, "at": at}
        )
    return redirect(f"{path_of(draft)}/sending")


def _time_from(typed: str, view: View) -> datetime:
    try:
        time = datetime.fromisoformat(typed)
        return time.replace(tzinfo=time.tzinfo or view.zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise BadInput("give the day and the time at which to send it") from None


@router.post("/retry")
def retry_failed_mails(drafting: TheDrafting, draft_id: str, address: FormText = "") -> Response:
    drafting.retry(draft := drafting.drafts.get(draft_id), address)
    return redirect(f"{path_of(draft)}/sending")


@router.get("/mail")
def show_mail(
    view: TheView, drafting: TheDrafting, draft_id: str, edition: int = 1, text: bool = False
) -> Response:
    shown = drafting.edition(drafting.drafts.get(draft_id), edition)
    if text:
        return PlainTextResponse(shown.addressed("(each recipient's own link)")[0])
    return HTMLResponse(shown.as_page(view.desk.backend.documents), headers=MAIL_POLICY)


def _page(
    view: View, drafting: Drafting, draft_id: str, status: int = 200, page: int = 1, **context: object
) -> Response:
    draft = drafting.drafts.get(draft_id)
    mails = sorted(drafting.mails.of_draft(draft.id), key=lambda mail: _TROUBLE_FIRST.index(mail.state))
    order = draft.sending
    shown = {
        "draft": draft,
        "editions": drafting.editions(draft),
        "to_review": sum(bool(flag.current) for flag in drafting.flags(draft).values()),
        "lists": drafting.lists.all() if draft.is_open else [],
        "mail_server": view.desk.channels.listing().mail,
        "is_local": view.request.base_url.hostname in ("localhost", "127.0.0.1", "::1"),
        "is_leaving": bool(order and draft.is_open and order.at <= datetime.now(UTC)),
        "mails": Paged([(mail, utc(mail.time)) for mail in mails], page, 50),
        "counts": drafting.mails.counts(draft.id),
        "typed": {"list_id": order.list_id, "at": f"{order.at.astimezone(view.zone):%Y-%m-%dT%H:%M}"}
        if order
        else {},
    }
    return view.page("sending.html", status, **shown | context)
