"""A story, as every stage sees it once it has been read."""

from datetime import UTC, datetime
from typing import Literal

import msgspec
import xxhash

from tdtstream.core.normalising import normalised

UNTIL_RELEASED = datetime(9999, 1, 1, tzinfo=UTC)
"""An embargo with no known end. It is written as a time so that any subscriber that respects embargoes holds it."""

Status = Literal["usable", "withheld", "canceled"]

_LONGEST_HEADLINE = 1_000
_OPENING = 120


class Story(msgspec.Struct, frozen=True, omit_defaults=True):
    """One news item in plain text. It has a title or a text, unless it is withdrawn. Times are in UTC.

    `version` and `updated` order the versions of one id, if the wire gives either. `feed` is the id of the feed that
    the story came from. `backlog` marks a story that was already old when first seen; it is stored, but triggers no
    alert.
    """

    id: str
    title: str = ""
    text: str = ""
    published: datetime | None = None
    source: str | None = None
    url: str | None = None
    lang: str | None = None
    status: Status = "usable"
    embargoed: datetime | None = None
    version: int | None = None
    updated: datetime | None = None
    feed: str | None = None
    backlog: bool = False

    @property
    def withdrawn(self) -> bool:
        return self.status != "usable"

    @property
    def headline(self) -> str:
        """The line to show in a list or an alert: the title, or else the opening words."""
        if self.title:
            return clipped(self.title, _LONGEST_HEADLINE)
        return clipped(" ".join(self.text[:_LONGEST_HEADLINE].split()), _OPENING)

    def short_headline(self, characters: int = 80) -> str:
        """The headline on one short line, as for an event's name. A story with no words gives its id."""
        return clipped(" ".join((self.headline or self.id).split()), characters)

    @property
    def content(self) -> str:
        """A hash of the title and text, which tells a repeat from a correction."""
        if self.withdrawn:
            return "withdrawn"
        return xxhash.xxh3_64_hexdigest(normalised("NFC", f"{self.title}\0{self.text}").encode())


def clipped(text: str, characters: int) -> str:
    """Shorten a text, at a space if there is one near the limit. Chinese or Thai may have none."""
    if len(text) <= characters:
        return text
    space = text.rfind(" ", characters - 30, characters)
    return text[: space if space > 0 else characters - 1] + "…"
