"""What to do with the deliveries that are due: send alone, gather into a digest or a briefing, hold, or drop.

Planning is pure. It reads notes and says which to write, but touches no outbox, clock or network.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.routing import seconds
from tdtstream.alerts.suppression import is_needless, receipts
from tdtstream.core.decision import Decision
from tdtstream.stores.outbox import Change, Delivery, Note

DigestReason = Literal["burst", "backlog", "briefing"]

_RECONSIDER_SECONDS = 1


class Message(msgspec.Struct):
    """The deliveries of one request, why there are several, and what to note once it succeeds."""

    deliveries: list[Delivery]
    reason: DigestReason | None = None
    notes: dict[str, Note] = {}

    @property
    def decisions(self) -> list[Decision]:
        return [delivery.decision for delivery in self.deliveries]


def plan(
    endpoint: Endpoint, due: list[Delivery], known: Mapping[str, Note], now: float, crowded: bool
) -> tuple[list[Message], Change]:
    """The parcels in the order to send them, retractions first, and the change that settles all the rest.

    A crowded outbox is emptied the quickest way: whatever is due counts as a backlog.
    """
    rest = Change()
    parcels: list[Message] = []
    backlog: list[Delivery] = []
    briefing: list[Delivery] = []
    by_event: dict[str, list[Delivery]] = defaultdict(list)
    planned = dict(known)  # the notes as they will be once the deliveries so far have gone
    for delivery in sorted(
        due, key=lambda each: (each.due, each.decision["seq"], bool(each.decision["copy_of"]))
    ):
        decision = delivery.decision
        free = _free_at(decision, known)
        age = now - max(free, seconds(decision["arrived_at"]) or delivery.since)
        if is_needless(endpoint, decision, known):
            rest.remove.append(delivery)
        elif decision["kind"] == "retraction":
            parcels.append(Message([replace(delivery, decision=_as_offered(decision, known))]))
        elif free > now:
            rest.postpone.append(replace(delivery, since=free, due=free, held=False))
        elif endpoint.briefing and not delivery.held:
            at = endpoint.briefing.after(now)
            rest.postpone.append(replace(delivery, since=at, due=at, held=True))
        elif is_needless(endpoint, decision, planned):
            # It repeats one of those, but must stay in case that one is withdrawn before it is delivered.
            rest.postpone.append(replace(delivery, due=now + _RECONSIDER_SECONDS))
        else:
            planned |= receipts(decision)
            delivery = _with_outlets(delivery, known)
            if endpoint.briefing:
                briefing.append(delivery)
            elif crowded or age > endpoint.backlog_seconds:
                backlog.append(delivery)
            else:
                by_event[notes.burst(decision)].append(delivery)

    fresh = []
    for key, deliveries in by_event.items():
        ready, held = _ration(endpoint, deliveries, key, known.get(key, Note(0, "0")), now)
        fresh += ready
        rest.postpone += held
    fresh.sort(key=lambda parcel: (parcel.deliveries[0].due, parcel.deliveries[0].key))
    parcels += [Message(briefing, "briefing")] if briefing else []
    return [*parcels, *_digests(endpoint, backlog, "backlog"), *fresh], rest


def _with_outlets(delivery: Delivery, known: Mapping[str, Note]) -> Delivery:
    """More outlets may have taken up the development while its alert waited."""
    if "development" not in delivery.decision or not (latest := known.get(notes.outlets(delivery.decision))):
        return delivery
    return replace(delivery, decision={**delivery.decision, "outlets": int(latest.text)})


def _free_at(decision: Decision, known: Mapping[str, Note]) -> float:
    """When the embargo ends: the decision's own, or a longer one on a later version of the story."""
    later = known.get(notes.embargo(decision), Note(-1))
    return max(seconds(decision["embargoed"]), seconds(later.text) if later.version >= decision["seq"] else 0)


def _as_offered(retraction: Decision, known: Mapping[str, Note]) -> Decision:
    """A retraction names the headline that the endpoint saw, and so cannot leak one that it never did."""
    offered = known.get(notes.offered(retraction))
    return {**retraction, "title": offered.text if offered else "", "url": None}


def _ration(
    endpoint: Endpoint, deliveries: list[Delivery], key: str, window: Note, now: float
) -> tuple[list[Message], list[Delivery]]:
    """Let one event send `burst` alerts in a window, and hold the others for a digest at its end.

    A digest counts towards the next window, so a flood that goes on gives one message a window.
    """
    start, count = window.version, int(window.text)
    if now >= start / 1000 + endpoint.burst_seconds:
        start, count = int(now * 1000), 0
    parcels, held = [], []
    for parcel in _digests(endpoint, [each for each in deliveries if each.held], "burst"):
        count += len(parcel.deliveries)
        parcels.append(replace(parcel, notes={key: Note(start, str(count))}))
    for delivery in (each for each in deliveries if not each.held):
        if count < endpoint.burst:
            count += 1
            parcels.append(Message([delivery], notes={key: Note(start, str(count))}))
        else:
            held.append(replace(delivery, held=True, due=start / 1000 + endpoint.burst_seconds))
    return parcels, held


def _digests(endpoint: Endpoint, deliveries: list[Delivery], reason: DigestReason) -> Iterator[Message]:
    for start in range(0, len(deliveries), endpoint.digest_size):
        some = deliveries[start : start + endpoint.digest_size]
        yield Message(some, reason if len(some) > 1 else None)
