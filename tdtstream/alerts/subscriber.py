"""A subscriber is an endpoint whose settings come from subscriptions: one person's mail, or one of the team's channels.

All subscriptions to the same place share its outbox, so it gets each story once. A subscriber is built anew for each
turn of its dispatcher, so unsubscribing, muting and removing a person also stop the alerts that already wait.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import ClassVar

from tdtstream.alerts.endpoints import BriefingTimes, Endpoint, Send
from tdtstream.alerts.routing import add_to_outbox, may_alert
from tdtstream.alerts.test_alert import is_test
from tdtstream.core.decision import Decision
from tdtstream.database import subscriber_outboxes
from tdtstream.database.base import Database
from tdtstream.database.deliveries import Delivery
from tdtstream.database.outbox import Outbox
from tdtstream.database.subscriptions import Hours, Subscription, Subscriptions, topic_of

_TAKES_BACK = ("correction", "retraction")


class Subscriber(Endpoint, frozen=True, kw_only=True, tag="subscriber"):
    url: str = ""
    send: Send = "new"
    by_topic: dict[str, list[Subscription]]
    now: float
    hours: Hours = Hours()
    """For a person's mail, their hours. A channel has no quiet hours."""
    exists: bool = True
    """False if the person has been removed."""

    gets_each_story_once: ClassVar[bool] = True

    def _check_url(self) -> None:
        """The channel's URL has been checked, and mail has none."""

    @property
    def label(self) -> str:
        return label_of(self.name)

    @property
    def resend_hint(self) -> str:
        return "see the desk's Channels page"

    def covering(self, decision: Decision, held: bool = False) -> list[Subscription]:
        """The subscriptions that cover a decision. A mute applies to a briefing only once it is `held` and due."""
        return [
            each
            for topic in _topics(decision)
            for each in self.by_topic.get(topic, ())
            if each.muted_until <= self.now or (each.send == "briefing" and not held)
        ]

    def wants_only_major(self, decision: Decision) -> bool:
        sends = {each.send for each in self.covering(decision)}
        return sends == {"major"} or ("major" in sends and _is_major(decision))

    def wants(self, delivery: Delivery) -> bool:
        """Whoever was sent a story is due its correction, for as long as they have any subscription."""
        decision = delivery.decision
        if is_test(decision):
            return self.exists
        if decision["kind"] in _TAKES_BACK:
            return bool(self.by_topic)
        sends = {each.send for each in self.covering(decision, delivery.held)}
        if sends == {"major"} and not delivery.only_major:  # it was queued for a subscription that has ended
            return _is_major(decision) or decision["kind"] != "live"
        return bool(sends)

    def briefing_for(self, delivery: Delivery) -> BriefingTimes | None:
        """The soonest briefing that covers the delivery, unless another subscription wants it at once."""
        decision = delivery.decision
        covering = self.covering(decision, delivery.held)
        sends = {each.send for each in covering}
        is_urgent = _is_major(decision) or decision["kind"] == "correction"
        if "new" in sends or ("major" in sends and is_urgent):
            return None
        briefings = (briefing_times(each.hours) for each in covering if each.send == "briefing")
        return min(briefings, key=lambda times: times.after(self.now), default=None)

    def quiet_until(self, delivery: Delivery) -> float:
        """A briefing comes at its hour even if that is a quiet one, and a test comes at once."""
        start, end = self.hours.quiet_from, self.hours.quiet_until
        if not (start and end) or is_test(delivery.decision) or self.briefing_for(delivery):
            return 0
        next_start, next_end = (
            BriefingTimes(at, self.hours.time_zone).after(self.now) for at in (start, end)
        )
        return next_end if next_end < next_start else 0


def label_of(outbox: str) -> str:
    """How a log, a loss or a problem names a subscriber. It gives away nobody's address."""
    return f"channel {outbox[1:]}" if outbox.startswith("#") else "mail to subscribers"


def briefing_times(hours: Hours) -> BriefingTimes:
    return BriefingTimes(hours.briefing_at, hours.time_zone or "UTC")


def grouped_by_topic(subscriptions: Iterable[Subscription]) -> dict[str, list[Subscription]]:
    groups = defaultdict(list)
    for each in subscriptions:
        groups[each.topic].append(each)
    return dict(groups)


def enqueue_for_subscribers(database: Database, decisions: Iterable[Decision], now: float) -> None:
    """Queue each match for its subscribers, and each correction or retraction for those who had the story.

    It reads no subscription but those to the matches' events and tags. Safe to repeat.
    """
    alerts = list(filter(may_alert, decisions))
    matches = [
        each
        for each in alerts
        if each["kind"] not in _TAKES_BACK and "new" in each and not each.get("backlog")
    ]
    if matches:
        _enqueue_matches(database, matches, now)
    takebacks = [each for each in alerts if each["kind"] in _TAKES_BACK]
    holders = subscriber_outboxes.holders(database, {each["story_id"] for each in takebacks})
    owed = defaultdict[str, list[Decision]](list)
    for decision in takebacks:
        for name in holders[decision["story_id"]]:
            owed[name].append(decision)
    for name, own in owed.items():
        add_to_outbox(Outbox(database, name), Subscriber(name=name, by_topic={}, now=now), own, now)


def _enqueue_matches(database: Database, matches: list[Decision], now: float) -> None:
    by_topic = defaultdict[str, list[Decision]](list)
    for match in matches:
        for topic in _topics(match):
            by_topic[topic].append(match)
    by_outbox = defaultdict[str, list[Subscription]](list)
    for each in Subscriptions(database).to_topics(by_topic):
        by_outbox[each.outbox].append(each)
    for name, own in by_outbox.items():
        subscriber = Subscriber(name=name, by_topic=grouped_by_topic(own), now=now)
        offered = {match["id"]: match for topic in subscriber.by_topic for match in by_topic[topic]}
        if wanted := [match for match in offered.values() if subscriber.covering(match)]:
            add_to_outbox(Outbox(database, name), subscriber, wanted, now)


def _topics(decision: Decision) -> list[str]:
    if not (event_id := decision["event_id"]):
        return []
    return [topic_of(event_id), *(topic_of(tag=tag) for tag in decision["tags"]), topic_of()]


def _is_major(decision: Decision) -> bool:
    """An earlier release marked nothing as major."""
    return decision.get("major", decision.get("new", False))
