"""Who carried a story."""

from contextlib import suppress
from urllib.parse import urlsplit


def outlet_of(source: str | None, url: str | None) -> str:
    """The story's source, or else its web site. Empty if it has neither."""
    with suppress(ValueError):
        return source or (urlsplit(url or "").hostname or "").removeprefix("www.")
    return ""
