"""The secrets in the addresses of Atom feeds. A secret gives access to one feed and to nothing else."""

import hmac
import secrets
import threading
from collections.abc import Callable

import msgspec

from tdtstream.core.errors import NotFound
from tdtstream.core.formats import unpack
from tdtstream.database.documents import ATOM_SECRETS
from tdtstream.database.people import People
from tdtstream.stores.documents import Documents

FORMAT = 1

_creating = threading.Lock()


class AtomFeed(msgspec.Struct):
    event: str
    tag: str
    secret: str
    person: str = ""
    """The id of its owner. It is empty if it was made without an account."""
    format: int = FORMAT


def secret_of(documents: Documents, person: str, event: str = "", tag: str = "") -> str:
    """A person's secret for an event's feed, a tag's, or the feed of all events. It is created on first use."""
    name = _name(person, event, tag)
    with _creating:
        if stored := documents.get(ATOM_SECRETS, name):
            return _read(stored).secret
        made = AtomFeed(event, tag, secrets.token_urlsafe(24), person)
        documents.put(ATOM_SECRETS, name, msgspec.json.encode(made))
        return made.secret


def every(documents: Documents) -> list[AtomFeed]:
    return [_read(stored) for stored in documents.all(ATOM_SECRETS).values()]


def revoke(documents: Documents, person: str, event: str = "", tag: str = "") -> None:
    documents.put(ATOM_SECRETS, _name(person, event, tag), None)


def revoke_all(documents: Documents, which: Callable[[AtomFeed], bool]) -> None:
    for feed in filter(which, every(documents)):
        revoke(documents, feed.person, feed.event, feed.tag)


def look_up(documents: Documents, people: People, secret: str) -> tuple[str, str]:
    """The event and the tag of the feed that has this secret. Raises NotFound, also if its owner is removed."""
    for feed in every(documents):
        if hmac.compare_digest(feed.secret.encode(), secret.encode()) and (
            not feed.person or people.get(feed.person)
        ):
            return feed.event, feed.tag
    raise NotFound("no feed has this address: it may have been replaced")


def _name(person: str, event: str, tag: str) -> str:
    return (person and f"{person}/") + (f"event/{event}" if event else f"tag/{tag}")


def _read(stored: bytes) -> AtomFeed:
    return unpack(stored, AtomFeed, "an Atom feed's secret", FORMAT, json=True)
