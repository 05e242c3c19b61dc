"""Set and check passwords, and slow down repeated wrong ones."""

import math
import threading
import time
from collections.abc import Callable

from pwdlib import PasswordHash
from sqlalchemy import Column, Double, Integer, Table, select

from tdtstream.core.errors import BadInput, NotFound, TooManyAttempts
from tdtstream.core.normalising import normalised
from tdtstream.core.person import Person
from tdtstream.database.base import Database
from tdtstream.database.columns import Hashed, metadata
from tdtstream.database.credentials import Credentials
from tdtstream.database.people import LOCK, People

SHORTEST, LONGEST = 10, 200
FREE_ATTEMPTS = 5
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 5, 15 * 60
_REMEMBERED_SECONDS = 86_400

# The attempts for each address since its last right password, whether or not the address has an account.
attempts = Table(
    "password_attempts",
    metadata,
    Column("address", Hashed, primary_key=True),
    Column("count", Integer, nullable=False),
    Column("last", Double, nullable=False, index=True),  # in Unix seconds
)

_HASHER = PasswordHash.recommended()
_hashing = threading.Semaphore(2)
"""Each hash takes 64 MiB, so only a few are computed at once."""


class Passwords:
    """Safe for threads. All desks of a system share the count of wrong passwords."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database, self._clock = database, clock
        self._people, self._credentials = People(database), Credentials(database, clock)

    def check(self, address: str, password: str) -> Person | None:
        """Return the person with this address and password, or None.

        After too many wrong passwords it raises TooManyAttempts, and does not check the password.
        """
        address = address.strip().lower()
        self._count_attempt(address)
        person = self._people.find(address)
        stored = person and self._people.password_hash(person)
        with _hashing:
            if not stored:
                _HASHER.hash(_encoded(password))  # so that the time taken does not tell who has an account
                return None
            if not _HASHER.verify(_encoded(password), stored):
                return None
        self._forget_attempts(address)
        return person

    def set(self, person: Person, hashed: str) -> None:
        """Store the result of `hash_of`. It ends the person's sessions and invitations."""
        with self._database.writing(LOCK):
            self._people.update(person, password=hashed)
            self._credentials.revoke_all("session", person)
            self._credentials.revoke_all("invitation", person)
            self._forget_attempts(person.address)

    def invitee(self, invitation: str) -> Person:
        """Return the person who was invited. Raises NotFound."""
        if (person := self._credentials.holder("invitation", invitation)) is None:
            raise NotFound(
                "this invitation has been used, replaced or has expired: ask an admin for a new one"
            )
        return person

    def accept(self, invitation: str, hashed: str) -> Person:
        """Use up an invitation to `set` a password. Raises NotFound."""
        with self._database.writing(LOCK):
            person = self.invitee(invitation)
            self.set(person, hashed)
        return person

    def _count_attempt(self, address: str) -> None:
        """An attempt is counted before it is checked, so that many at once cannot all pass."""
        now = self._clock()
        with self._database.writing("password attempts") as sql:
            sql.execute(attempts.delete().where(attempts.c.last < now - _REMEMBERED_SECONDS))
            query = select(attempts.c["count"], attempts.c.last).where(attempts.c.address == address)
            count, last = sql.execute(query).first() or (0, now)
            wait = last + _wait_after(count) - now if count >= FREE_ATTEMPTS else 0
            if wait <= 0:
                values = {"count": count + 1, "last": now}
                insert = self._database.insert(attempts).values(address=address, **values)
                sql.execute(insert.on_conflict_do_update(index_elements=["address"], set_=values))
        if wait > 0:
            raise TooManyAttempts(math.ceil(wait))

    def _forget_attempts(self, address: str) -> None:
        with self._database.writing() as sql:
            sql.execute(attempts.delete().where(attempts.c.address == address))


def hash_of(password: str) -> str:
    """Raises BadInput if the password is too short or too long."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise BadInput(f"a password has from {SHORTEST} to {LONGEST} characters")
    with _hashing:
        return _HASHER.hash(_encoded(password))


def _encoded(password: str) -> bytes:
    """Normalise and encode a password, since keyboards differ in how they compose accented letters."""
    return normalised("NFKC", password).encode(errors="replace")


def _wait_after(count: int) -> int:
    return min(_FIRST_WAIT_SECONDS << (count - FREE_ATTEMPTS), _LONGEST_WAIT_SECONDS)
