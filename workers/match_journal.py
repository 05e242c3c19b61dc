"""Write a scorer's matches to Redis only once they are published, so that every correction has a match to correct.

A batch that fails is decided again, perhaps after an event has changed. So its matches go into Kafka's transaction as a
journal, and to Redis after the commit. A scorer that restores its state replays the journal, in case the last one was
killed between the two steps.
"""

import msgspec
from more_itertools import constrained_batches

from tdtstream.engine.score.corrections import Corrections
from tdtstream.engine.stateful import Records
from tdtstream.stores.base import Matches

from .stage import Batch

FORMAT = 1
PART = "matched"
"""Its part of the scorers' state. Every shard reads all of it, and writes only the records named after its group."""

_RECORD_BYTES = 500_000

Match = tuple[str, str, int]
"""A story's id, an event's id and a seq."""


class Page(msgspec.Struct):
    matches: list[Match]
    format: int = FORMAT


class MatchJournal:
    def __init__(self, corrections: Corrections, group: str) -> None:
        self._corrections, self._group = corrections, group
        self.records = Records(Page, "a scorer's latest matches", FORMAT)
        self.restored = False
        """Set it when the records are restored."""
        self._published: list[Page] = []

    def begin(self) -> None:
        """Write the matches of the committed batches to Redis. Call it before a batch is scored."""
        if self.restored:
            self._published, self.restored = [*self.records.values.values()], False
        matches: dict[str, Matches] = {}
        for story_id, event_id, seq in (match for page in self._published for match in page.matches):
            events = matches.setdefault(story_id, {})
            events[event_id] = min(seq, events.get(event_id, seq))
        self._corrections.remember(matches)
        self._published, self._corrections.uncommitted = [], {}

    def end(self, batch: Batch) -> None:
        """Journal a scored batch's matches. They overwrite earlier batches' pages, which `begin` has put in Redis."""
        found = self._corrections.uncommitted or {}
        matches = ((story_id, *match) for story_id, events in found.items() for match in events.items())
        parts = constrained_batches(
            matches, _RECORD_BYTES, get_len=lambda each: len(msgspec.msgpack.encode(each))
        )
        pages = [Page(list(part)) for part in parts]
        for number, page in enumerate(pages):
            self.records.put(f"{self._group}/{number}", page)
        batch.after_commit.append(lambda: self._published.extend(pages))
