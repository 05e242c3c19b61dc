"""The secrets in the addresses of Atom feeds. A secret gives access to one feed and to nothing else."""

import hmac
import secrets
import threading

import msgspec

from tdtstream.core.errors import NotFound
from tdtstream.core.formats import unpack
from tdtstream.stores.documents import Documents

FORMAT = 1

_KIND = "atom-secrets"
_creating = threading.Lock()


class _Subscription(msgspec.Struct):
    event: str
    tag: str
    secret: str
    format: int = FORMAT


def secret_of(documents: Documents, event: str = "", tag: str = "") -> str:
    """The secret of an event's feed, a tag's, or the feed of all events. It is created on first use."""
    with _creating:
        if stored := documents.get(_KIND, _name(event, tag)):
            return _read(stored).secret
        made = _Subscription(event, tag, secrets.token_urlsafe(24))
        documents.put(_KIND, _name(event, tag), msgspec.json.encode(made))
        return made.secret


def revoke(documents: Documents, event: str = "", tag: str = "") -> None:
    if documents.get(_KIND, _name(event, tag)):
        documents.put(_KIND, _name(event, tag), None)


def look_up(documents: Documents, secret: str) -> tuple[str, str]:
    """The event and the tag of the feed that has this secret. Raises NotFound."""
    for each in map(_read, documents.all(_KIND).values()):
        if hmac.compare_digest(each.secret.encode(), secret.encode()):
            return each.event, each.tag
    raise NotFound("no feed has this address: it may have been replaced")


def _name(event: str, tag: str) -> str:
    return f"event/{event}" if event else f"tag/{tag}"


def _read(stored: bytes) -> _Subscription:
    return unpack(stored, _Subscription, "an Atom feed's secret", FORMAT, json=True)
