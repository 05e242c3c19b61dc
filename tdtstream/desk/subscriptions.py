"""What a person can do with their own alerts, and what an admin can see of the channels."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from tdtstream.alerts.dispatcher import resend
from tdtstream.alerts.health import Health
from tdtstream.alerts.routing import delivery_of
from tdtstream.alerts.test_alert import queued_test
from tdtstream.core.days import zone_from
from tdtstream.core.errors import BadInput, Conflict, NotFound, Unavailable
from tdtstream.core.person import Person
from tdtstream.database import subscriber_outboxes
from tdtstream.database.outbox import Outbox, Outcome
from tdtstream.database.subscriptions import MAIL, Hours, Send, Subscription, Subscriptions, outbox_of
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection

LONGEST_MUTE_SECONDS = 366 * 86_400

_TEST_SECONDS = 10
"""How long to wait for a test's outcome."""


class SentAlert(msgspec.Struct, frozen=True):
    """An alert that was sent, that is `retrying` after an error, or that has `failed` and is no longer retried."""

    channel: str
    state: Literal["sent", "retrying", "failed"]
    time: datetime
    """When it was sent or given up or, while it is retried, when it first became due."""
    kind: str
    event_id: str | None
    story_id: str
    title: str
    error: str | None


class Tested(msgspec.Struct, frozen=True):
    """A test is `waiting` if nothing has tried to deliver it within ten seconds."""

    state: Literal["sent", "failed", "waiting"]
    error: str | None = None


class Subscribed(NamedTuple):
    """What a person gets by mail on one event or tag."""

    ids: dict[Send, str]
    is_muted: bool
    hours: Hours


class OwnAlerts:
    """One person's subscriptions, hours and sent alerts. Raises Conflict for someone who has no account."""

    def __init__(self, desk: Desk, person: Person) -> None:
        if not person.id:
            raise Conflict("alerts belong to a person, so sign in with an account")
        self._desk, self._person, self._database = desk, person, desk.backend.database
        self._stored = Subscriptions(self._database)

    def subscriptions(self) -> list[Subscription]:
        found = self._stored.of_person(self._person.id)
        return sorted(found, key=lambda each: (each.event, each.tag, each.channel, each.send))

    def get(self, subscription_id: str) -> Subscription:
        """Raises NotFound, also for someone else's subscription."""
        if found := [each for each in self.subscriptions() if each.id == subscription_id]:
            return found[0]
        raise NotFound("you have no such subscription")

    def subscribe(
        self, selection: Selection, send: Send, channel: str, desk_url: str, browser_zone: str = ""
    ) -> Subscription:
        """Add a subscription, and return it.

        `desk_url` is remembered only if the desk's address is not known yet. `browser_zone` is stored if the
        person has no hours yet, and applies while their account has no time zone.
        """
        selection.title(self._desk)  # raises if there is no such event or tag
        self._use_channel(channel, desk_url)
        added = Subscription(self._person.id, selection.event, selection.tag, send, channel)
        if browser_zone:
            self._stored.set_first_hours(self._person.id, Hours(time_zone=browser_zone))
        self._stored.add(added)
        self._replan([added])
        return self.get(added.id)

    def unsubscribe(self, ended: Sequence[Subscription]) -> None:
        self._stored.remove(ended)
        self._replan(ended)

    def mute(self, muted: Sequence[Subscription], seconds: float) -> None:
        """Mute subscriptions for some seconds. Zero unmutes them."""
        if not 0 <= seconds <= LONGEST_MUTE_SECONDS:
            raise BadInput("a mute lasts up to 366 days")
        self._stored.mute(muted, seconds and time.time() + seconds)

    def hours(self) -> Hours:
        return self._stored.hours(self._person.id)

    def set_hours(self, hours: Hours, browser_zone: str = "") -> None:
        """A time zone in `hours` becomes the account's. `browser_zone` applies while the account has none."""
        zone = str(zone_from(hours.time_zone or browser_zone or self.hours().time_zone))
        if hours.time_zone:
            self._desk.people.update(self._person, time_zone=zone)
        self._stored.set_hours(self._person.id, replace(hours, time_zone=zone))
        self.replan()

    def replan(self) -> None:
        """Reschedule the person's postponed alerts. Call it when their hours or time zone have changed."""
        self._replan(self.subscriptions())

    def _replan(self, changed: Sequence[Subscription]) -> None:
        for name in {each.outbox for each in changed}:
            Outbox(self._database, name).release(time.time())

    def send_test(self, channel: str, desk_url: str) -> Tested:
        """Send a test alert, and wait for its outcome. It is tried once.

        The test goes through the outbox, since only the process that delivers may have the secrets. Only an
        admin's test ends the pause of a channel that has been failing.
        """
        self._use_channel(channel, desk_url)
        outbox, now = self._outbox(channel), time.time()
        if channel == MAIL or self._person.has_role("admin"):
            Health().save(outbox)
        test = delivery_of(queued_test(self._person.label, now), now)
        outbox.add([test])
        while time.time() < now + _TEST_SECONDS:
            for outcome in outbox.outcomes(1, test.decision["story_id"]):
                return Tested("sent" if outcome.state == "sent" else "failed", outcome.error)
            time.sleep(0.2)
        return Tested("waiting")

    def sent(self, limit: int) -> list[SentAlert]:
        """The latest alerts to the person's address and to the channels of their subscriptions, latest first."""
        channels = {MAIL, *(each.channel for each in self.subscriptions())}
        outcomes = [(name, each) for name in channels for each in self._outbox(name).outcomes(limit)]
        titles = {
            each.gist.story_id: each.gist.title for _, each in outcomes if each.gist.kind != "retraction"
        }
        found = [_sent_alert(name, each, titles) for name, each in outcomes]
        return sorted(found, key=lambda each: each.time, reverse=True)[:limit]

    def resend(self, channel: str) -> int:
        """Queue the failed alerts again, and return their number. Only an admin may do so for a channel."""
        if channel != MAIL and not self._person.has_role("admin"):
            raise Conflict("only an admin can resend a channel's alerts")
        self._use_channel(channel, "")
        return resend(self._outbox(channel), time.time())

    def _outbox(self, channel: str) -> Outbox:
        return Outbox(self._database, outbox_of(self._person.id, channel))

    def _use_channel(self, channel: str, desk_url: str) -> None:
        if channel not in self._desk.channels.listing().names:
            if channel == MAIL:
                raise Conflict("no mail server is set up yet. An admin can do that on the Channels page")
            raise NotFound(f"there is no channel {channel[:64]!r}")
        if desk_url:
            self._desk.channels.note_desk_url(desk_url, replacing=False)


