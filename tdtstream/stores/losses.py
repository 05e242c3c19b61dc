"""What was skipped, expired or dropped. `status` and the desk show it until someone dismisses it."""

import logging
import threading
import uuid
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from tdtstream.core.formats import unpack
from tdtstream.stores.documents import Documents

FORMAT = 1
MOST_DOCUMENTS = 1_000
"""Past this many, further losses of a kind are added up in one document."""

_KIND = "losses"
_THIS_PROCESS = uuid.uuid4().hex[:12]
"""Each process counts in documents of its own, so that none overwrites another's count."""
_counting = threading.Lock()

log = logging.getLogger(__name__)


class Loss(msgspec.Struct, frozen=True, kw_only=True):
    """Everything of one kind that was lost in one place."""

    format: int = FORMAT
    kind: str
    """What was lost, in the plural, such as "stories" or "alerts"."""
    where: str
    """Such as "ingest" or "endpoint newsroom"."""
    count: int | None
    """None if it cannot be known."""
    why: str
    """The cause of the latest one."""
    first: datetime
    last: datetime

    def __str__(self) -> str:
        count = "an unknown number" if self.count is None else f"{self.count:,}"
        return (
            f"{self.kind} lost at {self.where}: {count} ({self.why}), last at {self.last:%Y-%m-%d %H:%M} UTC"
        )

    def and_later(self, later: "Loss") -> "Loss":
        count = None if self.count is None or later.count is None else self.count + later.count
        return replace(later, count=count, first=min(self.first, later.first))


def note(
    documents: Documents, kind: str, where: str, count: int | None, why: str, *, key: str | None = None
) -> None:
    """Log a loss, and add it to those shown. It is a durable write, so note a batch's losses in one call.

    A call that may be repeated gives a `key`: it then replaces what was noted under that key.
    """
    now = datetime.now(UTC)
    loss = Loss(kind=kind, where=_short(where, 200), count=count, why=_short(why, 500), first=now, last=now)
    log.warning("%s", loss)
    with _counting:
        noted = documents.all(_KIND)
        name = f"{kind}/{loss.where}/{key or _THIS_PROCESS}"
        if name not in noted and len(noted) >= MOST_DOCUMENTS:
            name, key, loss = kind, None, replace(loss, where="other places")
        if name in noted and key is None:
            loss = _read(noted[name]).and_later(loss)
        documents.put(_KIND, name, msgspec.json.encode(loss))


def undismissed(documents: Documents) -> list[Loss]:
    """One for each kind and place, the latest first."""
    totals: dict[tuple[str, str], Loss] = {}
    for loss in sorted(map(_read, documents.all(_KIND).values()), key=lambda loss: loss.last):
        earlier = totals.pop((loss.kind, loss.where), None)
        totals[loss.kind, loss.where] = earlier.and_later(loss) if earlier else loss
    return list(reversed(totals.values()))


def dismiss(documents: Documents, kind: str | None = None, where: str | None = None) -> int:
    """Stop showing losses: all, or those of a kind or a place. Return how many lines of `undismissed` went."""
    dismissed = set()
    for name, value in documents.all(_KIND).items():
        loss = _read(value)
        if kind in (None, loss.kind) and where in (None, loss.where):
            documents.put(_KIND, name, None)
            dismissed.add((loss.kind, loss.where))
    return len(dismissed)


def _read(value: bytes) -> Loss:
    return unpack(value, Loss, "a note of a loss", FORMAT, json=True)


def _short(text: str, most: int) -> str:
    return text[:most].encode(errors="replace").decode()
