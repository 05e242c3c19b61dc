"""The desk: a back end, with the indexes and operations that the pages, the API and the commands all need."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from functools import partial
from itertools import count

from msgspec.structs import replace

from tdtstream.alerts.channels import Channels
from tdtstream.backends.base import Backend
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.errors import Unavailable
from tdtstream.core.event import Event
from tdtstream.core.vectors import Weighed
from tdtstream.database.credentials import Credentials
from tdtstream.database.decisions import by_story
from tdtstream.database.history import History
from tdtstream.database.matches import Matches
from tdtstream.database.moments import KeyMoment, event_moments
from tdtstream.database.passwords import Passwords
from tdtstream.database.people import People
from tdtstream.desk import history, removal
from tdtstream.desk.catalogue import Catalogue
from tdtstream.desk.pending import PendingEvents
from tdtstream.desk.search import KeptStories
from tdtstream.engine.events.questions import Question, Questions
from tdtstream.engine.rescore.backfill import earlier_matches
from tdtstream.engine.rescore.rescorer import Hit, Rescorer
from tdtstream.engine.weighing import Weigher
from tdtstream.feeds.addresses import AddressGuard
from tdtstream.stores.feeds import FeedList
from tdtstream.text.words import fold

_NEAR_MISS = 0.5
"""A near miss scores at least this share of the threshold."""
_LONGEST_ID = 60


class Desk:
    """Safe for threads."""

    def __init__(self, backend: Backend, guard: AddressGuard | None = None) -> None:
        """`guard` says which addresses users may make the desk fetch. The default allows public addresses only."""
        self.backend, self.guard = backend, guard or AddressGuard()
        self.people, self.credentials = People(backend.database), Credentials(backend.database)
        self.passwords = Passwords(backend.database)
        self.channels = Channels(backend.database)
        self.feeds = FeedList(backend.documents)
        self.registry, self.archive = backend.registry, backend.archive
        self.history = History(backend.database)
        self.registry.on_change = partial(history.record_version, backend.database)
        self.store, self.profile = self.registry.store, self.registry.profile
        self.recent = KeptStories(self.store, self.profile.analyser, backend.database)
        self.catalogue = Catalogue(self.registry)
        self.rescorer = Rescorer(self.store, self.profile)
        self._questions = Questions(self.registry, self.recent, self.rescorer)
        self.pending = PendingEvents(backend, self.register, self.backfill)
        self._backfilling = threading.Lock()

    @property
    def matches(self) -> Matches:
        """The events' matches, with every verdict so far applied."""
        self.archive.follow_events()
        return Matches(self.backend.database)

    def moments(
        self,
        event: Definition,
        days: int,
        sentences: int = 1,
        first: date | None = None,
        last: date | None = None,
        zone: tzinfo = UTC,
    ) -> list[KeyMoment]:
        """The event's key moments, with every verdict so far applied."""
        self.archive.follow_events()
        database = self.backend.database
        return event_moments(database, self.profile.analyser, event, days, sentences, first, last, zone)

    def story(self, story_id: str) -> Weighed:
        """A story's current version, even if the stream has dropped it. Raises NotFound, also if it is withdrawn."""
        filed = self.archive.story(story_id)
        entry = self.store.find(story_id)
        if filed is None or (entry and entry.seq == filed.seq):
            return self.recent.get(story_id)
        weighed = Weigher(self.store, self.profile.analyser).weigh(filed.story)
        return replace(filed, vector=weighed.vector, analyser=weighed.analyser)

    def register(self, event: Event) -> Definition:
        """Add a new event. It inherits no decisions from a removed event with the same id. Raises Conflict."""
        if self.store.event(event.id) is None:
            # Events can change without the database, and the archive worker then catches up.
            with suppress(Unavailable):
                self.archive.forget_if_removed(event.id)
        return self.registry.add(event, version=0)

    def register_by_name(self, event: Event) -> Definition:
        """Add a new event under an unused id that is made from its name."""
        stem = "-".join(re.findall(r"[^\W_]+", fold(event.name)))[:_LONGEST_ID].strip("-") or "event"
        ids = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return self.register(replace(event, id=next(one for one in ids if not self.store.event(one))))

    def remove(self, event_id: str, version: int | None = None) -> None:
        removal.remove(self.backend, event_id, version)

    def judge(self, event_id: str, story_id: str, yes: bool, version: int | None = None) -> Definition:
        return self._questions.answer(event_id, story_id, yes, version)

    def questions(self, event: Definition, limit: int = 3) -> list[Question]:
        """The stories whose verdicts would teach the event most. The list is empty once no verdict would help."""
        return self._questions.of(event, limit)

    def backfill(self, event_id: str, since: datetime | None = None, after_seq: int = 0) -> list[Decision]:
        """Publish and return the event's matches from before it was registered, except those on file."""
        with self._backfilling:
            event = self.registry.get(event_id)
            found = earlier_matches(self.recent, self.rescorer, event, since, datetime.now(UTC))
            on_file = by_story(self.backend.database, [match["story_id"] for match in found]).values()
            filed = {decision["id"] for of_story in on_file for _, decision in of_story}
            decisions = [match for match in found if match["id"] not in filed and match["seq"] > after_seq]
            self.backend.announce(decisions)
            return decisions

    def near_misses(self, event: Definition, limit: int) -> list[Decision]:
        """The best-scoring retained stories that have no archived match and no verdict. A watch has none."""
        if event.is_watch:
            return []
        seen = {example.story.id for example in (*event.positives, *event.negatives)}
        hits = self.recent.hits(
            self.rescorer, event, _NEAR_MISS * self.rescorer.model(event).traits.threshold
        )
        seen |= self.matches.of_stories(event.id, [hit.story.story.id for hit in hits]).keys()
        best = sorted((hit for hit in hits if hit.story.story.id not in seen), key=lambda hit: -hit.score)
        return self.decide_now(event, best[:limit])

    def decide_now(self, event: Definition, hits: Sequence[Hit]) -> list[Decision]:
        """Decide retained stories with the event as it is now, best score first. Nothing is published."""
        decisions = self.rescorer.decide(event, self.recent.whole([hit.story for hit in hits]))
        return sorted(decisions, key=lambda decision: -(decision["score"] or 0))