def subscribed(desk: Desk, person: Person | None, event: str = "", tag: str = "") -> Subscribed | None:
    """The person's mail subscriptions to an event or a tag.

    Returns None if the person cannot get mail, or while the database is down.
    """
    with suppress(Unavailable):
        if person and person.id and desk.channels.listing().mail:
            own, wanted = OwnAlerts(desk, person), (event, tag, MAIL)
            found = [each for each in own.subscriptions() if (each.event, each.tag, each.channel) == wanted]
            is_muted = any(each.muted_until > time.time() for each in found)
            return Subscribed({each.send: each.id for each in found}, is_muted, own.hours())
    return None


def name_of(desk: Desk, subscription: Subscription) -> str:
    """The name of a subscription's event or tag. The event may be removed: the subscription outlasts it."""
    with suppress(NotFound):
        return subscription.tag or Selection(subscription.event).title(desk)
    return f"{subscription.event} (removed)"


def remove_channel(desk: Desk, name: str) -> None:
    """Remove a channel, with the subscriptions to it. Their waiting alerts are then dropped."""
    database, outbox = desk.backend.database, outbox_of("", name)
    with database.writing():
        desk.channels.remove_channel(name)
        Subscriptions(database).remove(Subscriptions(database).of_outbox(outbox))
        subscriber_outboxes.delete(database, outbox)


def failing(desk: Desk) -> dict[str, str]:
    """The latest error of each address and channel whose last message failed. A channel's name follows a #."""
    database = desk.backend.database
    places = {outbox_of(person.id, MAIL): person.address for person, _ in desk.people.accounts()}
    places |= {f"#{each.name}": f"#{each.name}" for each in desk.channels.listing().channels}
    healths = subscriber_outboxes.healths(database)
    errors = {
        places[name]: msgspec.json.decode(healths[name], type=Health).error
        for name in places.keys() & healths
    }
    return {place: error for place, error in sorted(errors.items()) if error}


def _sent_alert(channel: str, outcome: Outcome, titles: dict[str, str]) -> SentAlert:
    """A retraction is shown with a title that was sent, since its own may be an embargoed one."""
    gist, moment = outcome.gist, datetime.fromtimestamp(outcome.time, UTC)
    state: Literal["sent", "retrying", "failed"] = (
        "sent" if outcome.state == "sent" else "retrying" if outcome.state == "waiting" else "failed"
    )
    title = titles.get(gist.story_id, "") if gist.kind == "retraction" else gist.title
    return SentAlert(channel, state, moment, gist.kind, gist.event_id, gist.story_id, title, outcome.error)
