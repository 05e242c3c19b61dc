"""Web addresses: which texts may become links, and the paths of the desk's pages."""

import re
from urllib.parse import quote

import httpx

_LONGEST_LINK = 1_000


def is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, ValueError):
        return False
    plausible = re.fullmatch(rb"[\w.:-]+", host) and 0 <= (url.port or 0) < 65536
    return bool(plausible) and not re.search(r"\s", text) and url.scheme in ("http", "https")


def link_from(url: str | None) -> str:
    """A story's address, encoded so that neither Markdown nor chat reads markup into it. Empty if it is no link."""
    link = quote(url or "", safe="%/:?#!$&'+,;=")
    return link if len(link) <= _LONGEST_LINK and is_web_address(link) else ""


def event_path(event_id: str) -> str:
    """An alert about a storyline has no event, and leads to the Breaking page."""
    return f"/events/{quote(event_id, safe='')}" if event_id else "/breaking"


def development_path(event_id: str, development: str | None) -> str:
    """A development's lasting address. For a match that has no development, it is the event's."""
    return event_path(event_id) + (f"/developments/{quote(development, safe='')}" if development else "")


def leave_list_path(token: str) -> str:
    """The page on which a recipient unsubscribes from a mailing list."""
    return f"/mailing-list/{token}"


def timeline_path(event_id: str) -> str:
    """The page that lists all of an event's developments."""
    return event_path(event_id) + ("/timeline" if event_id else "")
