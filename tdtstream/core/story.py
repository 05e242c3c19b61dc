"""A story, as every stage sees it once it has been read."""

import unicodedata
from datetime import datetime
from typing import Literal

import msgspec
import xxhash


class Story(msgspec.Struct, frozen=True, omit_defaults=True):
    """One news item in plain text. It has a title or a text, unless it is withdrawn. Times are in UTC."""

    id: str
    title: str = ""
    text: str = ""
    published: datetime | None = None
    source: str | None = None
    url: str | None = None
    lang: str | None = None
    status: Literal["usable", "withheld", "canceled"] = "usable"
    embargoed: datetime | None = None

    @property
    def withdrawn(self) -> bool:
        return self.status != "usable"

    @property
    def content(self) -> str:
        """A digest of what the story says, which tells a repeat from a correction."""
        if self.withdrawn:
            return "withdrawn"
        return xxhash.xxh3_64_hexdigest(unicodedata.normalize("NFC", f"{self.title}\0{self.text}").encode())
