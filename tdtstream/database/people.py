"""Accounts: who has one, their role, and what they have chosen."""

import secrets
import time
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Column, Double, Table, Text, select

from tdtstream.core.errors import Conflict, NotFound
from tdtstream.core.person import Person, Role, address_from, name_from
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, Hashed, metadata

# A removed account keeps its row, with no role. So the desk still requires sign-in, and restoring a
# backup does not bring the account back.
people = Table(
    "people",
    metadata,
    Column("address", AnyText, primary_key=True),
    Column("id", Text, nullable=False, index=True),
    Column("role", Text),
    Column("name", AnyText, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("password", Text),  # its Argon2 hash
    Column("issuer", AnyText),  # with `subject`, who they are to an OpenID Connect provider
    Column("subject", AnyText),
    Column("signed_in", Double),  # the last time, in Unix seconds
)

visits = Table(
    "visits",
    metadata,
    Column("person", Text, primary_key=True),
    Column("page", Hashed, primary_key=True),
    Column("since", BigInteger, nullable=False),
    Column("shown", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
)

PERSONS = select(*(people.c[name] for name in Person.__struct_fields__)).where(people.c.role.is_not(None))
"""Selects the arguments of `Person` for each account."""
LOCK = "people"

_CLEARED = {"name": "", "time_zone": ""} | dict.fromkeys(("password", "issuer", "subject", "signed_in"))


class Account(NamedTuple):
    person: Person
    signed_in: float | None


class People:
    """Safe for threads. Nothing is cached, so a change that any process makes holds at once."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, person_id: str) -> Person | None:
        """The person as they are now, or None if they have been removed."""
        rows = self._database.rows(PERSONS.where(people.c.id == person_id))
        return Person(*rows[0]) if rows else None

    def find(self, address: str) -> Person | None:
        rows = self._database.rows(PERSONS.where(people.c.address == address.strip().lower()))
        return Person(*rows[0]) if rows else None

    def require(self, address: str) -> Person:
        """As `find`, but raises NotFound."""
        if (person := self.find(address)) is None:
            raise NotFound(f"nobody has an account with the address {address!r}")
        return person

    def accounts(self) -> list[Account]:
        """Everyone, in order of address."""
        rows = self._database.rows(PERSONS.add_columns(people.c.signed_in))
        return sorted(
            (Account(Person(*row[:-1]), row[-1]) for row in rows), key=lambda one: one.person.address
        )

    def ever_any(self) -> bool:
        """Whether an account has ever been made."""
        return self._database.value(select(people.c.id).limit(1)) is not None

    def add(self, address: str, role: Role, name: str = "") -> Person:
        """Raises BadInput, or Conflict if the address has an account."""
        person = Person(secrets.token_hex(8), address_from(address), role, name_from(name))
        values = _CLEARED | {"id": person.id, "role": role, "name": person.name}
        with self._database.writing(LOCK) as sql:
            if self.find(person.address):
                raise Conflict(f"{person.address} already has an account")
            insert = self._database.insert(people).values(address=person.address, **values)
            sql.execute(insert.on_conflict_do_update(index_elements=["address"], set_=values))
        return person

    def set_role(self, person: Person, role: Role, by: Person | None = None) -> None:
        """Raises Conflict if the change is made `by` someone with an account, and would leave no admin."""
        with self._database.writing(LOCK):
            if role != "admin":
                self._require_another_admin(person, by)
            self.update(person, role=role)

    def remove(self, person: Person, by: Person | None = None) -> None:
        """Raises Conflict as `set_role` does."""
        with self._database.writing(LOCK) as sql:
            self._require_another_admin(person, by)
            self.update(person, role=None, **_CLEARED)
            sql.execute(visits.delete().where(visits.c.person == person.id))

    def _require_another_admin(self, leaving: Person, by: Person | None) -> None:
        """Raise Conflict if no other admin would remain. An admin who has never signed in does not count."""
        if by is None or not by.id:
            return  # whoever has the command line or the desk's token cannot be locked out
        for person, signed_in in self.accounts():
            if person.role == "admin" and person.id != leaving.id and (signed_in or person.id == by.id):
                return
        raise Conflict("that would leave no admin. Make someone else an admin first, and let them sign in")

    def update(self, person: Person, **values: Any) -> None:
        """Set some columns of the person's row, unless they have been removed."""
        with self._database.writing() as sql:
            sql.execute(people.update().where(people.c.id == person.id, people.c.role.is_not(None)), values)

    def password_hash(self, person: Person) -> str | None:
        found: str | None = self._database.value(select(people.c.password).where(people.c.id == person.id))
        return found

    def link(self, person: Person, issuer: str, subject: str) -> bool:
        """Tie the account to a provider's user. Return False if it is tied to another user of that provider."""
        with self._database.writing(LOCK):
            tied = select(people.c.subject).where(people.c.id == person.id, people.c.issuer == issuer)
            if self._database.value(tied) not in (None, subject):
                return False
            self.update(person, issuer=issuer, subject=subject)
        return True

    def note_sign_in(self, person: Person) -> None:
        self.update(person, signed_in=time.time())

    def visit(self, person: Person, page: str) -> tuple[int, int, int] | None:
        """What `keep_visit` last stored for this page."""
        query = select(visits.c.since, visits.c.shown, visits.c.time)
        rows = self._database.rows(query.where(visits.c.person == person.id, visits.c.page == page))
        return tuple(rows[0]) if rows else None

    def keep_visit(self, person: Person, page: str, since: int, shown: int, time: int) -> None:
        values = {"since": since, "shown": shown, "time": time}
        insert = self._database.insert(visits).values(person=person.id, page=page, **values)
        with self._database.writing() as sql:
            sql.execute(insert.on_conflict_do_update(index_elements=["person", "page"], set_=values))
