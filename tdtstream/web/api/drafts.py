"""The API's routes for briefings that editors prepare and send."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from fastapi import Depends, Query, Request
from fastapi.responses import Response
from msgspec.structs import replace

from tdtstream.briefing.checking import Flag
from tdtstream.briefing.draft import Draft
from tdtstream.briefing.edition import Edition
from tdtstream.briefing.edits import Edits
from tdtstream.core.errors import BadInput
from tdtstream.core.lengths import BRIEFING_LENGTH
from tdtstream.core.problem import utc
from tdtstream.database.drafts import ListedDraft, MailState
from tdtstream.desk.drafts import Drafting
from tdtstream.desk.selection import Selection
from tdtstream.web.api.cursors import Cursor, key_in, page_of
from tdtstream.web.api.openapi import as_json, described
from tdtstream.web.api.parameters import Body, Limit, Version, api_router, parse_body
from tdtstream.web.dependencies import MAIL_POLICY, TheDesk, TheDrafting
from tdtstream.web.roles import EDITOR

router = api_router(EDITOR)


class NewDraft(msgspec.Struct, forbid_unknown_fields=True, rename={"first": "from", "last": "to"}):
    """The fields are the parameters of `GET /api/briefing`."""

    event: str = ""
    tag: str = ""
    first: str = ""
    last: str = ""
    time_zone: str = "UTC"
    length: int = BRIEFING_LENGTH


class NewDraftItem(msgspec.Struct, forbid_unknown_fields=True):
    story_id: str
    event_id: str = ""
    """The event to put it under. By default, one that matched the story."""


class SendOrder(msgspec.Struct, forbid_unknown_fields=True):
    list_id: str
    at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    """Now, if it is absent."""


class DraftReport(msgspec.Struct):
    draft: Draft
    flags: dict[str, Flag]
    """By item id, the items whose stories are taken out or corrected."""
    mails: dict[str, int]
    """How many of its mails are in each state."""


class DraftList(msgspec.Struct):
    drafts: list[DraftReport]
    total: int
    next: str | None


class RecipientMail(msgspec.Struct):
    """`time` is that of the next attempt if it waits, and otherwise that of the outcome."""

    address: str
    state: MailState
    time: datetime
    error: str
    edition: int | None


class RecipientMails(msgspec.Struct):
    mails: list[RecipientMail]


def _draft(drafting: TheDrafting, draft_id: str) -> Draft:
    return drafting.drafts.get(draft_id)


TheDraft = Annotated[Draft, Depends(_draft)]


def _based_on(draft: TheDraft, version: Version) -> Draft:
    return replace(draft, version=version or draft.version)


DraftToChange = Annotated[Draft, Depends(_based_on)]


def _report(drafting: Drafting, draft: Draft) -> DraftReport:
    counts = {str(state): count for state, count in drafting.mails.counts(draft.id).items()}
    return DraftReport(draft, drafting.flags(draft), counts)


def _answer(drafting: Drafting, draft: Draft, status: int = 200) -> Response:
    return as_json(_report(drafting, draft), status, {"etag": f'"{draft.version}"'})


@router.get("/drafts", **described(DraftList))
def list_drafts(drafting: TheDrafting, cursor: Cursor = "", limit: Limit = 25) -> Response:
    """Drafts, and then the briefings that were sent, each the latest first."""
    listed, after = drafting.drafts.rows.listed(), key_in(cursor, ListedDraft)
    page, following = page_of([each for each in listed if not after or each > after], limit, tuple)
    drafts = (drafting.drafts.get(each.id, even_discarded=True) for each in page)
    return as_json(DraftList([_report(drafting, draft) for draft in drafts], len(listed), following))


@router.post("/drafts", **described(DraftReport, NewDraft, 201))
def start_draft(drafting: TheDrafting, body: Body) -> Response:
    """Make a draft of the automatic briefing."""
    new = parse_body(body or b"{}", NewDraft)
    draft = drafting.start(Selection(new.event, new.tag), new.first, new.last, new.time_zone, new.length)
    return _answer(drafting, draft, 201)


@router.get("/drafts/{draft_id}", **described(DraftReport))
def get_draft(drafting: TheDrafting, draft: TheDraft) -> Response:
    """A draft, with what has happened to its stories. Its ETag is its version."""
    return _answer(drafting, draft)


@router.put("/drafts/{draft_id}", **described(DraftReport, Edits))
def edit_draft(drafting: TheDrafting, draft: DraftToChange, body: Body) -> Response:
    """Set the title, the introduction, and the items in order. With If-Match, a colleague's change gives 412."""
    edits = parse_body(body, Edits)
    if unknown := {item.id for item in edits.items} - {item.id for item in (*draft.items, *draft.dropped)}:
        raise BadInput(f"the draft has no item {min(unknown)[:40]!r}")
    return _answer(drafting, drafting.save(drafting.edited(draft, edits)))


