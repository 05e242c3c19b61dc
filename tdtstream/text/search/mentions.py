"""Show what a query found in a story: the characters to mark, and the sentence with the mention."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

from tdtstream.core.decision import Marks
from tdtstream.text.search.matching import Matcher, Occurrences, Span
from tdtstream.text.sentences import sentence_ends, trimmed

LONGEST_SENTENCE = 400
_LEAD_IN = 120
"""A longer sentence is cut to start this many characters before its mention."""
_MOST_WORDS = 8
_SPACES = re.compile(r"\s+")


class Mention(NamedTuple):
    sentence: str
    """Empty if the query holds by the story's source or language alone."""
    marks: Marks
    words: list[str]
    """The first occurrence of each phrase, as the story writes it."""
    prominence: float
    """1 for a mention in the headline, plus 1 - 1/n for n mentions in the text."""


class Mentions(Matcher):
    """A matcher that also turns the places of words into characters."""

    def marks(self, found: Occurrences) -> tuple[Marks, Marks]:
        """Everything to mark in the title, and in the text."""
        spans = sorted(chain.from_iterable(found))
        title = [span for span in spans if span[0] < self.text_start]
        text = [span for span in spans if self.text_start <= span[0] < self.text_end]
        return _merged(map(self._characters, title)), _merged(map(self._characters, text))

    def mention(self, found: Occurrences) -> Mention:
        """Choose the first sentence of the text that has most of the phrases, or the title if the text has none."""
        words, in_title, count = [], [], 0
        by_sentence: dict[int, list[tuple[int, int]]] = {}
        phrases_in: dict[int, int] = {}
        for spans in found:
            if spans[0][0] >= self.text_end:
                continue
            previous = None
            for span in spans:
                characters = self._characters(span)
                if span[0] < self.text_start:
                    in_title.append(characters)
                    continue
                sentence, count = bisect_right(self._sentence_ends, characters[0]), count + 1
                by_sentence.setdefault(sentence, []).append(characters)
                if sentence != previous:
                    phrases_in[sentence], previous = phrases_in.get(sentence, 0) + 1, sentence
            words.append(self._written(spans[0]))
        words, prominence = list(dict.fromkeys(words))[:_MOST_WORDS], bool(in_title) + 1 - 1 / max(count, 1)
        if by_sentence:
            best = max(sorted(phrases_in), key=phrases_in.__getitem__)
            return Mention(*self._sentence(best, _merged(by_sentence[best])), words, prominence)
        if in_title:
            title = self.story.title
            return Mention(*_excerpt(title, 0, len(title), _merged(in_title)), words, prominence)
        return Mention("", [], [], 0.0)

    def _sentence(self, number: int, marks: Marks) -> tuple[str, Marks]:
        ends = self._sentence_ends
        start = ends[number - 1] if number else self._after_dateline * (self._after_dateline <= marks[0][0])
        return _excerpt(self.story.text, start, max(ends[number], marks[-1][1]), marks)

    def _written(self, span: Span) -> str:
        pieces, first = (self.title, 0) if span[0] < self.text_start else (self.text, self.text_start)
        return " ".join("".join(pieces[2 * (span[0] - first) + 1 : 2 * (span[1] - first)]).split())[:100]

    def _characters(self, span: Span) -> tuple[int, int]:
        ends, first = (
            (self._title_ends, 0) if span[0] < self.text_start else (self._text_ends, self.text_start)
        )
        return ends[2 * (span[0] - first)], ends[2 * (span[1] - first) - 1]

    @cached_property
    def _title_ends(self) -> list[int]:
        return list(accumulate(map(len, self.title)))

    @cached_property
    def _text_ends(self) -> list[int]:
        return list(accumulate(map(len, self.text)))

    @cached_property
    def _sentence_ends(self) -> list[int]:
        return sentence_ends(self.story.text)

    @cached_property
    def _after_dateline(self) -> int:
        first = self.story.text[: min(self._sentence_ends[0], LONGEST_SENTENCE)]
        return len(first) - len(trimmed(first, in_article=bool(self.story.title)))


def _merged(spans: Iterable[tuple[int, int]]) -> Marks:
    marks: Marks = []
    for start, end in sorted(spans):
        if marks and start <= marks[-1][1]:
            marks[-1][1] = max(marks[-1][1], end)
        else:
            marks.append([start, end])
    return marks


def _excerpt(text: str, start: int, end: int, marks: Marks) -> tuple[str, Marks]:
    """A part of a text on one line, cut around its first mark if it is long. The marks are moved to fit it."""
    opening = closing = ""
    if end - start > LONGEST_SENTENCE:
        first, first_end = marks[0]
        if first_end - start > LONGEST_SENTENCE - _LEAD_IN and first - start > _LEAD_IN:
            start, opening = max(text.find(" ", first - _LEAD_IN, first) + 1, first - _LEAD_IN), "…"
        if end > (limit := start + LONGEST_SENTENCE - 2):
            space = text.rfind(" ", max(first_end, limit - 30), limit)
            end, closing = space if space > 0 else limit, "…"
        marks = [[begin, min(stop, end)] for begin, stop in marks if begin < end]
    part = text[start:end]
    stripped = part.strip()
    line = " ".join(stripped.split())
    if len(line) == len(stripped):
        shift = end - len(part.lstrip()) - len(opening)
        marks = [[begin - shift, stop - shift] for begin, stop in marks]
    else:
        marks = [[len(opening + _SPACES.sub(" ", text[start:at].lstrip())) for at in mark] for mark in marks]
    return opening + line + closing, marks
