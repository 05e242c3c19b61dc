"""Match a query against one story, and say where."""

from bisect import bisect_left
from collections.abc import Iterable

from tdtstream.core.query.tree import And, Near, Not, Or, Phrase, Query
from tdtstream.core.story import Story
from tdtstream.text.languages import Language
from tdtstream.text.search.tokens import Tokens, reading

Span = tuple[int, int]
"""The place of a phrase's first word, and the place after its last."""
Occurrences = list[list[Span]]
"""For each phrase that makes a query hold, its spans in ascending order."""


class Matcher(Tokens):
    """A story that is ready to meet any number of queries."""

    def __init__(self, story: Story, its_language: Language) -> None:
        super().__init__(story, its_language)
        self._spans: dict[Phrase, list[Span]] = {}

    def find(self, query: Query) -> Occurrences | None:
        """Return None if the story does not match."""
        if isinstance(query, Phrase):
            spans = self.spans(query)
            return [spans] if spans else None
        if isinstance(query, And):
            return self._all(query.parts)
        if isinstance(query, Or):
            holding = [found for found in map(self.find, query.parts) if found is not None]
            return [spans for found in holding for spans in found] if holding else None
        if isinstance(query, Not):
            return [] if self.find(query.part) is None else None
        return self._near(query)

    def spans(self, phrase: Phrase) -> list[Span]:
        if (spans := self._spans.get(phrase)) is None:
            first, *others = reading(phrase, self.language)
            starts = self.places(first)
            for offset, token in enumerate(others, 1):
                starts = [start for start in starts if self.has_at(start + offset, token)]
            length = len(phrase.words)
            spans = self._spans[phrase] = [(start, start + length) for start in starts]
        return spans

    def _all(self, parts: Iterable[Query]) -> Occurrences | None:
        occurrences = []
        for part in parts:
            if (found := self.find(part)) is None:
                return None
            occurrences += found
        return occurrences

    def _near(self, near: Near) -> Occurrences | None:
        """Keep the spans of each side that have a span of the other side near them."""
        if not (left := self.find(near.parts[0])) or not (right := self.find(near.parts[1])):
            return None
        kept = [
            [span for span in spans if any(self._is_near(span, each, near.distance) for each in others)]
            for side, others in ((left, right), (right, left))
            for spans in side
        ]
        return list(filter(None, kept)) or None

    def _is_near(self, span: Span, others: list[Span], distance: int) -> bool:
        """Whether one of the others, which are of equal length, is near the span. It must not overlap the span."""
        (start, end), length = span, others[0][1] - others[0][0]
        first, last = (
            (0, self.text_start - 1) if start < self.text_start else (self.text_start, self.text_end)
        )
        before = max(start - length - distance, first), start - length
        after = end, min(end + distance, last)
        for earliest, latest in (before, after):
            at = bisect_left(others, (earliest, 0))
            if at < len(others) and others[at][0] <= latest:
                return True
        return False
