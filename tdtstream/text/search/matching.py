"""Match a query against one story, and say where."""

from bisect import bisect_left
from typing import cast

from tdtstream.core.query.tree import And, Near, Not, Or, Phrase, Query
from tdtstream.core.story import Story
from tdtstream.text.languages import Language
from tdtstream.text.search.tokens import Reading, Tokens, readings

Span = tuple[int, int]
"""The place of a phrase's first word, and the place after its last."""
Spans = tuple[Span, ...]
"""Where one phrase occurs, in ascending order."""
Occurrences = tuple[Spans, ...]
"""The spans of each phrase that makes a query hold."""


class Matcher(Tokens):
    """A story that is ready to meet any number of queries."""

    def __init__(self, story: Story, its_language: Language) -> None:
        super().__init__(story, its_language)
        self._readings = readings(its_language)
        self._spans: dict[Reading, Spans] = {}

    def find(self, query: Query) -> Occurrences | None:
        """Return None if the story does not match."""
        if type(query) is Phrase:
            return (spans,) if (spans := self.spans(query)) else None
        if type(query) is And:
            every: Occurrences = ()
            for part in query.parts:
                if (found := self.find(part)) is None:
                    return None
                every += found
            return every
        if type(query) is Or:
            some = None
            for part in query.parts:
                if (found := self.find(part)) is not None:
                    some = found if some is None else some + found
            return some
        if type(query) is Not:
            return () if self.find(query.part) is None else None
        return self._near(cast(Near, query))

    def spans(self, phrase: Phrase) -> Spans:
        its_readings = self._readings[phrase]
        if len(its_readings) == 1:
            return self._spans_of(its_readings[0])
        return tuple(sorted({span for each in its_readings for span in self._spans_of(each)}))

    def _spans_of(self, tokens: Reading) -> Spans:
        if (spans := self._spans.get(tokens)) is None:
            starts, length = self.places(tokens[0]), len(tokens)
            if not starts:
                return ()
            for offset in range(1, length):
                starts = [start for start in starts if self.has_at(start + offset, tokens[offset])]
            spans = self._spans[tokens] = tuple([(start, start + length) for start in starts])
        return spans

    def _near(self, near: Near) -> Occurrences | None:
        """Keep the spans of each side that have a span of the other side near them."""
        if not (left := self.find(near.parts[0])) or not (right := self.find(near.parts[1])):
            return None
        kept = [
            tuple(span for span in spans if any(self._is_near(span, each, near.distance) for each in others))
            for side, others in ((left, right), (right, left))
            for spans in side
        ]
        return tuple(filter(None, kept)) or None

    def _is_near(self, span: Span, others: Spans, distance: int) -> bool:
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
