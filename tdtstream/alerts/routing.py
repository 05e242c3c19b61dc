"""Which decisions become alerts, and for whom."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.core.decision import Decision
from tdtstream.core.errors import BadInput
from tdtstream.stores.outbox import Change, Delivery, Note, Outbox

MAX_DECISION_BYTES = 8192

Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _Deliverable(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]{1,128}\Z")]
    seq: Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
    embargoed: Time | None
    arrived_at: Time | None


def require_deliverable(decision: Decision) -> None:
    """For a decision that another program may have written: a header and a queue need more than its types say."""
    try:
        msgspec.convert(decision, _Deliverable)
    except msgspec.ValidationError as error:
        raise BadInput(f"a decision cannot be delivered: {error}") from None


def is_alert(decision: Mapping[str, Any]) -> bool:
    """Backfill, NO and kinds that this release does not know alert nobody."""
    kind = decision.get("kind")
    return kind == "retraction" or (kind in ("live", "update") and decision.get("decision") == "YES")


def seconds(time: str | None) -> float:
    """Unix seconds of a decision's time, or 0 where it has none."""
    return msgspec.convert(time, datetime).timestamp() if time else 0


def enqueue(outbox: Outbox, endpoints: Sequence[Endpoint], decisions: Iterable[Decision], now: float) -> None:
    """Put each alert in the outbox of every endpoint that wants it. Safe to repeat.

    Retractions and embargoes are noted at once, so that they also stop the alerts that are already waiting.
    """
    alerts = sorted((_clipped(each) for each in decisions if is_alert(each)), key=lambda each: each["seq"])
    for endpoint in endpoints:
        change = Change()
        for decision in alerts:
            if decision["kind"] == "retraction":
                change.notes[notes.retracted(decision)] = Note(decision["seq"])
                change.add.append(Delivery(decision=decision, since=now, due=now))
                continue
            if decision["embargoed"]:
                change.notes[notes.embargo(decision)] = Note(decision["seq"], decision["embargoed"])
            if endpoint.wants(decision):
                free = max(now, seconds(decision["embargoed"]))
                change.add.append(Delivery(decision=decision, since=free, due=free))
        if change.add or change.notes:
            outbox.apply(endpoint.name, change)


def _clipped(decision: Decision) -> Decision:
    """Shorten what a wire can make long, so that an outbox has a bound in bytes. Ids and tags stay whole."""
    if len(msgspec.json.encode(decision)) <= MAX_DECISION_BYTES:
        return decision
    url, source = decision["url"], decision["source"]
    return {
        **decision,
        "title": decision["title"][:500],
        "url": url if url and len(url.encode()) <= 2000 else None,
        "source": source and source[:100],
        "terms": [term[:50] for term in decision["terms"][:10]],
    }
