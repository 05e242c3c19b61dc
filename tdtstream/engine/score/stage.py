"""The score stage: decide each vector against every live event."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec.structs import replace

from tdtstream.core import cuts, vectors
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import Incompatible, require_format
from tdtstream.core.event import Settings
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.backgrounds import load_background
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.scoring.base import Scorer, Scores
from tdtstream.scoring.compiled.scorer import CompiledScorer
from tdtstream.scoring.decisions import decide
from tdtstream.scoring.model import Model, SharedBackground, anchor_of, build_model, with_prominence
from tdtstream.stores.base import Store
from tdtstream.stores.memory import MemoryStore


class Score:
    """Holds a model of each event, and keeps up with the store. Not safe for threads.

    With `holds`, it is one shard: it models and decides only the events whose ids that function accepts.
    """

    def __init__(
        self,
        store: Store,
        profile: Profile,
        scorer: Callable[[Profile], Scorer] = CompiledScorer,
        *,
        holds: Callable[[str], bool] = lambda event_id: True,
    ) -> None:
        self.store = store
        self.profile = profile
        self.models: dict[str, Model] = {}
        """Every event that is not idle."""
        self.not_negatives: dict[str, Sequence[int]] = {}
        """For an evaluation's clean backgrounds: by event, the seqs to keep out of its negatives."""
        self._holds = holds
        self._new_scorer = scorer
        self._scorer = scorer(profile)
        self._cursor: int | None = None
        self._horizon = 0
        """The last cut that the scored stories have passed."""
        self._backgrounds: WeakValueDictionary[int, SharedBackground] = WeakValueDictionary()

    def prepare(self) -> None:
        """Load the events and compile the scorer, so that the first batch is as quick as any."""
        self.refresh()
        self._scorer.prepare()
        store = MemoryStore()
        story = Ingest(store, self.profile.analyser).weigh(Story("trial", "2000"))
        Score(store, self.profile, self._new_scorer).trial(story)

    def refresh(self) -> None:
        """Pick up the events that were added, changed or removed."""
        changes = self.store.changes(self._cursor, self._holds)
        gone = self.models.keys() - {d.id for d in changes.changed} if changes.complete else changes.removed
        for event_id in gone:
            self._drop(event_id)
        for definition in changes.changed:
            known = self.models.get(definition.id)
            self._put(definition, known and with_prominence(known, definition, self.profile))
        self._cursor = changes.cursor

    def process(
        self, stories: Sequence[Weighed], everything: bool = False, now: datetime | None = None
    ) -> list[Decision]:
        """Decisions in story order: YES and retractions, and NO too if `everything`."""
        return [
            decision
            for part, scores in self.scores(stories, everything)
            for decision in decide(self.profile, part, scores, everything, now)
        ]

    def scores(
        self, stories: Sequence[Weighed], everything: bool = False, share: float = 1.0
    ) -> Iterator[tuple[Sequence[Weighed], Scores]]:
        """The stories in parts, split where they pass a cut, each with its scores before any rule is applied.

        The scores are of the pairs that reach that `share` of their threshold, or of all if `everything`.
        """
        self._check(stories)
        start = 0
        while start < len(stories):
            self._advance(cuts.last_cut(max(stories[start].seq - 1, 0)))
            end = start + 1
            limit = cuts.next_cut(self._horizon)
            while end < len(stories) and stories[end].seq <= limit:
                end += 1
            part, start = stories[start:end], end
            yield part, self._scorer.score(self._scorable(part), everything, share)

    def again(self, part: Sequence[Weighed], changed: Mapping[str, int], everything: bool) -> Scores:
        """The scores of the events that have changed, each for the stories of a part after the row given for it."""
        self.refresh()
        for event_id in changed.keys() & self.models.keys():
            self._few.put(self.models[event_id])
        start = min(changed.values()) + 1
        scores = self._few.score(self._scorable(part[start:]), everything)
        for event_id in changed:
            self._few.remove(event_id)
        scores = scores._replace(story=scores.story + start)
        return scores.where(scores.story > scores.for_each_pair(changed, len(part)))

    @cached_property
    def _few(self) -> Scorer:
        return self._new_scorer(self.profile)

    def model(self, definition: Definition, cut: int | None = None) -> Model:
        """The model of an event as it is now, or on the background at a `cut`. A draft is taken as registered now."""
        seq = self.store.seq()
        if definition.registered is None:
            definition = replace(definition, registered=seq)
        if cut is None:
            return self._build(definition, seq)
        return build_model(definition, self._background(cut, cut), self.profile)

    def trial(self, story: Weighed, now: datetime | None = None) -> Decision:
        """Decide a story in full against an event made of itself, to show that scoring works."""
        examples = (Example(story.story, story.vector),)
        model = self.model(
            Definition(id="trial", version=1, settings=Settings(), analyser=story.analyser, examples=examples)
        )
        scorer, later = self._new_scorer(self.profile), [replace(story, seq=model.registered + 1)]
        self._check(later)
        scorer.put(model)
        (decision,) = decide(self.profile, later, scorer.score(later, True), True, now)
        decision["seq"] = story.seq
        return decision

    def _scorable(self, stories: Sequence[Weighed]) -> list[Weighed]:
        """A retraction keeps its place, with a seq that no event was registered before."""
        return [replace(story, seq=0) if story.kind == "retraction" else story for story in stories]

    def _check(self, stories: Sequence[Weighed]) -> None:
        name = self.profile.analyser.name
        for story in stories:
            require_format("a story's vector", story.format, vectors.FORMAT)
            if story.analyser != name:
                raise Incompatible(
                    f"story {story.story.id!r} was weighed by analyser {story.analyser}, but the profile has {name}"
                )

    def _advance(self, cut: int) -> None:
        """Catch up with the events, and model again those that warm up or lose their background at this cut."""
        before, self._horizon = self._horizon, max(self._horizon, cut)
        try:
            self.refresh()
            if cut > before:
                self._move_events()
        except BaseException:
            self._horizon = before
            raise

    def _move_events(self) -> None:
        for cut, background in list(self._backgrounds.items()):
            if background.cut != cut:  # it stood in for one that was gone, and a better one may have come
                del self._backgrounds[cut]
        for model in list(self.models.values()):
            moves = (
                self._background(model.anchor, max(self._horizon, model.registered)) is not model.background
            )
            if moves and (definition := self.store.event(model.id)):
                self._put(definition)

    def _put(self, definition: Definition, model: Model | None = None) -> None:
        if definition.idle:
            self._drop(definition.id)
        else:
            model = self.models[definition.id] = model or self._build(definition, self._horizon)
            self._scorer.put(model)

    def _drop(self, event_id: str) -> None:
        self.models.pop(event_id, None)
        self._scorer.remove(event_id)

    def _build(self, definition: Definition, seq: int) -> Model:
        background = self._background(
            anchor_of(definition, self.profile), max(seq, definition.registered or 0)
        )
        return build_model(definition, background, self.profile, self.not_negatives.get(definition.id, ()))

    def _background(self, anchor: int, seq: int) -> SharedBackground:
        cut = cuts.cut_for(anchor, seq)
        background = self._backgrounds.get(cut)
        if background is None:
            loaded = load_background(self.store, cut)
            background = self._backgrounds.get(loaded.cut)
            if background is None:
                background = SharedBackground(loaded)
            self._backgrounds[cut] = self._backgrounds[loaded.cut] = background
        return background
