"""Record what was skipped, expired or dropped. `status` and the desk show each loss until someone dismisses it."""

import logging
import threading
import uuid
from collections import defaultdict
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from tdtstream.core.formats import unpack
from tdtstream.stores.documents import Documents

FORMAT = 1
MOST_DOCUMENTS = 1_000
"""Once there are this many documents, losses at new places are added up in one document for each kind."""

KIND = "losses"
_THIS_PROCESS = uuid.uuid4().hex[:12]
"""Each process keeps its counts in its own documents, so that no process overwrites another's count."""
_counting = defaultdict[str, threading.Lock](threading.Lock)
"""A lock for each kind of loss. A single lock could deadlock: alerts are counted inside a transaction, and a thread
that counts another kind may be waiting for that transaction.
"""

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
    """The cause of the latest loss."""
    first: datetime
    last: datetime

    def __str__(self) -> str:
        count = "an unknown number" if self.count is None else f"{self.count:,}"
        return (
            f"{self.kind} lost at {self.where}: {count} ({self.why}), last at {self.last:%Y-%m-%d %H:%M} UTC"
        )

    def merged_with(self, later: "Loss") -> "Loss":
        count = None if self.count is None or later.count is None else self.count + later.count
        return replace(later, count=count, first=min(self.first, later.first))


def note(
    documents: Documents, kind: str, where: str, count: int | None, why: str, *, key: str | None = None
) -> None:
    """Log a loss and store it. Each call is a durable write, so report all of a batch's losses in one call.

    Pass a `key` if the call may be retried. It then replaces the loss stored under that key, and is not added to it.
    """
    now = datetime.now(UTC)
    loss = Loss(
        kind=kind, where=_truncated(where, 200), count=count, why=_truncated(why, 500), first=now, last=now
    )
    log.warning("%s", loss)
    with _counting[kind]:
        noted = documents.all(KIND)
        name = f"{kind}/{loss.where}/{key or _THIS_PROCESS}"
        if name not in noted and len(noted) >= MOST_DOCUMENTS:
            name, key, loss = kind, None, replace(loss, where="other places")
        if name in noted and key is None:
            loss = _read(noted[name]).merged_with(loss)
        documents.put(KIND, name, msgspec.json.encode(loss))


def undismissed(documents: Documents) -> list[Loss]:
    """Return the total for each kind and place, the most recent first."""
    totals: dict[tuple[str, str], Loss] = {}
    for loss in sorted(map(_read, documents.all(KIND).values()), key=lambda loss: loss.last):
        earlier = totals.pop((loss.kind, loss.where), None)
        totals[loss.kind, loss.where] = earlier.merged_with(loss) if earlier else loss
    return list(reversed(totals.values()))


def dismiss(documents: Documents, kind: str | None = None, where: str | None = None) -> int:
    """Delete all losses, or only those of a kind or a place. Return how many kind-and-place totals were deleted."""
    dismissed = set()
    for name, value in documents.all(KIND).items():
        loss = _read(value)
        if kind in (None, loss.kind) and where in (None, loss.where):
            documents.put(KIND, name, None)
            dismissed.add((loss.kind, loss.where))
    return len(dismissed)


def _read(value: bytes) -> Loss:
    return unpack(value, Loss, "a stored loss", FORMAT, json=True)


def _truncated(text: str, length: int) -> str:
    return text[:length].encode(errors="replace").decode()
