"""Cursors for paging. A cursor holds the sort key of a page's last row, so rows that arrive later shift nothing."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Query

from tdtstream.core.errors import BadInput

T = TypeVar("T")

Cursor = Annotated[str, Query(description="The `next` of the page before.")]
Position = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
"""A number within a cursor."""


def cursor_of(key: object) -> str:
    return urlsafe_b64encode(msgspec.json.encode(key)).decode().rstrip("=")


def key_in(cursor: str, kind: Any, offset: int = 0) -> Any:
    """Decode a cursor as a key of the given type. Return None if there is no cursor. Raises BadInput."""
    if not cursor:
        return None
    if offset:
        raise BadInput("give a cursor or an offset, not both")
    try:
        return msgspec.json.decode(urlsafe_b64decode(f"{cursor}=="), type=kind)
    except ValueError:
        raise BadInput("cursor: it is not the `next` of a page of this list") from None


def page_of(rows: Sequence[T], limit: int, key: Callable[[T], object]) -> tuple[list[T], str | None]:
    """Return the first `limit` rows, and the cursor that follows them if there are more."""
    return list(rows[:limit]), cursor_of(key(rows[limit - 1])) if len(rows) > limit else None
