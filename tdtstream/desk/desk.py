"""What the pages, the API and the commands all do, on either back end."""

import threading
from datetime import UTC, datetime

from tdtstream.backends.base import Backend
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.desk.catalogue import Catalogue
from tdtstream.engine.recent import Recent, time_of
from tdtstream.engine.rescoring import Rescorer
from tdtstream.reading.problems import quoted
from tdtstream.reading.times import time_from

NEAR = 0.5
"""A near miss scores at least this share of the threshold."""


def since_from(given: str | None) -> datetime | None:
    """The start of a backfill as a user wrote it. None stands for all that is retained."""
    try:
        return time_from(given)
    except ValueError as error:
        raise BadInput(f"since {quoted(given)} cannot be read: {error}") from None


class Desk:
    """Safe for threads."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.registry, self.archive = backend.registry, backend.archive
        self.store, self.profile = self.registry.store, self.registry.profile
        self.recent = Recent(self.store, self.profile.analyser)
        self.catalogue = Catalogue(self.store)
        self.rescorer = Rescorer(self.store, self.profile)
        self._backfilling = threading.Lock()

    def register(self, event: Event) -> Definition:
        """Add a new event, which inherits no decision from an earlier one with its id. Raises Conflict."""
        if self.store.event(event.id) is None:
            self.archive.forget(event.id)
        return self.registry.add(event, version=0)

    def remove(self, event_id: str, version: int | None = None) -> None:
        self.registry.remove(event_id, version)
        self.archive.forget(event_id)

    def backfill(self, event_id: str, since: datetime | None = None) -> list[Decision]:
        """Publish and return each YES among the retained stories that came before the event went live.

        Live decisions are for the later seqs, so the two meet exactly. What is filed already is left out.
        """
        with self._backfilling:
            event = self.registry.get(event_id)
            model = self.rescorer.model(event)
            earlier = [
                story
                for story in self.recent.outlines()
                if story.seq <= model.registered
                and story.seq not in model.own_seqs
                and (since is None or time_of(story) >= since)
            ]
            hits = self.rescorer.hits(event, earlier, model.bar.threshold)
            stories = self.recent.whole([hit.story for hit in hits])
            filed = {each.decision["id"] for each in self.archive.of(event_id)}
            decisions = [
                decision
                for decision in self.rescorer.decide(event, stories, datetime.now(UTC))
                if decision["decision"] == "YES" and decision["id"] not in filed
            ]
            self.backend.announce(decisions)
            return decisions

    def near_misses(self, event: Definition, limit: int) -> list[Decision]:
        """The best-scoring retained stories with no match on file and no verdict, decided as of now."""
        seen = {each.decision["story_id"] for each in self.archive.of(event.id)}
        seen |= {example.story.id for example in (*event.positives, *event.negatives)}
        floor = NEAR * self.rescorer.model(event).bar.threshold
        hits = self.rescorer.hits(event, self.recent.outlines(), floor)
        best = sorted((hit for hit in hits if hit.story.story.id not in seen), key=lambda hit: -hit.score)
        decisions = self.rescorer.decide(event, self.recent.whole([hit.story for hit in best[:limit]]))
        return sorted(decisions, key=lambda decision: -(decision["score"] or 0))
