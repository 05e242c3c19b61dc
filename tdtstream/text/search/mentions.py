"""Show what a query found in a story: the characters to mark, and the sentence with the mention."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain

import msgspec

from tdtstream.core.story import Story
from tdtstream.text.languages import Language
from tdtstream.text.search.matching import Matcher, Occurrences, Span, Spans
from tdtstream.text.sentences import sentence_ends, trimmed

LONGEST_SENTENCE = 400
_LEAD_IN = 120
"""A longer sentence is cut to start this many characters before its mention."""
_MOST_WORDS, _LONGEST_WORDS = 8, 100
_SPACES = re.compile(r"\s+")


Range = tuple[int, int]
"""Characters of a text, as for a slice."""
_TITLE = 2**62
"""The number of the title, when it is counted as a sentence."""


class Mention(msgspec.Struct, frozen=True, gc=False):
    sentence: str
    """Empty if the query holds by the story's source or language alone."""
    marks: Sequence[Range]
    words: Sequence[str]
    """The first occurrence of each phrase, as the story writes it."""
    salience: float
    """1 for a mention in the headline, plus about 1 - 1/n for n mentions in the text."""


class _Located(msgspec.Struct, frozen=True, gc=False):
    """The occurrences of one phrase."""

    written: str
    by_sentence: dict[int, list[Range]]
    in_text: int


class Mentions(Matcher):
    """A matcher that also turns the places of words into characters. What many queries share is worked out once."""

    def __init__(self, story: Story, its_language: Language) -> None:
        super().__init__(story, its_language)
        self._mentions: dict[Occurrences, Mention] = {}
        self._located: dict[Spans, _Located] = {}
        self._lines: dict[int, tuple[str, int] | None] = {}

    def marks(self, found: Occurrences) -> tuple[list[Range], list[Range]]:
        """Everything to mark in the title, and in the text."""
        spans = list(chain.from_iterable(found))
        title = [self._characters(span) for span in spans if span[0] < self.text_start]
        text = [self._characters(span) for span in spans if self.text_start <= span[0] < self.text_end]
        return _merged(title), _merged(text)

    def mention(self, found: Occurrences) -> Mention:
        """Choose the first sentence of the text that has most of the phrases, or the title if the text has none."""
        if (mention := self._mentions.get(found)) is None:
            mention = self._mentions[found] = self._mention(found)
        return mention

    def _mention(self, found: Occurrences) -> Mention:
        words: list[str] = []
        phrases_in: dict[int, int] = {}
        phrases, count = [], 0
        for spans in found:
            phrase = self._located.get(spans) or self._locate(spans)
            if phrase.by_sentence and phrase.written not in words:
                words.append(phrase.written)
                count += phrase.in_text
            phrases.append(phrase.by_sentence)
            for number in phrase.by_sentence:
                phrases_in[number] = phrases_in.get(number, 0) + 1
        if not phrases_in:
            return Mention("", (), (), 0.0)
        in_title = phrases_in.pop(_TITLE, 0) > 0
        best = max(sorted(phrases_in), key=phrases_in.__getitem__) if phrases_in else _TITLE
        marks = _merged([mark for phrase in phrases for mark in phrase.get(best, ())])
        sentence, marks = self._sentence(best, marks)
        return Mention(sentence, marks, words[:_MOST_WORDS], in_title + _repetition(count))

    def _locate(self, spans: Spans) -> _Located:
        by_sentence: dict[int, list[Range]] = {}
        written, in_text = "", 0
        for span in spans if spans[0][0] < self.text_end else ():
            start, end = mark = self._characters(span)
            if span[0] < self.text_start:
                number, text = _TITLE, self.story.title
            else:
                number, text, in_text = bisect_right(self._sentence_ends, start), self.story.text, in_text + 1
            by_sentence.setdefault(number, []).append(mark)
            written = written or " ".join(text[start:end].split())[:_LONGEST_WORDS]
        self._located[spans] = located = _Located(written, by_sentence, in_text)
        return located

    def _sentence(self, number: int, marks: list[Range]) -> tuple[str, list[Range]]:
        """The sentence on one line, and the marks moved to fit it."""
        if number not in self._lines:
            self._lines[number] = _whole_line(*self._bounds(number))
        if line := self._lines[number]:
            sentence, shift = line
            if shift <= marks[0][0] and marks[-1][1] <= shift + len(sentence):
                return sentence, [(start - shift, end - shift) for start, end in marks]
        text, start, end = self._bounds(number)
        return _excerpt(text, start if start <= marks[0][0] else 0, max(end, marks[-1][1]), marks)

    def _bounds(self, number: int) -> tuple[str, int, int]:
        if number == _TITLE:
            return self.story.title, 0, len(self.story.title)
        ends = self._sentence_ends
        return self.story.text, ends[number - 1] if number else self._after_dateline, ends[number]

    def _characters(self, span: Span) -> Range:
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


@lru_cache
def _repetition(mentions: int) -> float:
    """1 - 1/n in 64ths, which add up and print without a rounding error."""
    return round(64 - 64 / (mentions or 1)) / 64


def _merged(marks: list[Range]) -> list[Range]:
    """Sort marks, and join those that touch."""
    if len(marks) < 2:
        return marks
    merged: list[Range] = []
    for start, end in sorted(marks):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _whole_line(text: str, start: int, end: int) -> tuple[str, int] | None:
    """A part of a text on one line, and the index at which that starts. None if it needs an `_excerpt`."""
    if end - start > LONGEST_SENTENCE:
        return None
    part = text[start:end].lstrip()
    line = " ".join(part.split())
    return (line, end - len(part)) if len(line) == len(part.rstrip()) else None


def _excerpt(text: str, start: int, end: int, marks: list[Range]) -> tuple[str, list[Range]]:
    """A part of a text with single spaces, cut around its first mark if it is long, and the marks moved to fit."""
    opening = closing = ""
    if end - start > LONGEST_SENTENCE:
        first, first_end = marks[0]
        if first_end - start > LONGEST_SENTENCE - _LEAD_IN and first - start > _LEAD_IN:
            start, opening = max(text.find(" ", first - _LEAD_IN, first) + 1, first - _LEAD_IN), "…"
        if end > (limit := start + LONGEST_SENTENCE - 2):
            space = text.rfind(" ", max(first_end, limit - 30), limit)
            end, closing = space if space > 0 else limit, "…"

    def line_until(at: int) -> str:
        return opening + _SPACES.sub(" ", text[start : min(at, end)].lstrip())

    moved = [(len(line_until(begin)), len(line_until(stop))) for begin, stop in marks if begin < end]
    return line_until(end).rstrip() + closing, moved
