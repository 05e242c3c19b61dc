"""The registry: adding events, changing them and recording verdicts. Each change is stored by compare-and-set."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import MAXYEAR
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from tdtstream.core.definition import FORMAT, PASTED, WITHOUT_QUERY, Definition, Edit, Example, Verdict
from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.event import MAX_EXAMPLES, MAX_NEGATIVES, MAX_VERDICTS, Event, Settings
from tdtstream.core.profile import Profile
from tdtstream.core.query.parser import parse
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.learned import LEARNED, WITHDRAWN, SavedRecords, with_saved_learning
from tdtstream.engine.weighing import Weigher, vector_of
from tdtstream.stores.base import Store
from tdtstream.stores.documents import MemoryDocuments
from tdtstream.text.language_detection import (
    WIRE_SAMPLE,
    example_with_language,
    language_warning,
    wire_languages,
)
from tdtstream.text.words import split

THIN = 15
"""An example with fewer distinct terms than this is little more than a headline, and earns a warning."""
_ATTEMPTS = 20
_EDITS_KEPT = 50


class Registry:
    """Reads and changes events. `learned` is the score stage's state, from which it reads what they have learned.

    A method that takes `version` raises Conflict if the event is no longer at that version.

    A story is given whole or by id. The id may be that of a retained story, of a story that the event already holds, or
    of a story that `filed` finds in the database.
    """

    def __init__(
        self,
        store: Store,
        profile: Profile,
        filed: Callable[[str], Weighed | None] = lambda story_id: None,
        learned: SavedRecords | None = None,
    ) -> None:
        self.store = store
        self.profile = profile
        self.on_change: Callable[[Definition | None, Definition], None] = lambda old, new: None
        """Called with the old and the new version after each change. A new event has no old version."""
        self._find_filed = filed
        self._learned = learned or MemoryDocuments()
        self._wire_languages = 0, Counter[str]()
        self._weigher = Weigher(store, profile.analyser)

    def get(self, event_id: str) -> Definition:
        """An event with what it has learned. Raises NotFound."""
        if (event := self.find(event_id)) is None:
            raise NotFound(f"there is no event {event_id!r}")
        return event

    def find(self, event_id: str) -> Definition | None:
        stored = self.store.event(event_id)
        return stored and self.with_learning(stored)

    def all(self) -> list[Definition]:
        """Every event with what it has learned, ordered by id."""
        stored = sorted(self.store.changes(None).changed, key=lambda event: event.id)
        learned, withdrawn = self._learned.all(LEARNED), self.withdrawals()
        return [with_saved_learning(one, learned.get(one.id), withdrawn.get(one.id)) for one in stored]

    def with_learning(self, stored: Definition) -> Definition:
        return with_saved_learning(
            stored, *(self._learned.get(part, stored.id) for part in (LEARNED, WITHDRAWN))
        )

    def withdrawals(self) -> dict[str, bytes]:
        """For each event that has had an example withdrawn, a record that changes whenever that happens again."""
        return self._learned.all(WITHDRAWN)

    def draft(self, event: Event) -> Definition:
        """Return the definition that an event would have, without storing it."""
        if event.id in (".", ".."):
            raise BadInput(f"an event cannot have the id {event.id!r}, which no web address can hold")
        return _valid(
            Definition(
                id=event.id,
                version=1,
                settings=_checked({field: getattr(event, field) for field in Settings.__struct_fields__}),
                analyser=self.profile.analyser.name,
                examples=self._examples(event.id, event.examples),
                counter_examples=self._examples(event.id, event.counter_examples),
                verdicts=tuple(Verdict(one, yes=True) for one in self._examples(event.id, event.confirmed)),
            )
        )

    def add(self, event: Event, version: int | None = None) -> Definition:
        """Register an event. If its id exists, that event gets these examples and settings, and keeps its verdicts.

        With `version=0`, an existing id raises Conflict instead.
        """
        draft = self.draft(event)
        if not version:
            try:
                return self._put(None, draft)
            except Conflict:
                if version == 0:
                    raise Conflict(f"there is already an event {event.id!r}") from None

        return self.change(event.id, lambda old: _redefined(old, draft), version)

    def add_examples(
        self,
        event_id: str,
        stories: Sequence[str | Story],
        version: int | None = None,
        *,
        counter: bool = False,
    ) -> Definition:
        """Add examples, or counter-examples. Each story loses any other role that it had in the event."""
        added = tuple({one.story.id: one for one in self._examples(event_id, stories)}.values())

        def extend(old: Definition) -> Definition:
            own = old.counter_examples if counter else old.examples
            if all(one.story in [example.story for example in own] for one in added):
                return old
            rest = _without(old, {one.story.id for one in added})
            if counter:
                return replace(rest, counter_examples=(*rest.counter_examples, *added))
            return replace(rest, examples=(*rest.examples, *added))

        return self.change(event_id, extend, version)

    def remove_example(self, event_id: str, story_id: str, version: int | None = None) -> Definition:
        """Remove an example, a counter-example, or a story that the event has learned."""

        def shorten(old: Definition) -> Definition:
            if all(one.story.id != story_id for one in (*old.examples, *old.counter_examples, *old.learned)):
                raise NotFound(f"event {event_id!r} has no example {story_id!r}")
            return _without(old, {story_id})

        return self.change(event_id, shorten, version)

    def remove(self, event_id: str, version: int | None = None) -> None:
        if version is not None:
            _require_current(self.get(event_id), version)
        if not self.store.remove_event(event_id):
            raise NotFound(f"there is no event {event_id!r}")

    def update(self, event_id: str, settings: Mapping[str, Any], version: int | None = None) -> Definition:
        """Change some of the `Settings`. Turning off `follow` or `adapt` discards what that setting had learned."""
        return self.change(event_id, lambda old: self.with_settings(old, settings), version)

    def with_settings(self, event: Definition, settings: Mapping[str, Any]) -> Definition:
        """Return the definition that an event would have with some other settings, without storing it."""
        return _valid(replace(event, settings=_checked(asdict(event.settings) | dict(settings))))

    def feedback(
        self,
        event_id: str,
        story: str | Story,
        yes: bool,
        version: int | None = None,
        margin: float | None = None,
    ) -> Definition:
        """Record a verdict, in place of any earlier one on the story. `Questions.answer` works out the `margin`."""
        verdict = Verdict(self.example(event_id, story), yes, margin)
        story_id = verdict.example.story.id

        def judge(old: Definition) -> Definition:
            if any(example.story.id == story_id for example in (*old.examples, *old.counter_examples)):
                raise BadInput(
                    f"story {story_id!r} is one of the examples of {event_id!r}: change those instead"
                )
            others = [other for other in old.verdicts if other.example.story.id != story_id]
            learned = tuple(example for example in old.learned if example.story.id != story_id)
            same = any((other.example, other.yes) == (verdict.example, yes) for other in old.verdicts)
            return old if same else replace(old, verdicts=(*others, verdict), learned=learned)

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

    def warnings(self, event: Definition) -> list[str]:
        """Return warnings for the person who has just registered or changed this event."""
        examples = event.examples
        pasted = any(example.seq == PASTED for example in examples)
        stories, default = [example.story for example in examples], self.profile.analyser.language
        if event.unfounded:
            warning = "the wire has withdrawn its examples, so it matches nothing until it gets another"
        elif pasted and (foreign := language_warning(stories, default, self._languages())):
            warning = foreign
        elif pasted and all(len(example.vector) < THIN for example in examples):
            warning = (
                f"no example has {THIN} distinct words. "
                "That is enough for a wire of headlines; to find articles, give a whole article"
            )
        else:
            return []
        return [f"event {event.id!r}: {warning}"]

    def _languages(self) -> Counter[str]:
        """Count the languages of the latest stories. The count is cached until a tenth of them have been replaced."""
        seq, (counted_at, languages) = self.store.seq(), self._wire_languages
        if not counted_at <= seq <= counted_at + min(counted_at, WIRE_SAMPLE) // 10:
            latest = self.store.entries(range(max(seq - WIRE_SAMPLE, 0) + 1, seq + 1))
            languages = wire_languages(
                (each.arrival.story for each in latest), self.profile.analyser.language
            )
            self._wire_languages = seq, languages
        return languages

    def reweighed(self, definition: Definition) -> Definition:
        """Return the definition with new vectors from this profile's analyser. Nothing is stored."""

        def again(example: Example) -> Example:
            return self._pasted(example.story)

        return replace(
            definition,
            analyser=self.profile.analyser.name,
            restarts=definition.restarts + 1,
            examples=tuple(map(again, definition.examples)),
            counter_examples=tuple(map(again, definition.counter_examples)),
            verdicts=tuple(replace(one, example=again(one.example)) for one in definition.verdicts),
            learned=tuple(map(again, definition.learned)),
        )

    def example(self, event_id: str, given: str | Story) -> Example:
        """Find or make a story's vector. A retained story keeps the vector that it arrived with, even if it is
        pasted.
        """
        entry = self.store.find(given if isinstance(given, str) else given.id)
        if entry and (isinstance(given, str) or given.content == entry.arrival.story.content):
            example = Example(entry.arrival.story, vector_of(entry), entry.seq)
        elif isinstance(given, str):
            example = self._own_story(event_id, given) or self._filed(event_id, given)
        else:
            example = self._pasted(given)
        if example.story.withdrawn:
            raise BadInput(f"event {event_id!r}: story {example.story.id!r} is {example.story.status}")
        return example

    def _examples(self, event_id: str, stories: Sequence[str | Story]) -> tuple[Example, ...]:
        return tuple(self.example(event_id, given) for given in stories)

    def _own_story(self, event_id: str, story_id: str) -> Example | None:
        event = self.find(event_id)
        return next((one for one in event.stories if one.story.id == story_id), None) if event else None

    def _filed(self, event_id: str, story_id: str) -> Example:
        """Weigh again a story that the stream's store has dropped."""
        if found := self._find_filed(story_id):
            return replace(self._pasted(found.story), seq=found.seq)
        raise NotFound(f"event {event_id!r}: no recent story has the id {story_id!r}")

    def _pasted(self, story: Story) -> Example:
        story = example_with_language(story, self.profile.analyser.language, self._languages())
        return Example(story, self._weigher.weigh(story).vector)

    def change(
        self, event_id: str, change: Callable[[Definition], Definition], version: int | None = None
    ) -> Definition:
        """Apply a function to the event, and store the result. It is retried if someone else changes the event
        first.
        """
        for _ in range(_ATTEMPTS):
            old = self.get(event_id)
            if version is not None:
                _require_current(old, version)
            new = change(old)
            if new == old:
                return old
            given = {example.story.id for example in new.given}
            new = replace(
                _valid(new),
                version=old.version + 1,
                learned=new.learned if new.settings.follow and not new.is_watch else (),
                prominence=new.prominence if new.settings.adapt and not new.is_watch else 0,
                withdrawn=tuple(story_id for story_id in new.withdrawn if story_id in given),
            )
            if (new.learned, new.prominence) != (old.learned, old.prominence):
                new = replace(new, restarts=old.restarts + 1)
            if what := _edited(old, new):
                edit = Edit(self.store.seq(), what, new.settings.paused)
                new = replace(new, edits=(*old.edits, edit)[-_EDITS_KEPT:])
            try:
                return self._put(old, new)
            except Conflict:
                continue
        raise Conflict(f"event {event_id!r} keeps changing: try again")

    def _put(self, old: Definition | None, new: Definition) -> Definition:
        stored = self.store.put_event(new)
        self.on_change(old, stored)
        return stored


