"""The random secrets that stand for a person: sessions, API tokens and invitations. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from sqlalchemy import Boolean, Column, ColumnElement, Double, Table, Text, select

from tdtstream.core.errors import BadInput
from tdtstream.core.person import Person, name_from
from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, metadata
from tdtstream.database.people import LOCK, PERSONS, People, people

Kind = Literal["session", "token", "invitation"]

SESSION_SECONDS = 30 * 86_400
INVITATION_DAYS = 7
MAX_TOKENS = 100

# A revoked secret keeps its row until it expires, so that restoring a backup does not bring it back.
credentials = Table(
    "credentials",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("person", Text, nullable=False, index=True),
    Column("name", AnyText, nullable=False),
    Column("created", Double, nullable=False),  # in Unix seconds, like `expires`
    Column("expires", Double, index=True),
    Column("revoked", Boolean, nullable=False),
)


class Token(NamedTuple):
    id: str
    name: str
    created: datetime


class Credentials:
    """Safe for threads. A secret has 256 random bits, so a fast hash protects it."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database, self._clock, self._people = database, clock, People(database)

    def holder(self, kind: Kind, secret: str) -> Person | None:
        """Return the secret's owner. None if it is unknown, expired or revoked, or its owner was removed."""
        query = PERSONS.join(credentials, credentials.c.person == people.c.id)
        rows = self._database.rows(query.where(credentials.c.hash == _hash(secret), self._is_live(kind)))
        return Person(*rows[0]) if rows else None

    def new_session(self, person: Person) -> str:
        with self._database.writing(LOCK):
            self._people.note_sign_in(person)
            return self._issue("session", person, SESSION_SECONDS)

    def new_invitation(self, person: Person) -> str:
        """Issue an invitation in place of any earlier one, and unlink the account from its OpenID user."""
        with self._database.writing(LOCK):
            self.revoke_all("invitation", person)
            self._people.update(person, issuer=None, subject=None)
            return self._issue("invitation", person, INVITATION_DAYS * 86_400)

    def new_token(self, person: Person, name: str) -> str:
        """Raises BadInput."""
        if len(self.tokens(person)) >= MAX_TOKENS:
            raise BadInput(
                f"{person.address} has {MAX_TOKENS} API tokens, which is the limit: revoke one first"
            )
        return self._issue("token", person, None, name_from(name))

    def tokens(self, person: Person) -> list[Token]:
        query = select(credentials).where(credentials.c.person == person.id, self._is_live("token"))
        rows = self._database.rows(query.order_by(credentials.c.created))
        return [Token(row.hash, row.name, datetime.fromtimestamp(row.created, UTC)) for row in rows]

    def invited(self) -> set[str]:
        """The ids of the people who have an invitation that still works."""
        query = select(credentials.c.person).where(self._is_live("invitation"))
        return {row.person for row in self._database.rows(query)}

    def revoke(self, kind: Kind, secret: str) -> bool:
        """Revoke a secret, and return whether it was valid. Of concurrent calls, only one returns True."""
        return self._revoke(kind, credentials.c.hash == _hash(secret))

    def revoke_token(self, person: Person, token_id: str) -> None:
        if any(token.id == token_id for token in self.tokens(person)):
            self._revoke("token", credentials.c.hash == token_id)

    def revoke_all(self, kind: Kind, person: Person) -> None:
        self._revoke(kind, credentials.c.person == person.id)

    def _revoke(self, kind: Kind, which: ColumnElement[bool]) -> bool:
        with self._database.writing() as sql:
            update = credentials.update().where(which, self._is_live(kind)).values(revoked=True)
            return sql.execute(update).rowcount > 0

    def _issue(self, kind: Kind, person: Person, seconds: float | None, name: str = "") -> str:
        secret, now = f"tdt_{secrets.token_urlsafe(32)}", self._clock()
        row = {"hash": _hash(secret), "kind": kind, "person": person.id, "name": name, "revoked": False}
        with self._database.writing(LOCK) as sql:
            sql.execute(credentials.delete().where(credentials.c.expires < now))
            sql.execute(credentials.insert(), row | {"created": now, "expires": seconds and now + seconds})
        return secret

    def _is_live(self, kind: Kind) -> ColumnElement[bool]:
        row = credentials.c
        return (row.kind == kind) & ~row.revoked & (row.expires.is_(None) | (row.expires > self._clock()))


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
