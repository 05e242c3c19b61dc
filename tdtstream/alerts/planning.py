"""Decide what happens to each delivery that is due: send it alone, batch it, postpone it or suppress it.

Planning is a pure function. It touches no outbox, clock or network.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.routing import seconds
from tdtstream.alerts.suppression import Known, is_suppressed
from tdtstream.core.decision import Decision
from tdtstream.stores.outbox import Change, Delivery, Note

DigestReason = Literal["burst", "backlog", "briefing"]

_RECHECK_SECONDS = 1


class Message(msgspec.Struct):
    """Deliveries that are sent together. They all have the same `reached`."""

    deliveries: list[Delivery]
    reason: DigestReason | None = None
    """Why the deliveries are batched. None for a single alert."""
    notes: dict[str, Note] = {}
    """To be written once the message is delivered."""

    @property
    def decisions(self) -> list[Decision]:
        return [delivery.decision for delivery in self.deliveries]


def plan(
    endpoint: Endpoint, due: list[Delivery], known: Known, now: float, crowded: bool
) -> tuple[list[Message], Change]:
    """Return the messages in sending order, and the change that postpones or removes the other deliveries.

    If the outbox is `crowded`, all alerts go into backlog digests, which is the quickest way to empty it.
    """
    change = Change()
    messages: list[Message] = []
    by_reached: dict[tuple[str, ...], list[Delivery]] = defaultdict(
        list
    )  # for a briefing or a backlog digest
    by_event: dict[str, list[Delivery]] = defaultdict(list)
    planned = dict(known)  # the notes as they will be once the deliveries so far have been sent
    for delivery in sorted(
        due, key=lambda each: (each.due, each.decision["seq"], bool(each.decision["copy_of"]))
    ):
        decision = delivery.decision
        embargo_end = _embargo_end(decision, known)
        age = now - max(embargo_end, seconds(decision["arrived_at"]) or delivery.since)
        if is_suppressed(endpoint, delivery, known):
            change.remove.append(delivery)
        elif decision["kind"] == "retraction":
            messages.append(Message([replace(delivery, decision=_with_sent_title(decision, known))]))
        elif embargo_end > now:
            change.postpone.append(replace(delivery, since=embargo_end, due=embargo_end, held=False))
        elif endpoint.briefing and not delivery.held:
            at = endpoint.briefing.after(now)
            change.postpone.append(replace(delivery, since=at, due=at, held=True))
        elif is_suppressed(endpoint, delivery, planned):
            # It duplicates an alert of this plan. Keep it, in case that alert is retracted before it is delivered.
            change.postpone.append(replace(delivery, due=now + _RECHECK_SECONDS))
        else:
            planned |= notes.after_delivery(decision)
            delivery = _with_latest_outlets(delivery, known)
            if endpoint.briefing or delivery.reached or crowded or age > endpoint.backlog_seconds:
                by_reached[delivery.reached].append(delivery)
            else:
                by_event[notes.burst(decision)].append(delivery)

    for batch in by_reached.values():
        messages += (
            [Message(batch, "briefing")] if endpoint.briefing else _digests(endpoint, batch, "backlog")
        )
    fresh = []
    for key, deliveries in by_event.items():
        ready, held = _rate_limit(endpoint, deliveries, key, known.get(key, Note(0, "0")), now)
        fresh += ready
        change.postpone += held
    messages += sorted(fresh, key=lambda message: (message.deliveries[0].due, message.deliveries[0].key))
    # Retries for one failing recipient go last, so that they do not delay the other recipients' alerts.
    return sorted(messages, key=lambda message: bool(message.deliveries[0].reached)), change


def _with_latest_outlets(delivery: Delivery, known: Known) -> Delivery:
    """More outlets may have reported the development while its alert waited."""
    if "development" not in delivery.decision or not (latest := known.get(notes.outlets(delivery.decision))):
        return delivery
    return replace(delivery, decision={**delivery.decision, "outlets": int(latest.text)})


def _embargo_end(decision: Decision, known: Known) -> float:
    """The end of the decision's own embargo, or of a longer one on a later version of the story."""
    later = known.get(notes.embargo(decision), notes.MISSING)
    return max(seconds(decision["embargoed"]), seconds(later.text) if later.version >= decision["seq"] else 0)


def _with_sent_title(retraction: Decision, known: Known) -> Decision:
    """A retraction quotes only a title that the endpoint was sent, so it cannot leak an embargoed one."""
    return {**retraction, "title": known.get(notes.attempted(retraction), notes.MISSING).text, "url": None}


def _rate_limit(
    endpoint: Endpoint, deliveries: list[Delivery], key: str, window: Note, now: float
) -> tuple[list[Message], list[Delivery]]:
    """Let one event send `burst` alerts in a window, and hold the others for a digest at the window's end.

    A digest's alerts count towards the next window, so a lasting flood gives one message a window.
    """
    start, count = window.version, int(window.text)
    if now >= start / 1000 + endpoint.burst_seconds:
        start, count = int(now * 1000), 0
    messages, held = [], []
    for message in _digests(endpoint, [each for each in deliveries if each.held], "burst"):
        count += len(message.deliveries)
        messages.append(replace(message, notes={key: Note(start, str(count))}))
    for delivery in (each for each in deliveries if not each.held):
        if count < endpoint.burst:
            count += 1
            messages.append(Message([delivery], notes={key: Note(start, str(count))}))
        else:
            held.append(replace(delivery, held=True, due=start / 1000 + endpoint.burst_seconds))
    return messages, held


def _digests(endpoint: Endpoint, deliveries: list[Delivery], reason: DigestReason) -> Iterator[Message]:
    for start in range(0, len(deliveries), endpoint.digest_size):
        batch = deliveries[start : start + endpoint.digest_size]
        yield Message(batch, reason if len(batch) > 1 else None)