@router.delete("/drafts/{draft_id}", **described(status=204))
def discard_draft(drafting: TheDrafting, draft: DraftToChange) -> Response:
    """Discard a draft. A briefing that was sent stays on file, and gives 409."""
    drafting.discard(draft)
    return Response(status_code=204)


@router.post("/drafts/{draft_id}/items", **described(DraftReport, NewDraftItem))
def add_draft_item(drafting: TheDrafting, draft: DraftToChange, body: Body) -> Response:
    """Add any story that is on file."""
    new = parse_body(body, NewDraftItem)
    return _answer(drafting, drafting.save(drafting.with_story(draft, new.story_id, new.event_id)))


@router.get("/drafts/{draft_id}/mail", **described(Edition, media="text/html"))
def get_draft_mail(
    desk: TheDesk,
    drafting: TheDrafting,
    draft: TheDraft,
    format: Literal["json", "html"] = "json",
    edition: Annotated[
        int, Query(description="A later one exists if a story changed during the sending.")
    ] = 1,
) -> Response:
    """The mail as it would leave now or, once it has left, as it was sent."""
    shown = drafting.edition(draft, edition)
    if format == "json":
        return as_json(shown)
    return Response(shown.as_page(desk.backend.documents), headers=MAIL_POLICY, media_type="text/html")


@router.post("/drafts/{draft_id}/sending", **described(DraftReport, SendOrder, 202))
def send_draft(request: Request, drafting: TheDrafting, draft: DraftToChange, body: Body) -> Response:
    """Send it to a mailing list, now or at a set time. A corrected story that is not yet reviewed gives 409."""
    order, desk_url = parse_body(body, SendOrder), str(request.base_url).rstrip("/")
    return _answer(drafting, drafting.send(draft, order.list_id, order.at, desk_url), 202)


@router.delete("/drafts/{draft_id}/sending", **described(DraftReport))
def unschedule_draft(drafting: TheDrafting, draft: DraftToChange) -> Response:
    """Make a scheduled briefing a draft again. One that has left gives 409."""
    return _answer(drafting, drafting.unschedule(draft))


@router.get("/drafts/{draft_id}/recipients", **described(RecipientMails))
def list_draft_recipients(drafting: TheDrafting, draft: TheDraft) -> Response:
    """What became of the mail to each recipient."""
    mails = drafting.mails.of_draft(draft.id)
    listed = [
        RecipientMail(each.address, each.state, utc(each.time), each.error, each.edition) for each in mails
    ]
    return as_json(RecipientMails(listed))


@router.post("/drafts/{draft_id}/retry", **described(DraftReport, status=202))
def retry_draft_mails(
    drafting: TheDrafting,
    draft: TheDraft,
    address: Annotated[str, Query(description="Only the mail to this address.")] = "",
) -> Response:
    """Queue the failed mails again."""
    drafting.retry(draft, address)
    return _answer(drafting, draft, 202)
