"""The rules that overrule a score: an event's query, required and excluded words, sources and counter-examples."""

from collections.abc import Iterator
from functools import cached_property

from tdtstream.core.event import Settings
from tdtstream.core.query.parser import parse
from tdtstream.core.vectors import Weighed, is_after
from tdtstream.scoring import matrix
from tdtstream.scoring.model import Model
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.mentions import Mention, Mentions
from tdtstream.text.words import is_unspaced


class Rules:
    """Applies any event's rules to one story."""

    def __init__(self, analyser: Analyser, weighed: Weighed) -> None:
        self._analyser = analyser
        self.weighed = weighed

    def is_due(self, model: Model) -> bool:
        """Whether the story gets a decision at all. An example gets none, nor does a story after the event's expiry."""
        weighed, expires = self.weighed, model.settings.expires
        if weighed.kind == "backfill":
            return True
        if expires and is_after(weighed, expires):
            return False
        return weighed.seq not in model.own_seqs

    def allows(self, model: Model) -> bool:
        """Whether the story gets a YES if its score reaches the threshold."""
        return self.is_due(model) and not self.objection(model)

    def objection(self, model: Model) -> str | None:
        """Return the first reason why the event rules the story out, or None."""
        settings = model.settings
        if (
            settings.query
            or settings.sources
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
            cosines = matrix.cosines([self.weighed.vector], [*model.examples, *model.counter_examples])[0]
            if cosines[len(model.examples) :].max() > cosines[: len(model.examples)].max():
                yield "it is closer to a rejected story than to any example"

    def by_settings(self, settings: Settings) -> Iterator[str]:
        """The objections that come from the event's query, sources and words."""
        if settings.query and self.mentions.find(parse(settings.query)) is None:
            yield "it does not match the query"
        yield from self.by_lists(settings)

    def mention(self, query: str) -> Mention | None:
        """Return None if the story does not match the query."""
        found = self.mentions.find(parse(query))
        return None if found is None else self.mentions.mention(found)

    @cached_property
    def mentions(self) -> Mentions:
        story = self.weighed.story
        return Mentions(story, self._analyser.language_of(story))

    def by_lists(self, settings: Settings) -> Iterator[str]:
        """The objections that come from the event's lists of sources and words."""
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
        source = (self.weighed.story.source or "").strip().casefold()
        return any(source == other.strip().casefold() for other in sources)

    def _says(self, phrase: str) -> bool:
        stems = " ".join(self._analyser.language_of(self.weighed.story).stems(phrase))
        # A lone character of an unspaced script stands inside the story's character pairs.
        return (stems if is_unspaced(stems) else f" {stems} ") in self._stems

    @cached_property
    def _stems(self) -> str:
        story = self.weighed.story
        language = self._analyser.language_of(story)
        return "|".join(f" {' '.join(language.stems(part))} " for part in (story.title, story.text))
