"""An example that the wire retracts stops teaching, and teaches again if the wire brings it back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from tdtstream.core.definition import Definition
from tdtstream.core.errors import NotFound
from tdtstream.core.vectors import Weighed
from tdtstream.engine.events.registry import Registry


class Withdrawals:
    """Knows which events hold which story, and keeps up with the store. Not safe for threads."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._store = registry, registry.store
        self._cursor: int | None = None
        self._stories: dict[str, list[str]] = {}
        self._holders: defaultdict[str, set[str]] = defaultdict(set)
        self._withdrawn: set[str] = set()

    def until_first(self, stories: Sequence[Weighed]) -> Sequence[Weighed]:
        """The stories up to and including the first that may withdraw an example or bring one back.

        Any earlier one of them may have been learned by the time that it is retracted.
        """
        if any(each.kind != "live" for each in stories):
            self._catch_up()
        earlier: set[str] = set()
        for at, each in enumerate(stories):
            if each.kind == "live":
                earlier.add(each.story.id)
            elif self._matters(each) or (each.story.withdrawn and each.story.id in earlier):
                return stories[: at + 1]
        return stories

    def note(self, weighed: Weighed) -> None:
        """Take in a story that `until_first` has seen."""
        if weighed.kind != "live":
            self._catch_up()
            if self._matters(weighed):
                self._mark(weighed.story.id, weighed.story.withdrawn)

    def sync(self, retracted: Iterable[str]) -> None:
        """For a worker that sees retractions in no certain order, and no reinstatement: the store has the last word."""
        self._catch_up()
        for story_id in self._holders.keys() & set(retracted) - self._withdrawn:
            latest = self._store.find(story_id)
            self._mark(story_id, latest is None or latest.arrival.story.withdrawn)
        for story_id in list(self._withdrawn):
            latest = self._store.find(story_id)
            if latest is None or not latest.arrival.story.withdrawn:
                self._withdrawn.discard(story_id)
            if latest and not latest.arrival.story.withdrawn:
                self._mark(story_id, False)

    def _matters(self, weighed: Weighed) -> bool:
        return weighed.story.id in (self._holders if weighed.story.withdrawn else self._withdrawn)

    def _mark(self, story_id: str, withdrawn: bool) -> None:
        def change(old: Definition) -> Definition:
            learned = tuple(one for one in old.learned if one.story.id != story_id)
            new = replace(old, learned=learned)
            ids = {*old.withdrawn, story_id} if withdrawn else {*old.withdrawn} - {story_id}
            return replace(new, withdrawn=tuple(sorted(ids & {one.story.id for one in new.stories})))

        for event_id in sorted(self._holders.get(story_id, ())):
            with suppress(NotFound):
                self._registry.change(event_id, change)
        if not withdrawn:
            self._withdrawn.discard(story_id)

    def _catch_up(self) -> None:
        changes = self._store.changes(self._cursor)
        for event_id in list(self._stories) if changes.complete else changes.removed:
            self._forget(event_id)
        for event in changes.changed:
            self._forget(event.id)
            self._stories[event.id] = list({example.story.id for example in event.stories})
            for story_id in self._stories[event.id]:
                self._holders[story_id].add(event.id)
            self._withdrawn.update(event.withdrawn)
        self._cursor = changes.cursor

    def _forget(self, event_id: str) -> None:
        for story_id in self._stories.pop(event_id, ()):
            self._holders[story_id].discard(event_id)
            if not self._holders[story_id]:
                del self._holders[story_id]
                self._withdrawn.discard(story_id)
