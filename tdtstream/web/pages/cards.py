"""Prepares a story for display, as a card: clipped, and with chosen words highlighted."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from markupsafe import Markup
from msgspec.structs import replace

from tdtstream.core.decision import Decision
from tdtstream.core.query.tree import Or, Phrase, Query, phrases
from tdtstream.core.query.words import pieces
from tdtstream.core.story import Story, clipped
from tdtstream.core.vectors import Weighed, time_of, when
from tdtstream.database.stories import Stories
from tdtstream.database.story_state import story_states, version_in
from tdtstream.desk.desk import Desk
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.mentions import Mentions, Range
from tdtstream.web.filters import highlighted

SNIPPET = 260
ARTICLE = 20_000
_TITLE = 300
_SEARCHED_CHARACTERS = 3_000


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
    desk: Desk, story: Story, time: datetime | None, marked: Query | None = None, length: int = SNIPPET
) -> Card:
    """What the query finds is highlighted. A snippet starts at the sentence with the first mark, however late."""
    in_title, in_text = _marks(desk, story, marked) if marked else ([], [])
    start, first = 0, in_text[0][0] if in_text else 0
    if length == SNIPPET < len(story.text) and first > SNIPPET // 2:
        before = story.text[first - SNIPPET // 2 : first]
        breaks = [found.end() for found in re.finditer(r"[.!?]\s+|[。\n]", before)]
        start = first - len(before) + (breaks[-1] if breaks else before.find(" ") + 1)
    title = highlighted(clipped(story.title, _TITLE), in_title)
    text = highlighted(clipped(story.text[start:], length), [[at - start for at in mark] for mark in in_text])
    return Card(story, time, title, "… " + text if start else text, len(story.text) > start + length)


def any_of(words: Iterable[str]) -> Query | None:
    """A query for marking every form of these words or phrases."""
    parts = tuple(Phrase(split, "", each) for each in words if (split := tuple(pieces(each)[1::2])))
    return Or(parts) if parts else None


def article(desk: Desk, story: Weighed, marked: Query | None = None, whole: bool = False) -> Card:
    """A card with the full text. A very long story is clipped, unless `whole` is set."""
    time = time_of(story) if story.arrived or story.story.published else None
    length = len(story.story.text) + SNIPPET if whole else ARTICLE
    return with_warnings(desk, [card(desk, story.story, time, marked, length)])[0]


def of_outlines(desk: Desk, outlines: Sequence[Weighed], marked: Query | None = None) -> list[Card]:
    return with_warnings(
        desk, [card(desk, each.story, time_of(each), marked) for each in desk.recent.whole(outlines)]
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
        time, opening = when(decided.story.published, decided.arrived), story.text[:_SEARCHED_CHARACTERS]
        shown = card(desk, replace(story, text=opening), time, any_of(decision["terms"]))._replace(
            story=story
        )
        if "marks" in decision and decision["sentence"] != story.title:
            shown = shown._replace(text=highlighted(decision["sentence"], decision["marks"]))
        cards[decision["id"]] = shown
    return cards


def _marks(desk: Desk, story: Story, query: Query) -> tuple[list[Range], list[Range]]:
    """If the story does not match the whole query, each phrase that it has is marked."""
    mentions = Mentions(story, Analyser.of(desk.profile.analyser).language_of(story))
    return mentions.marks(mentions.find(query) or tuple(map(mentions.spans, phrases(query))))
