"""The team's name and logo, which head each briefing that an editor sends."""

import base64
import hashlib
import re

import msgspec

from tdtstream.core.errors import BadInput
from tdtstream.core.formats import unpack
from tdtstream.core.person import name_from
from tdtstream.stores.documents import Documents

FORMAT = 1
LARGEST_LOGO = 200 * 1024

_DOCUMENT, _LOGOS = ("briefings", "letterhead"), "logos"
_IMAGE_TYPES = {rb"\x89PNG\r\n\x1a\n": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8[79]a": "gif"}
"""The image types that every mail reader shows, keyed by a pattern for a file's first bytes."""


class StoredLetterhead(msgspec.Struct, frozen=True):
    name: str = ""
    logo: str = ""
    """The hash under which the image is stored. A replaced image stays, for the briefings that were sent with it."""
    format: int = FORMAT


def read(documents: Documents) -> StoredLetterhead:
    stored = documents.get(*_DOCUMENT)
    return (
        unpack(stored, StoredLetterhead, "the letterhead", FORMAT, json=True)
        if stored
        else StoredLetterhead()
    )


def change(documents: Documents, name: str, image: bytes | None) -> None:
    """Set the team's name and logo. An `image` of None keeps the logo, and empty bytes remove it.

    Raises BadInput.
    """
    name, logo = name_from(name), read(documents).logo if image is None else ""
    if image:
        if len(image) > LARGEST_LOGO or not image_type(image):
            raise BadInput(f"a logo is a PNG, JPEG or GIF file of up to {LARGEST_LOGO // 1024} KiB")
        logo = hashlib.sha256(image).hexdigest()
        documents.put(_LOGOS, logo, image)
    documents.put(*_DOCUMENT, msgspec.json.encode(StoredLetterhead(name, logo)))


def image_of(documents: Documents, logo: str) -> bytes:
    """Empty if there is no logo."""
    return (logo and documents.get(_LOGOS, logo)) or b""


def image_type(image: bytes) -> str:
    return next((name for start, name in _IMAGE_TYPES.items() if re.match(start, image)), "")


def data_url(image: bytes) -> str:
    return f"data:image/{image_type(image)};base64,{base64.b64encode(image).decode()}"
