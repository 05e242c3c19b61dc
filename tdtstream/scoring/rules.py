"""The rules that overrule a score: an event's required and excluded words, its sources, and its counter-examples."""

from collections.abc import Iterator
from functools import cached_property

from tdtstream.core.event import Settings
from tdtstream.core.vectors import Weighed
from tdtstream.scoring import matrix
from tdtstream.scoring.model import Model
from tdtstream.text.analyser import Analyser
from tdtstream.text.words import is_unspaced


class Rules:
    """Applies any event's rules to one story."""

    def __init__(self, analyser: Analyser, weighed: Weighed) -> None:
        self._analyser = analyser
        self._weighed = weighed

    def is_due(self, model: Model) -> bool:
        """Whether the story gets a decision at all. An example gets none, nor does a story after the event's expiry.

        Expiry goes by the story's arrival. A replay has no arrival times, so there it goes by each story's own date.
        """
        weighed, expires = self._weighed, model.settings.expires
        if weighed.kind == "backfill":
            return True
        if expires and (time := weighed.arrived or weighed.story.published) and time > expires:
            return False
        return weighed.seq not in model.own_seqs

    def allows(self, model: Model) -> bool:
        """Whether the story gets a YES if its score reaches the threshold."""
        return self.is_due(model) and not self.objection(model)

    def objection(self, model: Model) -> str | None:
        """Return the first reason why the event rules the story out, or None."""
        settings = model.settings
        if (
            settings.sources
            or settings.exclude_sources
            or settings.require
            or settings.exclude
            or model.counter_examples
        ):
            return next(self.objections(model), None)
        return None

    def objections(self, model: Model) -> Iterator[str]:
        yield from self.by_settings(model.settings)
        if model.counter_examples:
            cosines = matrix.cosines([self._weighed.vector], [*model.examples, *model.counter_examples])[0]
            if cosines[len(model.examples) :].max() > cosines[: len(model.examples)].max():
                yield "it is closer to a rejected story than to any example"

    def by_settings(self, settings: Settings) -> Iterator[str]:
        """The objections that come from the event's sources and words."""
        if settings.sources and not self._is_from(settings.sources):
            yield "its source is not among the event's sources"
        if settings.exclude_sources and self._is_from(settings.exclude_sources):
            yield "its source is excluded"
        for phrase in settings.require:
            if not self._says(phrase):
                yield f"it lacks the required words: {phrase}"
        for phrase in settings.exclude:
            if self._says(phrase):
                yield f"it has the excluded words: {phrase}"

    def _is_from(self, sources: tuple[str, ...]) -> bool:
        source = (self._weighed.story.source or "").strip().casefold()
        return any(source == other.strip().casefold() for other in sources)

    def _says(self, phrase: str) -> bool:
        stems = " ".join(self._analyser.language_of(self._weighed.story).stems(phrase))
        # A lone character of an unspaced script stands inside the story's character pairs.
        return (stems if is_unspaced(stems) else f" {stems} ") in self._stems

    @cached_property
    def _stems(self) -> str:
        story = self._weighed.story
        language = self._analyser.language_of(story)
        return "|".join(f" {' '.join(language.stems(part))} " for part in (story.title, story.text))
