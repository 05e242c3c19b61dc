"""A story as a page shows it, with some of its words marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from tdtstream.core.decision import Decision
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.desk.desk import Desk
from tdtstream.desk.matches import Match
from tdtstream.engine.rescore.recent import time_of
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.languages import Language
from tdtstream.text.words import is_unspaced

SNIPPET = 260
ARTICLE = 20_000
_TITLE = 300
_SEARCHED = 3_000
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡«»¿।،\u2010-\u205e\u3000-\u3004\u3008-\u301f！（），：；？]{1,80}")


class Card(NamedTuple):
    story: Story
    time: datetime | None
    title: Markup
    text: Markup
    cut: bool = False
    """Whether the story has more text."""

    @property
    def embargoed(self) -> bool:
        return bool(self.story.embargoed and self.story.embargoed > datetime.now(UTC))


def card(
    desk: Desk, story: Story, time: datetime | None, words: Iterable[str] = (), length: int = SNIPPET
) -> Card:
    """Any form of the words is marked. A snippet begins at the first sentence that has one."""
    language = Analyser.of(desk.profile.analyser).language_of(story)
    terms = {term for word in words for term, _ in _spelt(language, word)}
    start = 0
    if length == SNIPPET < len(story.text):
        first = next(_spans(language, story.text[:_SEARCHED], terms), (0, 0))[0]
        if first > SNIPPET // 2:
            before = story.text[first - SNIPPET // 2 : first]
            breaks = [found.end() for found in re.finditer(r"[.!?]\s+|[。\n]", before)]
            start = first - len(before) + (breaks[-1] if breaks else before.find(" ") + 1)
    title, text = (
        _clipped(story.title, _TITLE),
        ("… " if start else "") + _clipped(story.text[start:], length),
    )
    cut = len(story.text) > start + length
    return Card(story, time, _marked(language, title, terms), _marked(language, text, terms), cut)


def article(desk: Desk, story: Weighed, words: Iterable[str] = (), whole: bool = False) -> Card:
    """A story to read. A very long one is cut, unless the reader has asked for the `whole`."""
    time = time_of(story) if story.arrived or story.story.published else None
    return card(desk, story.story, time, words, len(story.story.text) + SNIPPET if whole else ARTICLE)


def of_outlines(desk: Desk, outlines: Sequence[Weighed], query: str = "") -> list[Card]:
    return [card(desk, each.story, time_of(each), query.split()[:30]) for each in desk.recent.whole(outlines)]


def of_decisions(desk: Desk, decisions: Sequence[Decision]) -> dict[str, Card]:
    """By the decision's id. Of a story that is no longer retained, there is what its decision says."""
    stories, cards = desk.recent.stories([decision["seq"] for decision in decisions]), {}
    for decision in decisions:
        story = stories.get(decision["seq"])
        match = Match(decision)
        if story is None or story.id != match.story_id:
            title, source, url = decision["title"], decision["source"], decision["url"]
            story = Story(match.story_id, title, source=source, url=url, embargoed=match.embargoed)
        cards[decision["id"]] = card(desk, story, match.time, decision["terms"])
    return cards


def headline(story: Story, length: int = 80) -> str:
    return _clipped(" ".join((story.headline or story.id).split()), length)


def _clipped(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    space = text.rfind(" ", length * 3 // 4, length)
    return text[: space if space > 0 else length] + "…"


def _marked(language: Language, text: str, terms: set[int]) -> Markup:
    """Spans that overlap, as pairs of Chinese characters do, make one mark."""
    spans: list[list[int]] = []
    for start, end in _spans(language, text[:ARTICLE], terms):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], Markup("<mark>{}</mark>").format(text[start:end])]
        done = end
    return Markup().join([*pieces, text[done:]])


def _spans(language: Language, text: str, terms: set[int]) -> Iterator[tuple[int, int]]:
    for found in _WORD.finditer(text if terms else ""):
        spelt, at = _spelt(language, found[0]), 0
        for term, word in spelt:
            if len(spelt) == 1 and not is_unspaced(word):
                start, end = found.span()
            elif (at := found[0].lower().find(word, at)) >= 0:
                start, end = found.start() + at, found.start() + at + len(word)
            else:
                at = 0
                continue
            if term in terms:
                yield start, end


@lru_cache(maxsize=2**14)
def _spelt(language: Language, token: str) -> list[tuple[int, str]]:
    terms, words = language.spelt(token)
    return list(zip(plain(terms).tolist(), words, strict=True))
