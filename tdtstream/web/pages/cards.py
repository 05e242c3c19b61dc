"""Prepares a story for display, as a card: clipped, and with chosen words highlighted."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from tdtstream.core.decision import Decision
from tdtstream.core.story import Story, clipped
from tdtstream.core.vectors import Weighed, time_of, when
from tdtstream.database.stories import Stories
from tdtstream.database.story_state import story_states, version_in
from tdtstream.desk.desk import Desk
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.languages import Language
from tdtstream.text.words import is_unspaced

SNIPPET = 260
ARTICLE = 20_000
_TITLE = 300
_SEARCHED_CHARACTERS = 3_000
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡«»¿।،\u2010-\u205e\u3000-\u3004\u3008-\u301f！（），：；？]{1,80}")


class Card(NamedTuple):
    story: Story
    time: datetime | None
    title: Markup
    text: Markup
    cut: bool = False
    """Whether the story has more text."""
    warning: str = ""
    """Why a reader should not rely on it, if it is a copy whose original has changed."""

    @property
    def embargoed(self) -> bool:
        return bool(self.story.embargoed and self.story.embargoed > datetime.now(UTC))


def card(
    desk: Desk, story: Story, time: datetime | None, words: Iterable[str] = (), length: int = SNIPPET
) -> Card:
    """Every form of the `words` is highlighted. A snippet starts at the first sentence that has one of them."""
    language = Analyser.of(desk.profile.analyser).language_of(story)
    terms = {term for word in words for term, _ in _terms_in(language, word)}
    start = 0
    if length == SNIPPET < len(story.text):
        first = next(_spans(language, story.text[:_SEARCHED_CHARACTERS], terms), (0, 0))[0]
        if first > SNIPPET // 2:
            before = story.text[first - SNIPPET // 2 : first]
            breaks = [found.end() for found in re.finditer(r"[.!?]\s+|[。\n]", before)]
            start = first - len(before) + (breaks[-1] if breaks else before.find(" ") + 1)
    title = clipped(story.title, _TITLE)
    text = ("… " if start else "") + clipped(story.text[start:], length)
    cut = len(story.text) > start + length
    return Card(story, time, _highlighted(language, title, terms), _highlighted(language, text, terms), cut)


def article(desk: Desk, story: Weighed, words: Iterable[str] = (), whole: bool = False) -> Card:
    """A card with the full text. A very long story is clipped, unless `whole` is set."""
    time = time_of(story) if story.arrived or story.story.published else None
    length = len(story.story.text) + SNIPPET if whole else ARTICLE
    return with_warnings(desk, [card(desk, story.story, time, words, length)])[0]


def of_outlines(desk: Desk, outlines: Sequence[Weighed], query: str = "") -> list[Card]:
    words = query.split()[:30]
    return with_warnings(
        desk, [card(desk, each.story, time_of(each), words) for each in desk.recent.whole(outlines)]
    )


def with_warnings(desk: Desk, cards: Collection[Card]) -> list[Card]:
    """Mark the copies of stories that have since been corrected or withdrawn."""
    warnings = {}
    for story_id, state in story_states(desk.backend.database, [each.story.id for each in cards]).items():
        if state.original_withdrawn or state.original_corrected:
            warnings[story_id] = "Original withdrawn" if state.original_withdrawn else "Before the correction"
    return [each._replace(warning=warnings.get(each.story.id, "")) for each in cards]


def of_decisions(desk: Desk, decisions: Sequence[Decision]) -> dict[str, Card]:
    """Cards by decision id. If a story's text is neither on file nor retained, its card has none."""
    stories = Stories(desk.backend.database).whole(decision["story_id"] for decision in decisions)
    missing = [each["seq"] for each in decisions if (each["story_id"], each["seq"]) not in stories]
    stories |= {(story.id, seq): story for seq, story in desk.recent.stories(missing).items()}
    cards = {}
    for decision in decisions:
        decided = version_in(decision)
        story = stories.get((decided.story.id, decided.seq), decided.story)
        cards[decision["id"]] = card(
            desk, story, when(decided.story.published, decided.arrived), decision["terms"]
        )
    return cards


def _highlighted(language: Language, text: str, terms: set[int]) -> Markup:
    """Overlapping spans, such as pairs of Chinese characters, are merged into one highlight."""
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
    """Where the terms occur in the text. A run of unspaced script holds several terms, each with its own span."""
    for found in _WORD.finditer(text if terms else ""):
        pieces, at = _terms_in(language, found[0]), 0
        for term, word in pieces:
            if len(pieces) == 1 and not is_unspaced(word):
                start, end = found.span()
            elif (at := found[0].lower().find(word, at)) >= 0:
                start, end = found.start() + at, found.start() + at + len(word)
            else:
                at = 0
                continue
            if term in terms:
                yield start, end


@lru_cache(maxsize=2**14)
def _terms_in(language: Language, token: str) -> list[tuple[int, str]]:
    terms, words = language.spelt(token)
    return list(zip(plain(terms).tolist(), words, strict=True))
