"""The lists of addresses to which editors send briefings."""

import re
import secrets
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Boolean, Column, Table, select

from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.person import address_from, name_from
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, metadata

MOST_RECIPIENTS = 5_000
_LOCK = "mailing lists"

lists = Table(
    "mailing_lists",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("removed", Boolean, nullable=False),
)

# An address that is taken off a list keeps its row, so that its links work and it stays unsubscribed.
recipients = Table(
    "list_recipients",
    metadata,
    Column("list", AnyText, primary_key=True),
    Column("address", AnyText, primary_key=True),
    Column("token", AnyText, nullable=False, index=True),  # the secret in its link to unsubscribe
    Column("listed", Boolean, nullable=False),
    Column("unsubscribed", Boolean, nullable=False),
)


class MailingList(msgspec.Struct, frozen=True):
    id: str
    name: str
    addresses: list[str]
    """The addresses that get the list's briefings."""
    unsubscribed: list[str]
    """Addresses that get nothing from this list, even if added again. Only their owners can resubscribe."""


class Recipient(NamedTuple):
    list: str
    address: str
    token: str
    listed: bool
    unsubscribed: bool


def addresses_in(typed: str) -> list[str]:
    """Pick the addresses from a pasted text, such as a mail's To line or a spreadsheet's rows. Raises BadInput."""
    found = []
    for line in filter(str.strip, typed.replace("\ufeff", "").replace("\u200b", "").splitlines()):
        words = [word for word in re.split(r'[\s,;<>()"]+', line) if "@" in word]
        found += [address_from(word.strip("'").removeprefix("mailto:")) for word in words or [line]]
    return found


class MailingLists:
    """Safe for many threads and processes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[MailingList]:
        rows = self._database.rows(select(lists.c.id, lists.c.name).where(~lists.c.removed))
        return sorted((self._whole(*row) for row in rows), key=lambda each: each.name.casefold())

    def get(self, list_id: str) -> MailingList:
        name = self._database.value(select(lists.c.name).where(lists.c.id == list_id, ~lists.c.removed))
        if name is None:
            raise NotFound(f"there is no mailing list {list_id[:40]!r}")
        return self._whole(list_id, name)

    def _whole(self, list_id: str, name: str) -> MailingList:
        everyone = sorted(self._recipients(recipients.c.list == list_id))
        subscribed = [each.address for each in everyone if each.listed and not each.unsubscribed]
        return MailingList(
            list_id, name, subscribed, [each.address for each in everyone if each.unsubscribed]
        )

    def save(
        self, list_id: str | None, name: str, add: Iterable[str], remove: Iterable[str] = ()
    ) -> MailingList:
        """Name a list, and add and remove addresses. With no id, it makes a new list. Raises BadInput or Conflict."""
        name, added, removed = name_from(name), set(map(address_from, add)), set(map(address_from, remove))
        if encoded := [address for address in added if "=?" in address]:  # a mail's header would decode it
            raise BadInput(f"mail cannot be sent to {encoded[0]!r}")
        if not name:
            raise BadInput("a mailing list needs a name")
        with self._database.writing(_LOCK) as sql:
            before = self.get(list_id) if list_id else MailingList(secrets.token_hex(6), name, [], [])
            others = sql.scalars(select(lists.c.name).where(lists.c.id != before.id, ~lists.c.removed))
            if name.casefold() in map(str.casefold, others.all()):
                raise Conflict(f"there is already a mailing list called {name!r}")
            if len({*before.addresses, *added} - removed) > MOST_RECIPIENTS:
                raise BadInput(f"a mailing list holds up to {MOST_RECIPIENTS:,} addresses")
            insert = self._database.insert(lists).values(id=before.id, name=name, removed=False)
            sql.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"name": name}))
            if rows := [Recipient(before.id, each, secrets.token_urlsafe(18), True, False) for each in added]:
                upsert = self._database.insert(recipients).on_conflict_do_update(
                    index_elements=["list", "address"], set_={"listed": True}
                )
                sql.execute(upsert, [row._asdict() for row in rows])
            gone = recipients.c.list == before.id, self._database.among(recipients.c.address, removed)
            sql.execute(recipients.update().where(*gone).values(listed=False))
            return self.get(before.id)

    def remove(self, list_id: str) -> None:
        with self._database.writing(_LOCK) as sql:
            sql.execute(lists.update().where(lists.c.id == self.get(list_id).id).values(removed=True))
            sql.execute(recipients.update().where(recipients.c.list == list_id).values(listed=False))

    def subscribed(self, list_id: str, address: str) -> Recipient | None:
        """The recipient, if they are to get the list's briefings now."""
        found = self._recipients(recipients.c.list == list_id, recipients.c.address == address)
        return next((each for each in found if each.listed and not each.unsubscribed), None)

    def with_token(self, token: str) -> Recipient:
        if not (found := self._recipients(recipients.c.token == token)):
            raise NotFound("this link to unsubscribe is not known. Check that you have all of it")
        return found[0]

    def set_unsubscribed(self, token: str, unsubscribed: bool) -> None:
        with self._database.writing(_LOCK) as sql:
            sql.execute(
                recipients.update().where(recipients.c.token == token).values(unsubscribed=unsubscribed)
            )

    def _recipients(self, *conditions: Any) -> list[Recipient]:
        return [Recipient(*row) for row in self._database.rows(select(recipients).where(*conditions))]
