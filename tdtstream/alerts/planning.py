"""Decide what happens to each delivery that is due: send it alone, batch it, postpone it or suppress it.

Planning is a pure function. It touches no outbox, clock or network.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.history import History
from tdtstream.alerts.routing import seconds
from tdtstream.alerts.standing import Standing
from tdtstream.alerts.suppression import is_outdated, is_redundant
from tdtstream.core.decision import Decision
from tdtstream.database.deliveries import Delivery
from tdtstream.database.outbox import Window

DigestReason = Literal["burst", "backlog", "briefing"]

_RECHECK_SECONDS = 1


class Message(msgspec.Struct):
    """Deliveries that are sent together. They all have the same `reached`."""

    deliveries: list[Delivery]
    reason: DigestReason | None = None
    """Why the deliveries are batched. None for a single alert."""
    window: Window | None = None
    """Its event's rate-limit window, as it will be once the message is delivered."""

    @property
    def decisions(self) -> list[Decision]:
        return [delivery.decision for delivery in self.deliveries]


class Plan(msgspec.Struct):
    messages: list[Message] = []
    """In sending order."""
    postponed: list[Delivery] = []
    suppressed: list[Delivery] = []


def plan(
    endpoint: Endpoint,
    due: list[Delivery],
    history: History,
    standings: Mapping[str, Standing],
    windows: Mapping[str, Window],
    now: float,
    crowded: bool,
) -> Plan:
    """`standings` are by decision id, and `windows` by event id.

    If the outbox is `crowded`, all alerts go into backlog digests, which is the quickest way to empty it.
    """
    result = Plan()
    batches = defaultdict[tuple[bool, tuple[str, ...]], list[Delivery]](
        list
    )  # by "is a briefing" and `reached`
    by_event = defaultdict[str, list[Delivery]](list)
    planned = history.copy()  # as it will be once the deliveries so far have been sent

    def order(delivery: Delivery) -> tuple[bool, float, int]:
        return standings[delivery.decision["id"]].original_corrected, delivery.due, delivery.decision["seq"]

    for delivery in sorted(due, key=order):
        standing = standings[delivery.decision["id"]]
        marked = replace(delivery, decision=standing.marked(delivery.decision))
        decision = delivery.decision
        age = now - max(standing.embargo_end, seconds(decision["arrived_at"]) or delivery.since)
        briefing = endpoint.briefing_for(delivery)
        if (
            not endpoint.wants(delivery)
            or is_outdated(decision, history, standing)
            or is_redundant(endpoint, marked, history)
        ):
            result.suppressed.append(delivery)
        elif (end := endpoint.quiet_until(delivery)) > now:
            result.postponed.append(replace(delivery, since=end, due=end, held=False, kept_quiet=True))
        elif decision["kind"] == "retraction":
            result.messages.append(Message([replace(delivery, decision=_with_sent_title(decision, history))]))
        elif (end := standing.embargo_end) > now:
            result.postponed.append(replace(delivery, since=end, due=end, held=False))
        elif briefing and not delivery.held:
            at = briefing.after(now)
            result.postponed.append(replace(delivery, since=at, due=at, held=True))
        elif is_redundant(endpoint, marked, planned):
            # It duplicates an alert of this plan. Keep it, in case that alert is retracted before it is delivered.
            result.postponed.append(replace(delivery, due=now + _RECHECK_SECONDS))
        else:
            planned.assume_delivered(decision)
            delivery = marked
            is_late = delivery.kept_quiet or crowded or age > endpoint.backlog_seconds
            if briefing or delivery.reached or is_late:
                batches[bool(briefing), delivery.reached].append(delivery)
            else:
                by_event[decision["event_id"] or ""].append(delivery)

    for (is_briefing, _), batch in batches.items():
        result.messages += (
            [Message(batch, "briefing")] if is_briefing else _digests(endpoint, batch, "backlog")
        )
    fresh = []
    for event_id, deliveries in by_event.items():
        ready, held = _rate_limit(endpoint, deliveries, windows.get(event_id), now)
        fresh += ready
        result.postponed += held
    result.messages += sorted(fresh, key=lambda message: order(message.deliveries[0]))
    # Retries for one failing recipient go last, so that they do not delay the other recipients' alerts.
    result.messages.sort(key=lambda message: bool(message.deliveries[0].reached))
    return result


def _with_sent_title(retraction: Decision, history: History) -> Decision:
    """A retraction quotes only a title that the endpoint was sent, so it cannot leak an embargoed one."""
    sent = history.attempted(retraction)
    return {**retraction, "title": sent.gist.title if sent else "", "url": None}


def _rate_limit(
    endpoint: Endpoint, deliveries: list[Delivery], window: Window | None, now: float
) -> tuple[list[Message], list[Delivery]]:
    """Let one event send `burst` alerts in a window, and hold the others for a digest at the window's end.

    A digest's alerts count towards the next window, so a lasting flood gives one message a window.
    """
    start, count = window if window and now < window.start + endpoint.burst_seconds else (now, 0)
    messages, held = [], []
    for message in _digests(endpoint, [each for each in deliveries if each.held], "burst"):
        count += len(message.deliveries)
        messages.append(replace(message, window=Window(start, count)))
    for delivery in (each for each in deliveries if not each.held):
        if count < endpoint.burst:
            count += 1
            messages.append(Message([delivery], window=Window(start, count)))
        else:
            held.append(replace(delivery, held=True, due=start + endpoint.burst_seconds))
    return messages, held


def _digests(endpoint: Endpoint, deliveries: list[Delivery], reason: DigestReason) -> Iterator[Message]:
    for start in range(0, len(deliveries), endpoint.digest_size):
        batch = deliveries[start : start + endpoint.digest_size]
        yield Message(batch, reason if len(batch) > 1 else None)
