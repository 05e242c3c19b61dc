"""Choose the decisions that each endpoint wants, and queue them in its outbox."""

from collections.abc import Callable, Container, Iterable, Sequence
from datetime import datetime
from typing import Annotated

import msgspec

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.core.decision import FORMAT, Decision, Kind
from tdtstream.core.errors import BadInput
from tdtstream.stores.outbox import Change, Delivery, Note, Outbox

MAX_DECISION_BYTES = 8192

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Withdrawn = Callable[[Sequence[str]], Container[str]]
"""Given some story ids, returns those whose stories are currently retracted."""


class _Deliverable(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]{1,128}\Z")]
    seq: Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
    embargoed: Time | None
    arrived_at: Time | None
    published: Time | None


def require_deliverable(decision: Decision) -> None:
    """Raise BadInput unless the id, seq and times are usable. Another program may have written the decision."""
    try:
        msgspec.convert(decision, _Deliverable)
    except msgspec.ValidationError as error:
        raise BadInput(f"a decision cannot be delivered: {error}") from None


def seconds(time: str | None) -> float:
    """Convert an ISO 8601 time to Unix seconds, and None to 0."""
    return msgspec.convert(time, datetime).timestamp() if time else 0


def enqueue(
    outbox: Outbox,
    endpoints: Iterable[Endpoint],
    decisions: Iterable[Decision],
    now: float,
    withdrawn: Withdrawn = lambda story_ids: (),
) -> None:
    """Put each alert in the outbox of every endpoint that may want it. Safe to repeat.

    Updates, retractions and embargoes are noted at once, so that they also stop alerts that are already waiting.
    `withdrawn` covers retractions that have not arrived yet, or whose notes were lost when Redis was emptied.
    """
    alerts = sorted(filter(_may_alert, decisions), key=lambda each: each["seq"])
    retracted = withdrawn([each["story_id"] for each in alerts])
    retractions = {
        notes.retracted(each): Note(each["seq"]) for each in alerts if each["story_id"] in retracted
    }
    for endpoint in endpoints:
        change = Change(now=now)
        for decision in alerts:
            change.notes |= _notes_for(endpoint, decision)
            if _is_for(endpoint, decision):
                change.add.append(delivery_of(decision, now))
        change.notes |= retractions
        if change.add or change.notes:
            outbox.apply(endpoint.name, change)


def delivery_of(decision: Decision, now: float) -> Delivery:
    """A delivery is due at once, or when its story's embargo ends."""
    due = now if decision["kind"] == "retraction" else max(now, seconds(decision["embargoed"]))
    return Delivery(decision=_truncated(decision), since=due, due=due)


def blank_alert(alert_id: str, kind: Kind, story_id: str, seq: int) -> Decision:
    """A YES with no event, score or text, as a base for the alerts that no scorer produced."""
    return Decision(
        format=FORMAT,
        id=alert_id,
        kind=kind,
        story_id=story_id,
        seq=seq,
        event_id=None,
        event_version=None,
        event_name=None,
        tags=[],
        decision="YES",
        score=None,
        threshold=None,
        scores={},
        terms=[],
        ruled_out=None,
        title="",
        url=None,
        source=None,
        published=None,
        embargoed=None,
        copy_of=None,
        arrived_at=None,
        decided_at=None,
    )


def _may_alert(decision: Decision) -> bool:
    """Backfill, a plain NO and kinds that this release does not know alert nobody."""
    if decision["kind"] in ("live", "update", "successor"):
        return decision["decision"] == "YES"
    return decision["kind"] in ("correction", "retraction")


def _is_for(endpoint: Endpoint, decision: Decision) -> bool:
    """An update is queued even if it is not `new`, because it replaces any earlier version that is still waiting."""
    kind = decision["kind"]
    if kind == "retraction":
        return True
    if not endpoint.follows(decision) or (decision.get("backlog") and kind != "correction"):
        return False
    if endpoint.send == "all" or kind == "correction":
        return kind != "successor"
    return "new" in decision and (decision["new"] or kind == "update")


def _notes_for(endpoint: Endpoint, decision: Decision) -> dict[str, Note]:
    seq, kind, noted = decision["seq"], decision["kind"], {}
    if kind == "retraction":
        return {notes.retracted(decision): Note(seq)}
    if decision["embargoed"]:
        noted[notes.embargo(decision)] = Note(seq, decision["embargoed"])
    if kind == "update" and decision["copy_of"] is None:
        noted[notes.original_updated(decision)] = Note(seq)
    if not endpoint.follows(decision):
        return noted
    if decision["copy_of"]:
        noted[notes.copy_of(decision["story_id"])] = Note(seq, decision["copy_of"])
    if kind in ("update", "correction"):
        noted[notes.latest(decision)] = Note(seq)
    if endpoint.send == "new" and decision.get("new") and not decision.get("backlog"):
        noted[notes.latest_new(decision)] = Note(seq)
    if endpoint.for_people and "outlets" in decision:
        noted[notes.outlets(decision)] = Note(seq, str(decision["outlets"]))
    return noted


def _truncated(decision: Decision) -> Decision:
    """Shorten the fields that come from the story, to bound the outbox's size. Ids and tags stay whole."""
    if len(msgspec.json.encode(decision)) <= MAX_DECISION_BYTES:
        return decision
    url, source = decision["url"], decision["source"]
    truncated: Decision = {
        **decision,
        "title": decision["title"][:500],
        "url": url if url and len(url.encode()) <= 2000 else None,
        "source": source and source[:100],
        "terms": [term[:50] for term in decision["terms"][:10]],
    }
    if len(msgspec.json.encode(truncated)) > MAX_DECISION_BYTES:
        truncated.pop("carried", None)
    return truncated
