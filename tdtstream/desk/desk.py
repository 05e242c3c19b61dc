"""What the pages, the API and the commands all do, on either back end."""

import threading
from datetime import UTC, datetime

from tdtstream.backends.base import Backend
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.event import Event
from tdtstream.desk import atom_secrets
from tdtstream.desk.catalogue import Catalogue
from tdtstream.desk.pending import PendingEvents
from tdtstream.engine.events.questions import Question, Questions
from tdtstream.engine.rescore.backfill import earlier_matches
from tdtstream.engine.rescore.recent import Recent
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.feeds.addresses import AddressGuard
from tdtstream.stores.feeds import FeedList

NEAR = 0.5
"""A near miss scores at least this share of the threshold."""


class Desk:
    """Safe for threads."""

    def __init__(self, backend: Backend, guard: AddressGuard | None = None) -> None:
        """`guard` says which addresses its users may have it fetch. By default, the public ones."""
        self.backend, self.guard = backend, guard or AddressGuard()
        self.feeds = FeedList(backend.documents)
        self.registry, self.archive = backend.registry, backend.archive
        self.store, self.profile = self.registry.store, self.registry.profile
        self.recent = Recent(self.store, self.profile.analyser, backend.index_path)
        self.catalogue = Catalogue(self.store)
        self.rescorer = Rescorer(self.store, self.profile)
        self._questions = Questions(self.registry, self.recent, self.rescorer)
        self.pending = PendingEvents(backend, self.register, self.backfill)
        self._backfilling = threading.Lock()

    def register(self, event: Event) -> Definition:
        """Add a new event, which inherits no decision from an earlier one with its id. Raises Conflict."""
        if self.store.event(event.id) is None:
            self.archive.forget(event.id)
        return self.registry.add(event, version=0)

    def remove(self, event_id: str, version: int | None = None) -> None:
        self.registry.remove(event_id, version)
        self.archive.forget(event_id)
        atom_secrets.revoke(self.backend.documents, event_id)

    def judge(self, event_id: str, story_id: str, yes: bool, version: int | None = None) -> Definition:
        return self._questions.answer(event_id, story_id, yes, version)

    def questions(self, event: Definition, limit: int) -> list[Question]:
        """The stories whose verdicts would teach the event most. None once it is sure."""
        return self._questions.of(event, limit)

    def backfill(self, event_id: str, since: datetime | None = None, after_seq: int = 0) -> list[Decision]:
        """Publish and return the event's `earlier_matches`, except those that are filed already."""
        with self._backfilling:
            event = self.registry.get(event_id)
            filed = {each.decision["id"] for each in self.archive.of(event_id)}
            matches = earlier_matches(self.recent, self.rescorer, event, since, datetime.now(UTC))
            decisions = [match for match in matches if match["id"] not in filed and match["seq"] > after_seq]
            self.backend.announce(decisions)
            return decisions

    def near_misses(self, event: Definition, limit: int) -> list[Decision]:
        """The best-scoring retained stories with no match on file and no verdict, decided as of now."""
        seen = {each.decision["story_id"] for each in self.archive.of(event.id)}
        seen |= {example.story.id for example in (*event.positives, *event.negatives)}
        floor = NEAR * self.rescorer.model(event).bar.threshold
        hits = self.recent.hits(self.rescorer, event, floor)
        best = sorted((hit for hit in hits if hit.story.story.id not in seen), key=lambda hit: -hit.score)
        decisions = self.rescorer.decide(event, self.recent.whole([hit.story for hit in best[:limit]]))
        return sorted(decisions, key=lambda decision: -(decision["score"] or 0))
