"""Choose the decisions that each endpoint wants, and queue them in its outbox."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec
from more_itertools import partition
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import Decision, Kind
from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.database.base import Database
from tdtstream.database.deliveries import Delivery
from tdtstream.database.outbox import Outbox

MAX_DECISION_BYTES = 8192

Time = Annotated[datetime, msgspec.Meta(tz=True)]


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
    database: Database, endpoints: Iterable[Endpoint], decisions: Iterable[Decision], now: float
) -> None:
    """Put each alert in the outbox of every endpoint that may want it. Safe to repeat."""
    alerts = list(filter(may_alert, decisions))
    for endpoint in endpoints:
        if wanted := [each for each in alerts if _is_for(endpoint, each)]:
            add_to_outbox(Outbox(database, endpoint.name), endpoint, wanted, now)


def add_to_outbox(outbox: Outbox, endpoint: Endpoint, wanted: list[Decision], now: float) -> None:
    """If the endpoint skips repeats, a match that is not news to it stands by until its development is delivered.

    An update waits even if it is not news, because it replaces any earlier version that is still waiting.
    """
    added = [replace(delivery_of(each, now), only_major=endpoint.wants_only_major(each)) for each in wanted]
    others, repeats = map(list, partition(lambda each: endpoint.skips_repeats and _is_repeat(each), added))
    others, successors = map(list, partition(lambda each: each.decision["kind"] == "successor", others))
    with outbox.changing():
        heard = outbox.has_heard_of([each.decision for each in repeats])
        outbox.add((each for each in repeats if each.decision["id"] in heard), "suppressed")
        unheard = [each for each in repeats if each.decision["id"] not in heard]
        outbox.add(unheard, "standby")
        outbox.add(others)
        outbox.add(_as_successor(outbox, each) for each in successors)
        outbox.promote_standbys((each.decision for each in unheard), now)


def _is_repeat(delivery: Delivery) -> bool:
    return delivery.decision["kind"] == "live" and not delivery.is_news


def _as_successor(outbox: Outbox, delivery: Delivery) -> Delivery:
    """Even a minor story's successor is due to an endpoint that was sent the story, as a standby for example."""
    if delivery.only_major and not delivery.is_news and outbox.had_story_taken_back(delivery.decision):
        return replace(delivery, only_major=False)
    return delivery


def delivery_of(decision: Decision, now: float) -> Delivery:
    """A delivery is due at once, or when its story's embargo ends."""
    due = now if decision["kind"] == "retraction" else max(now, seconds(decision["embargoed"]))
    return Delivery(decision=_truncated(decision), since=due, due=due)


def blank_alert(alert_id: str, kind: Kind, story_id: str, seq: int) -> Decision:
    """A YES with no event, score or text, as a base for the alerts that no scorer produced."""
    blank = blank_decision(Weighed(Story(story_id), Vector(b"", b""), seq, "", kind), None)
    return blank | {"id": alert_id, "decision": "YES"}


def may_alert(decision: Decision) -> bool:
    """Backfill, a plain NO and kinds that this release does not know alert nobody."""
    if decision["kind"] in ("live", "update", "successor"):
        return decision["decision"] == "YES"
    return decision["kind"] in ("correction", "retraction")


def _is_for(endpoint: Endpoint, decision: Decision) -> bool:
    kind = decision["kind"]
    if kind == "retraction":
        return True
    if not endpoint.follows(decision) or (decision.get("backlog") and kind != "correction"):
        return False
    if endpoint.send == "all" or kind == "correction":
        return kind != "successor"
    return "new" in decision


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
