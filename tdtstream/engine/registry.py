"""Adding, changing and teaching events. Every change is a new version, set by compare-and-set."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from tdtstream.core.definition import Definition, Example, Verdict
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import Event, Settings
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.engine.entries import vector_of
from tdtstream.engine.ingest import Ingest
from tdtstream.stores.base import Store
from tdtstream.text.words import split

MAX_VERDICTS = 200
THIN = 15
"""With fewer distinct terms than this, an example is little more than a headline."""
_ATTEMPTS = 20


class Registry:
    """Where a method takes `version`, it raises Conflict unless the event is still at that version."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self.store = store
        self.profile = profile
        self._ingest = Ingest(store, profile.analyser)

    def get(self, event_id: str) -> Definition:
        definition = self.store.event(event_id)
        if definition is None:
            raise NotFound(f"there is no event {event_id!r}")
        return definition

    def all(self) -> list[Definition]:
        return sorted(self.store.changes(None).changed, key=lambda definition: definition.id)

    def draft(self, event: Event) -> Definition:
        """The definition that an event would have, without storing it."""
        if event.id in (".", ".."):
            raise BadInput(f"an event cannot have the id {event.id!r}, which no web address can hold")
        examples = tuple(self._example(event.id, given) for given in event.examples)
        if not any(len(example.vector) for example in examples):
            raise BadInput(f"event {event.id!r}: its examples have no word to track")
        return Definition(
            id=event.id,
            version=1,
            settings=_checked({field: getattr(event, field) for field in Settings.__struct_fields__}),
            analyser=self.profile.analyser.name,
            examples=examples,
            counter_examples=tuple(self._example(event.id, given) for given in event.counter_examples),
        )

    def add(self, event: Event, version: int | None = None) -> Definition:
        """Register an event. One with the same id gets these examples and settings, and keeps its verdicts."""
        draft = self.draft(event)
        if not version:
            try:
                return self.store.put_event(draft)
            except Conflict:
                if version == 0:
                    raise Conflict(f"there is already an event {event.id!r}") from None

        def redefine(old: Definition) -> Definition:
            known = {example.story: example for example in (*old.examples, *old.counter_examples)}
            return replace(
                old,
                settings=draft.settings,
                examples=tuple(known.get(new.story, new) for new in draft.examples),
                counter_examples=tuple(known.get(new.story, new) for new in draft.counter_examples),
            )

        return self.change(event.id, redefine, version)

    def remove(self, event_id: str) -> None:
        if not self.store.remove_event(event_id):
            raise NotFound(f"there is no event {event_id!r}")

    def update(self, event_id: str, settings: Mapping[str, Any], version: int | None = None) -> Definition:
        """Change some of the `Settings`. An event that stops following forgets what it had learned."""

        def apply(old: Definition) -> Definition:
            new = _checked(asdict(old.settings) | dict(settings))
            return replace(old, settings=new, learned=old.learned if new.follow else ())

        return self.change(event_id, apply, version)

    def feedback(
        self, event_id: str, story: str | Story, yes: bool, version: int | None = None
    ) -> Definition:
        """Judge a story. A second verdict on it replaces the first."""
        verdict = Verdict(self._example(event_id, story), yes)
        story_id = verdict.example.story.id

        def judge(old: Definition) -> Definition:
            if any(example.story.id == story_id for example in (*old.examples, *old.counter_examples)):
                raise BadInput(
                    f"story {story_id!r} is one of the examples of {event_id!r}: change those instead"
                )
            others = [other for other in old.verdicts if other.example.story.id != story_id]
            if len(others) >= MAX_VERDICTS:
                raise BadInput(
                    f"event {event_id!r} has {MAX_VERDICTS} verdicts, which is the limit: undo one first"
                )
            learned = tuple(example for example in old.learned if example.story.id != story_id)
            return (
                old if verdict in old.verdicts else replace(old, verdicts=(*others, verdict), learned=learned)
            )

        return self.change(event_id, judge, version)

    def undo(self, event_id: str, story_id: str | None = None, version: int | None = None) -> Definition:
        """Take back the verdict on a story, or the latest verdict."""

        def forget(old: Definition) -> Definition:
            others = tuple(verdict for verdict in old.verdicts if verdict.example.story.id != story_id)
            verdicts = old.verdicts[:-1] if story_id is None else others
            if verdicts == old.verdicts:
                raise NotFound(
                    f"event {event_id!r} has no verdict" + (f" on {story_id!r}" if story_id else "")
                )
            return replace(old, verdicts=verdicts)

        return self.change(event_id, forget, version)

    def reweighed(self, definition: Definition) -> Definition:
        """The definition with its stories weighed by this analyser, as if pasted. Nothing is stored."""

        def again(example: Example) -> Example:
            return Example(example.story, self._ingest.weigh(example.story).vector)

        return replace(
            definition,
            analyser=self.profile.analyser.name,
            examples=tuple(map(again, definition.examples)),
            counter_examples=tuple(map(again, definition.counter_examples)),
            verdicts=tuple(Verdict(again(verdict.example), verdict.yes) for verdict in definition.verdicts),
            learned=tuple(map(again, definition.learned)),
        )

    def _example(self, event_id: str, given: str | Story) -> Example:
        """A story that came over the wire keeps the vector that it arrived with, even if it is pasted."""
        entry = self.store.find(given if isinstance(given, str) else given.id)
        if entry and (isinstance(given, str) or given.content == entry.arrival.story.content):
            example = Example(entry.arrival.story, vector_of(entry), entry.seq)
        elif isinstance(given, str):
            raise NotFound(f"event {event_id!r}: no recent story has the id {given!r}")
        else:
            example = Example(given, self._ingest.weigh(given).vector)
        if example.story.withdrawn:
            raise BadInput(f"event {event_id!r}: story {example.story.id!r} is {example.story.status}")
        return example

    def change(
        self, event_id: str, change: Callable[[Definition], Definition], version: int | None = None
    ) -> Definition:
        """Store what a function makes of the event. It is called again if someone else got there first."""
        for _ in range(_ATTEMPTS):
            old = self.get(event_id)
            if version is not None and version != old.version:
                raise Conflict(f"event {event_id!r} is now at version {old.version}, not {version}")
            new = change(old)
            try:
                return old if new == old else self.store.put_event(replace(new, version=old.version + 1))
            except Conflict:
                continue
        raise Conflict(f"event {event_id!r} keeps changing: try again")


def warnings(definition: Definition) -> list[str]:
    """What a person who has just registered this event should know."""
    if max(len(example.vector) for example in definition.examples) >= THIN or all(
        e.seq for e in definition.examples
    ):
        return []
    return [
        f"event {definition.id!r}: no example has {THIN} distinct words. "
        "That is enough for a wire of headlines; to find articles, give a whole article"
    ]


def _checked(settings: Mapping[str, Any]) -> Settings:
    try:
        checked = msgspec.convert(settings, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"event settings: {error}") from None
    for phrase in (*checked.require, *checked.exclude):
        if not split(phrase):
            raise BadInput(f"event settings: {phrase!r} has no word to require or exclude")
    return checked
