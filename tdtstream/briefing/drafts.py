"""Store drafts, so that two changes to the same version never both succeed."""

import secrets
from contextlib import AbstractContextManager
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from tdtstream.briefing.draft import FORMAT, Draft
from tdtstream.briefing.edits import require_within_limits
from tdtstream.core.errors import Conflict, NotFound
from tdtstream.core.formats import unpack
from tdtstream.database.base import Database
from tdtstream.database.drafts import DraftRows


class Drafts:
    """Safe for many threads and processes."""

    def __init__(self, database: Database) -> None:
        self._database, self.rows = database, DraftRows(database)

    def changing(self) -> AbstractContextManager[object]:
        """A transaction in which no other process changes a draft."""
        return self._database.writing("drafts")

    def get(self, draft_id: str, *, even_discarded: bool = False) -> Draft:
        packed = self.rows.get(draft_id)
        draft = unpack(packed, Draft, "a draft", FORMAT, json=True) if packed else None
        if draft is None or (draft.state == "discarded" and not even_discarded):
            raise NotFound(f"there is no draft {draft_id[:40]!r}")
        return draft

    def add(self, draft: Draft, by: str) -> Draft:
        """Store it as a new draft, under a new id."""
        new = replace(draft, id=secrets.token_hex(6), version=0, state="draft", sending=None, problem="")
        return self._put(new, by)

    def save(self, draft: Draft, by: str) -> Draft:
        """Store a changed draft as the next version. Raises BadInput, or Conflict if it was not the latest version."""
        with self.changing():
            stored = self.get(draft.id, even_discarded=True)
            if not stored.is_open:
                raise Conflict(f"the briefing has already been {stored.state}")
            if stored.version != draft.version:
                raise Conflict(f"{stored.changed_by or 'someone'} has changed the draft meanwhile")
            return self._put(draft, by)

    def _put(self, draft: Draft, by: str) -> Draft:
        require_within_limits(draft)
        draft = replace(draft, version=draft.version + 1, changed=datetime.now(UTC), changed_by=by)
        time = draft.sending.at if draft.sending and draft.state != "discarded" else draft.changed
        self.rows.put(draft.id, draft.state, time.timestamp(), msgspec.json.encode(draft))
        return draft
