"""An edition: a draft written out as the mail that its recipients get. The preview is made in the same way."""

from html import escape

import msgspec

from tdtstream.briefing import letterhead
from tdtstream.briefing.checking import Flag, as_they_leave
from tdtstream.briefing.draft import FORMAT, Draft
from tdtstream.briefing.writing import as_letter
from tdtstream.core.formats import unpack
from tdtstream.stores.documents import Documents

LOGO_ID = "logo@tdtstream"
"""The Content-ID of the logo, which travels inside the mail."""
_UNSUBSCRIBE = "about:unsubscribe"
"""A placeholder for each recipient's own unsubscribe link."""


class Edition(msgspec.Struct, frozen=True, kw_only=True):
    """One rendering of a draft. A briefing gets a new edition if a story changes while mails are queued."""

    format: int = FORMAT
    subject: str
    team: str
    logo: str
    text: str
    html: str
    changes: list[str]
    """How it differs from the editor's draft, because of what happened to the stories."""
    is_empty: bool
    """True if all of the draft's items were taken out, or if it has neither items nor an introduction."""

    @classmethod
    def of(cls, draft: Draft, flags: dict[str, Flag], head: letterhead.StoredLetterhead) -> "Edition":
        items = as_they_leave(draft.items, flags)
        logo = f"cid:{LOGO_ID}" if head.logo else ""
        text, html = as_letter(draft.as_briefing(items), head.name, logo, _UNSUBSCRIBE)
        changes = [
            f"“{item.shown.summary}” is taken out: {flag.taken_out}."
            if flag.taken_out
            else f"“{item.shown.summary}” was corrected, and has the story's new words."
            for item in draft.items
            if (flag := flags.get(item.id)) and (flag.taken_out or flag.current)
        ]
        is_empty = not items and bool(draft.items or not draft.introduction)
        return cls(
            subject=draft.title,
            team=head.name,
            logo=head.logo,
            text=text,
            html=html,
            changes=changes,
            is_empty=is_empty,
        )

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, packed: bytes) -> "Edition":
        return unpack(packed, cls, "a sent briefing", FORMAT, json=True)

    def addressed(self, unsubscribe: str) -> tuple[str, str]:
        """The text and the HTML for the recipient who has this link."""
        text, html = (each.rsplit(_UNSUBSCRIBE, 1) for each in (self.text, self.html))
        return unsubscribe.join(text), escape(unsubscribe).join(html)

    def as_page(self, documents: Documents) -> str:
        """The HTML for a frame in a browser: its logo is inside it, and its stories open in a new tab."""
        logo = letterhead.data_url(letterhead.image_of(documents, self.logo))
        html = self.addressed("#")[1].replace('<a href="http', '<a target="_blank" href="http')
        return html.replace(f'<img src="cid:{LOGO_ID}"', f'<img src="{logo}"')
