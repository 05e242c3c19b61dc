"""Delete the stories that matched no event, once they are too old or take too much space."""

import math

import msgspec
from msgspec.structs import replace
from sqlalchemy import Column, LargeBinary, Table, Text, func, select

from tdtstream.core.errors import BadInput
from tdtstream.core.formats import unpack
from tdtstream.database.base import Database
from tdtstream.database.columns import metadata
from tdtstream.database.match_tables import OF_A_MATCH
from tdtstream.database.removed_events import RemovedEvents
from tdtstream.database.search import SearchIndex, sizes
from tdtstream.database.stories import FILING, stories
from tdtstream.stores import losses
from tdtstream.stores.documents import Documents

FORMAT = 1
DAY = 86_400

retention = Table(
    "story_retention",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

_PASS_SECONDS = 60
_BATCH = 2_000
_RECHECKED = 20_000
"""How many expired versions, kept only for their matches, each pass checks again."""


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    """How long stories are kept, and how far that has been applied. Every process of a system shares it."""

    format: int = FORMAT
    days: float = 30
    gigabytes: float = 10
    latest: int = 0
    """This many of the latest stories stay, whatever their age and size."""
    expired_seq: int = 0
    """The highest seq that has expired."""


class Retention:
    """Applies the `Policy`. Any number of processes may do so at once."""

    def __init__(self, database: Database, index: SearchIndex) -> None:
        self._database, self._index = database, index
        self._rechecked, self._next_pass = 0, 0.0

    def policy(self) -> Policy:
        packed = self._database.value(select(retention.c.value))
        return unpack(packed, Policy, "the retention of stories", FORMAT, json=True) if packed else Policy()

    def change(self, **settings: float | None) -> None:
        """Store those of the policy's fields that are given and are not None."""
        if given := {name: value for name, value in settings.items() if value is not None}:
            if any(map(math.isnan, given.values())):
                raise BadInput("the days and the size to keep must be numbers")
            with self._database.writing(FILING) as sql:
                packed = msgspec.json.encode(replace(self.policy(), **given))
                sql.execute(retention.delete())
                sql.execute(retention.insert(), {"name": "policy", "value": packed})

    def size(self) -> int:
        """The bytes of the stories that have not expired, with their index."""
        return int(self._database.value(select(func.sum(sizes.c.size))) or 0)

    def keep_up(self, now: float, documents: Documents) -> None:
        """Apply the policy at most once a minute, so call it often. Stories deleted early are recorded as a loss."""
        if now < self._next_pass:
            return
        self._next_pass = now + _PASS_SECONDS
        if cut := self.apply(now):
            policy = self.policy()
            why = (
                f"{policy.days:g} days of stories do not fit in {policy.gigabytes:g} GB, so the oldest that matched no "
                "event were deleted: raise --keep-gb, or lower --keep-days"
            )
            losses.note(documents, "stories", "search", cut, why)

    def apply(self, now: float) -> int:
        """Delete what is due, oldest first. Return how many versions were deleted before their time, to save space."""
        RemovedEvents(self._database).expire(now)
        policy, cut = self.policy(), 0
        oldest, excess = now - policy.days * DAY, self.size() - policy.gigabytes * 1e9
        last = self._database.value(select(func.max(sizes.c.number))) or 0
        queue = (
            select(
                sizes.c.number,
                sizes.c.size,
                stories.c.seq,
                stories.c.filed_at,
                OF_A_MATCH.label("matched"),
            )
            .join(stories, stories.c.number == sizes.c.number)
            .where(sizes.c.number <= last - policy.latest)
            .order_by(sizes.c.number)
        )
        while (first := self._database.rows(queue.limit(1))) and (first[0].filed_at < oldest or excess > 0):
            with self._database.writing(FILING) as sql:
                rows = sql.execute(queue.limit(_BATCH)).all()
                if not rows or rows[0].number != first[0].number:
                    break  # another process is doing the same
                due = []
                for row in rows:
                    if row.filed_at >= oldest and excess <= 0:
                        break
                    due.append(row)
                    excess -= row.size
                sql.execute(sizes.delete().where(sizes.c.number <= due[-1].number))
                self._index.remove([row.number for row in due if not row.matched])
                self.change(expired_seq=max(self.policy().expired_seq, *(row.seq for row in due)))
            cut += sum(row.filed_at >= oldest and not row.matched for row in due)
        self._recheck(oldest)
        return cut

    def _recheck(self, oldest: float) -> None:
        """Delete the expired stories that were kept only for matches which no longer exist."""
        number, first_queued = stories.c.number, self._database.value(select(func.min(sizes.c.number)))
        query = select(number, (stories.c.filed_at < oldest) & ~OF_A_MATCH).where(number > self._rechecked)
        if first_queued is not None:
            query = query.where(number < first_queued)
        rows = self._database.rows(query.order_by(number).limit(_RECHECKED))
        self._rechecked = rows[-1].number if len(rows) == _RECHECKED else 0
        if unmatched := [its_number for its_number, is_due in rows if is_due]:
            with self._database.writing(FILING) as sql:
                still = select(number).where(self._database.among(number, unmatched), ~OF_A_MATCH)
                self._index.remove(sql.scalars(still).all())
