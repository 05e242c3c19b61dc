"""Tables for the briefings that editors send: drafts, their sent editions, and a mail for each recipient."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text, func, select

from tdtstream.database.base import Database
from tdtstream.database.columns import AnyText, metadata

_KEEP_DISCARDED_SECONDS = 30 * 86_400

drafts = Table(
    "drafts",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("state", Text, nullable=False),
    Column("time", Double, nullable=False),  # when it is to be sent or was sent, or else when it last changed
    Column("packed", LargeBinary, nullable=False),  # a `Draft` in JSON
    Index("drafts_by_state", "state", "time"),
)

editions = Table(
    "draft_editions",
    metadata,
    Column("draft", Text, primary_key=True),
    Column("number", Integer, primary_key=True),  # from 1
    Column("packed", LargeBinary, nullable=False),  # an `Edition` in JSON
)

mails = Table(
    "draft_mails",
    metadata,
    Column("draft", Text, primary_key=True),
    Column("address", AnyText, primary_key=True),
    Column("state", Text, nullable=False),
    # For a waiting row, `time` is when it is due. For any other, it is when the row stopped waiting.
    Column("time", Double, nullable=False),
    Column("since", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", AnyText, nullable=False),
    Column("edition", Integer),
    Index("draft_mails_by_state", "state", "time"),
)

MailState = Literal["waiting", "sending", "sent", "failed", "cancelled"]
"""A mail is `sending` while the mail server is being given it, and `cancelled` if its recipient left the list first."""


class ListMail(NamedTuple):
    """One briefing on its way to one recipient. Times are Unix seconds."""

    draft: str
    address: str
    state: MailState
    time: float
    since: float
    """When it first became due."""
    attempts: int = 0
    error: str = ""
    edition: int | None = None
    """The number of the edition that the mail server was given."""


class ListedDraft(NamedTuple):
    """A draft's sort key in the list of drafts."""

    is_sent: bool
    negated_time: float
    id: str


class DraftRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, draft_id: str) -> bytes | None:
        packed: bytes | None = self._database.value(select(drafts.c.packed).where(drafts.c.id == draft_id))
        return packed

    def put(self, draft_id: str, state: str, time: float, packed: bytes) -> None:
        """Store a draft. Discarding a draft also deletes the drafts that were discarded over 30 days ago."""
        values = {"state": state, "time": time, "packed": packed}
        insert = self._database.insert(drafts).values(id=draft_id, **values)
        with self._database.writing() as sql:
            sql.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
            if state == "discarded":
                is_old = drafts.c.time < time - _KEEP_DISCARDED_SECONDS
                sql.execute(drafts.delete().where(drafts.c.state == state, is_old))

    def listed(self) -> list[ListedDraft]:
        """Return the open drafts and then the sent ones, each group the latest first."""
        query = select(drafts.c.state, drafts.c.time, drafts.c.id).where(drafts.c.state != "discarded")
        rows = self._database.rows(query)
        return sorted(ListedDraft(state == "sent", -time, draft_id) for state, time, draft_id in rows)

    def scheduled(self, until: float) -> dict[str, float]:
        """The time of each draft that is to be sent by then, by id, the earliest first."""
        query = select(drafts.c.id, drafts.c.time).where(
            drafts.c.state == "scheduled", drafts.c.time <= until
        )
        return dict(map(tuple, self._database.rows(query.order_by(drafts.c.time))))

    def editions(self, draft_id: str) -> list[bytes]:
        query = select(editions.c.packed).where(editions.c.draft == draft_id).order_by(editions.c.number)
        return [packed for (packed,) in self._database.rows(query)]

    def file_edition(self, draft_id: str, packed: bytes) -> int:
        """Store an edition unless it is on file, and return its number."""
        with self._database.writing("drafts") as sql:
            if packed in (filed := self.editions(draft_id)):
                return filed.index(packed) + 1
            sql.execute(editions.insert(), {"draft": draft_id, "number": len(filed) + 1, "packed": packed})
            return len(filed) + 1


class ListMails:
    """Safe for many threads and processes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, added: Iterable[ListMail]) -> None:
        with self._database.writing() as sql:
            sql.execute(
                self._database.insert(mails).on_conflict_do_nothing(), [each._asdict() for each in added]
            )

    def move(self, mail: ListMail, **changes: Any) -> ListMail | None:
        """Store a change and return the changed mail, unless another process has changed it first."""
        row = mails.c
        is_same = (row[name] == getattr(mail, name) for name in ("draft", "address", "state", "attempts"))
        with self._database.writing() as sql:
            moved = sql.execute(mails.update().where(*is_same).values(changes)).rowcount
        return mail._replace(**changes) if moved else None

    def in_state(self, state: MailState, until: float, limit: int) -> list[ListMail]:
        """Return the mails in a state whose `time` is at most `until`, the earliest first."""
        query = select(mails).where(mails.c.state == state, mails.c.time <= until)
        return [ListMail(*row) for row in self._database.rows(query.order_by(mails.c.time).limit(limit))]

    def of_draft(self, draft_id: str) -> list[ListMail]:
        rows = self._database.rows(select(mails).where(mails.c.draft == draft_id))
        return sorted(ListMail(*row) for row in rows)

    def counts(self, draft_id: str) -> dict[MailState, int]:
        query = select(mails.c.state, func.count()).where(mails.c.draft == draft_id)
        return dict(map(tuple, self._database.rows(query.group_by(mails.c.state))))

    def retry_failed(self, draft_id: str, now: float, address: str = "") -> None:
        """Queue a briefing's failed mails again, or only the one to this address."""
        failed = mails.update().where(mails.c.draft == draft_id, mails.c.state == "failed")
        failed = failed.where(mails.c.address == address) if address else failed
        with self._database.writing() as sql:
            sql.execute(
                failed.values(state="waiting", time=now, since=now, attempts=0, error="", edition=None)
            )
