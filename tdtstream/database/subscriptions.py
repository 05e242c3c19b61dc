"""People's subscriptions, the hours at which they want alerts, and the links with which they unsubscribe."""

import secrets
from collections.abc import Collection, Iterable
from typing import Annotated, Literal

import msgspec
import xxhash
from sqlalchemy import Column, ColumnElement, Double, Table, Text, func, select

from tdtstream.core.errors import BadInput
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Hashed, metadata
from tdtstream.database.people import people

MAIL = "mail"
"""The channel that stands for a person's own address."""
MOST_SUBSCRIPTIONS = 1_000
"""For each person."""
LINK_SECONDS = 365 * 86_400

Send = Literal["major", "new", "briefing"]
TimeOfDay = Annotated[str, msgspec.Meta(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$(?!\n)")]

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("person", Text, nullable=False, index=True),
    Column("topic", Hashed, nullable=False, index=True),  # see `topic_of`
    Column("event", AnyText, nullable=False),
    Column("tag", AnyText, nullable=False),
    Column("send", Text, nullable=False),
    Column("channel", Text, nullable=False, index=True),
    Column("muted_until", Double, nullable=False),
)

alert_hours = Table(
    "alert_hours",
    metadata,
    Column("person", Text, primary_key=True),
    Column("briefing_at", Text, nullable=False),
    Column("quiet_from", Text),
    Column("quiet_until", Text),
    Column("time_zone", Text, nullable=False),  # for someone whose account has none
)

unsubscribe_links = Table(
    "unsubscribe_links",
    metadata,
    Column("person", Text, primary_key=True),
    Column("key", Hashed, primary_key=True),  # of `subscriptions`
    Column("subscriptions", Text, nullable=False),  # their ids, with spaces between them
    Column("secret", Text, nullable=False, index=True),
    Column("mailed", Double, nullable=False),  # the last time, in Unix seconds
)

_row = subscriptions.c


class Hours(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """When a person gets their briefing, and when they get no other mail. Times are HH:MM in `time_zone`."""

    briefing_at: TimeOfDay = "07:00"
    quiet_from: TimeOfDay | None = None
    quiet_until: TimeOfDay | None = None
    time_zone: str = ""

    def __post_init__(self) -> None:
        if (self.quiet_from or self.quiet_until) and self.quiet_from in (None, self.quiet_until):
            raise ValueError("quiet hours need a start, and an end that differs from it")
        if self.quiet_from and not self.quiet_until:
            raise ValueError("quiet hours need an end")


class Subscription(msgspec.Struct, frozen=True):
    """One person's subscription to an event, to the events with a tag or, with neither, to all events."""

    person: str
    event: str
    tag: str
    send: Send
    channel: str = MAIL
    muted_until: float = 0
    hours: Hours = Hours()
    """The briefing hour and quiet hours of the subscription's owner."""

    @property
    def id(self) -> str:
        """A hash of the person, topic, `send` and channel, so that subscribing twice changes nothing."""
        return xxhash.xxh3_128_hexdigest(ascii((self.person, self.topic, self.send, self.channel)).encode())[
            :24
        ]

    @property
    def topic(self) -> str:
        return topic_of(self.event, self.tag)

    @property
    def outbox(self) -> str:
        return outbox_of(self.person, self.channel)


def topic_of(event: str = "", tag: str = "") -> str:
    return f"event {event}" if event else f"tag {tag}" if tag else "all"


def outbox_of(person: str, channel: str) -> str:
    """Each person's mail has an outbox, and so has each channel. No endpoint's name begins with @ or #."""
    return f"@{person}" if channel == MAIL else f"#{channel}"


_HOURS = [
    func.coalesce(alert_hours.c.briefing_at, Hours().briefing_at),
    alert_hours.c.quiet_from,
    alert_hours.c.quiet_until,
    func.coalesce(func.nullif(people.c.time_zone, ""), alert_hours.c.time_zone, "UTC"),
]
_PEOPLE = people.outerjoin(alert_hours, alert_hours.c.person == people.c.id)
_HAS_ACCOUNT = people.c.role.is_not(None)
_CURRENT = (
    select(_row.person, _row.event, _row.tag, _row.send, _row.channel, _row.muted_until, *_HOURS)
    .select_from(_PEOPLE.join(subscriptions, _row.person == people.c.id))
    .where(_HAS_ACCOUNT)
)


class Subscriptions:
    """Safe for threads. Nothing is cached, and no query gives the subscriptions of someone who has been removed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of_person(self, person: str) -> list[Subscription]:
        return self._read(_row.person == person)

    def to_topics(self, topics: Iterable[str]) -> list[Subscription]:
        return self._read(self._database.among(_row.topic, topics))

    def of_outbox(self, outbox: str) -> list[Subscription]:
        if outbox.startswith("#"):
            return self._read(_row.channel == outbox[1:])
        return [each for each in self.of_person(outbox[1:]) if each.channel == MAIL]

    def _read(self, condition: ColumnElement[bool]) -> list[Subscription]:
        return [
            Subscription(person, event, tag, send, channel, muted_until, Hours(*hours))
            for person, event, tag, send, channel, muted_until, *hours in self._database.rows(
                _CURRENT.where(condition)
            )
        ]

    def exist(self) -> bool:
        return bool(self._database.rows(_CURRENT.limit(1)))

    def counts(self) -> dict[str, int]:
        """How many subscriptions each channel has."""
        query = _CURRENT.with_only_columns(_row.channel, func.count()).group_by(_row.channel)
        return {row[0]: row[1] for row in self._database.rows(query)}

    def add(self, added: Subscription) -> None:
        """Raises BadInput if the person has too many."""
        values = {name: getattr(added, name) for name in _row.keys()}  # noqa: SIM118 - not a dict
        others = select(func.count()).where(_row.person == added.person, _row.id != added.id)
        with self._database.writing(f"subscriptions {added.person}") as sql:
            if self._database.value(others) >= MOST_SUBSCRIPTIONS:
                raise BadInput(
                    f"a person can have {MOST_SUBSCRIPTIONS:,} subscriptions: use a tag for many events"
                )
            sql.execute(self._database.insert(subscriptions).on_conflict_do_nothing(), values)

    def mute(self, muted: Iterable[Subscription], until: float) -> None:
        with self._database.writing() as sql:
            sql.execute(subscriptions.update().where(self._among(muted)).values(muted_until=until))

    def remove(self, removed: Iterable[Subscription]) -> None:
        with self._database.writing() as sql:
            sql.execute(subscriptions.delete().where(self._among(removed)))

    def _among(self, chosen: Iterable[Subscription]) -> ColumnElement[bool]:
        return self._database.among(_row.id, [each.id for each in chosen])

    def hours(self, person: str) -> Hours:
        rows = self._database.rows(select(*_HOURS).select_from(_PEOPLE).where(people.c.id == person))
        return Hours(*rows[0]) if rows else Hours(time_zone="UTC")

    def set_hours(self, person: str, hours: Hours) -> None:
        values = msgspec.structs.asdict(hours)
        insert = self._database.insert(alert_hours).values(person=person, **values)
        with self._database.writing() as sql:
            sql.execute(insert.on_conflict_do_update(index_elements=["person"], set_=values))

    def set_first_hours(self, person: str, hours: Hours) -> None:
        """Does nothing if the person has hours already."""
        insert = self._database.insert(alert_hours).values(person=person, **msgspec.structs.asdict(hours))
        with self._database.writing() as sql:
            sql.execute(insert.on_conflict_do_nothing())

    def link_secret(self, person: str, ended: Collection[Subscription], now: float) -> str:
        """The secret of a link that ends these subscriptions or, given none, all of the person's mail."""
        ids = " ".join(sorted(each.id for each in ended))
        row = {"person": person, "key": ids, "subscriptions": ids, "secret": secrets.token_urlsafe(24)}
        insert = self._database.insert(unsubscribe_links).values(mailed=now, **row)
        upsert = insert.on_conflict_do_update(index_elements=["person", "key"], set_={"mailed": now})
        with self._database.writing() as sql:
            return str(sql.scalar(upsert.returning(unsubscribe_links.c.secret)))

    def link(self, secret: str) -> tuple[str, list[Subscription]] | None:
        """Return the id of the link's owner and the subscriptions that it would end, or None if unknown."""
        links = unsubscribe_links.c
        if not (secret.isascii() and secret.isprintable()):
            return None
        for person, ids in self._database.rows(
            select(links.person, links.subscriptions).where(links.secret == secret)
        ):
            return person, [
                each for each in self.of_outbox(outbox_of(person, MAIL)) if not ids or each.id in ids
            ]
        return None

    def expire(self, now: float) -> None:
        """Delete old links, and the rows of people who have been removed."""
        current = select(people.c.id).where(_HAS_ACCOUNT)
        with self._database.writing() as sql:
            sql.execute(unsubscribe_links.delete().where(unsubscribe_links.c.mailed < now - LINK_SECONDS))
            for table in (subscriptions, alert_hours, unsubscribe_links):
                sql.execute(table.delete().where(table.c.person.not_in(current)))