def _redefined(old: Definition, draft: Definition) -> Definition:
    """Give an event a draft's settings and stories.

    An export lists verdicts among the examples and counter-examples. When it comes back, those stay verdicts.
    """
    known = {example.story: example for example in (*old.examples, *old.counter_examples)}
    answers = {verdict.example.story.id: verdict.yes for verdict in old.verdicts}

    def unjudged(examples: Sequence[Example], *, yes: bool) -> tuple[Example, ...]:
        return tuple(known.get(new.story, new) for new in examples if answers.get(new.story.id) != yes)

    examples = unjudged(draft.examples, yes=True) or draft.examples
    counter_examples = unjudged(draft.counter_examples, yes=False)
    given = {example.story.id for example in (*examples, *counter_examples)}
    verdicts = (*old.verdicts, *(new for new in draft.verdicts if new.example.story.id not in answers))
    return replace(
        old,
        settings=draft.settings,
        examples=examples,
        counter_examples=counter_examples,
        verdicts=tuple(verdict for verdict in verdicts if verdict.example.story.id not in given),
    )


def _edited(old: Definition, new: Definition) -> tuple[str, ...]:
    """Name the settings and the lists of stories that differ between two versions."""
    settings = [name for name, value in asdict(new.settings).items() if value != getattr(old.settings, name)]
    stories = ("examples", "counter_examples", "verdicts")
    return *settings, *(name for name in stories if getattr(new, name) != getattr(old, name))


