"""Which decisions become alerts, and for whom."""

from collections.abc import Callable, Container, Iterable, Sequence
from datetime import datetime
from typing import Annotated

import msgspec

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.core.decision import Decision
from tdtstream.core.errors import BadInput
from tdtstream.stores.outbox import Change, Delivery, Note, Outbox

MAX_DECISION_BYTES = 8192

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Withdrawn = Callable[[Sequence[str]], Container[str]]
"""Those of some stories, by id, that now stand withdrawn."""


class _Deliverable(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]{1,128}\Z")]
    seq: Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
    embargoed: Time | None
    arrived_at: Time | None
    published: Time | None


def require_deliverable(decision: Decision) -> None:
    """For a decision that another program may have written: a header and a queue need more than its types say."""
    try:
        msgspec.convert(decision, _Deliverable)
    except msgspec.ValidationError as error:
        raise BadInput(f"a decision cannot be delivered: {error}") from None


def seconds(time: str | None) -> float:
    """Unix seconds of a decision's time, or 0 where it has none."""
    return msgspec.convert(time, datetime).timestamp() if time else 0


def enqueue(
    outbox: Outbox,
    endpoints: Iterable[Endpoint],
    decisions: Iterable[Decision],
    now: float,
    withdrawn: Withdrawn = lambda story_ids: (),
) -> None:
    """Put each alert in the outbox of every endpoint that may want it. Safe to repeat.

    Later versions, retractions and embargoes are noted at once, so that they also stop the alerts that are waiting.
    `withdrawn` tells of retractions that have not come yet, or whose notes went with an emptied Redis.
    """
    alerts = sorted(filter(_may_alert, decisions), key=lambda each: each["seq"])
    gone = withdrawn([each["story_id"] for each in alerts])
    overtaken = {notes.retracted(each): Note(each["seq"]) for each in alerts if each["story_id"] in gone}
    for endpoint in endpoints:
        change = Change(now=now)
        for decision in alerts:
            change.notes |= _noted(endpoint, decision)
            if _is_for(endpoint, decision):
                change.add.append(delivery_of(decision, now))
        change.notes |= overtaken
        if change.add or change.notes:
            outbox.apply(endpoint.name, change)


def delivery_of(decision: Decision, now: float) -> Delivery:
    free = now if decision["kind"] == "retraction" else max(now, seconds(decision["embargoed"]))
    return Delivery(decision=_clipped(decision), since=free, due=free)


def _may_alert(decision: Decision) -> bool:
    """Backfill, a plain NO and kinds that this release does not know alert nobody."""
    if decision["kind"] in ("live", "update", "successor"):
        return decision["decision"] == "YES"
    return decision["kind"] in ("correction", "retraction")


def _is_for(endpoint: Endpoint, decision: Decision) -> bool:
    """An update that is not new may yet have to go, in place of an earlier version that has not left."""
    kind = decision["kind"]
    if kind == "retraction":
        return True
    if not endpoint.follows(decision) or (decision.get("backlog") and kind != "correction"):
        return False
    if endpoint.send == "all" or kind == "correction":
        return kind != "successor"
    return "new" in decision and (decision["new"] or kind == "update")


def _noted(endpoint: Endpoint, decision: Decision) -> dict[str, Note]:
    seq, kind, noted = decision["seq"], decision["kind"], {}
    if kind == "retraction":
        return {notes.retracted(decision): Note(seq)}
    if decision["embargoed"]:
        noted[notes.embargo(decision)] = Note(seq, decision["embargoed"])
    if kind == "update" and decision["copy_of"] is None:
        noted[notes.original_revised(decision)] = Note(seq)
    if not endpoint.follows(decision):
        return noted
    if kind in ("update", "correction"):
        noted[notes.latest(decision)] = Note(seq)
    if endpoint.send == "new" and decision.get("new") and not decision.get("backlog"):
        noted[notes.owed(decision)] = Note(seq)
    if endpoint.for_people and "outlets" in decision:
        noted[notes.outlets(decision)] = Note(seq, str(decision["outlets"]))
    return noted


def _clipped(decision: Decision) -> Decision:
    """Shorten what a wire can make long, so that an outbox has a bound in bytes. Ids and tags stay whole."""
    if len(msgspec.json.encode(decision)) <= MAX_DECISION_BYTES:
        return decision
    url, source = decision["url"], decision["source"]
    clipped: Decision = {
        **decision,
        "title": decision["title"][:500],
        "url": url if url and len(url.encode()) <= 2000 else None,
        "source": source and source[:100],
        "terms": [term[:50] for term in decision["terms"][:10]],
    }
    if len(msgspec.json.encode(clipped)) > MAX_DECISION_BYTES:
        clipped.pop("carried", None)
    return clipped