def _require_current(event: Definition, version: int) -> None:
    if version != event.version:
        raise Conflict(f"event {event.id!r} is now at version {event.version}, not {version}")


def _without(event: Definition, story_ids: set[str]) -> Definition:
    def others(examples: Sequence[Example]) -> tuple[Example, ...]:
        return tuple(example for example in examples if example.story.id not in story_ids)

    return replace(
        event,
        examples=others(event.examples),
        counter_examples=others(event.counter_examples),
        verdicts=tuple(verdict for verdict in event.verdicts if verdict.example.story.id not in story_ids),
        learned=others(event.learned),
    )


def _valid(event: Definition) -> Definition:
    name = f"event {event.id!r}"
    if not event.examples and not event.settings.query:
        raise BadInput(f"{name} needs an example or a query: add one before removing its last")
    if event.examples and not any(len(example.vector) for example in event.examples):
        raise BadInput(f"{name}: its examples have no word to track")
    if len(event.verdicts) > MAX_VERDICTS:
        raise BadInput(f"{name} has {MAX_VERDICTS} verdicts, which is the limit: undo one first")
    if len(event.examples) > MAX_EXAMPLES:
        raise BadInput(f"{name} can have {MAX_EXAMPLES} examples: remove one first")
    if len(event.negatives) > MAX_NEGATIVES:
        raise BadInput(f"{name} can have {MAX_NEGATIVES} counter-examples and NO verdicts: remove one first")
    return replace(event, format=FORMAT if event.settings.query else WITHOUT_QUERY)


def _checked(settings: Mapping[str, Any]) -> Settings:
    try:
        checked = msgspec.convert(settings, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"event settings: {error}") from None
    for phrase in (*checked.require, *checked.exclude):
        if not split(phrase):
            raise BadInput(f"event settings: {phrase!r} has no word to require or exclude")
    if checked.query:
        parse(checked.query)
    never = checked.expires and checked.expires.year == MAXYEAR
    return replace(checked, expires=None) if never else checked
