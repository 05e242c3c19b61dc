"""What a briefing holds. The API returns these types as JSON."""

from datetime import date, datetime, tzinfo
from math import log2

import msgspec

from tdtstream.core.addresses import is_web_address
from tdtstream.core.decision import Decision, headline_and_sentence
from tdtstream.database.timeline import TimelineEntry

_OUTLETS_NAMED = 3
_MAJOR, _CHANGED_FACT, _OFF_SUBJECT = 3.0, 1.5, 0.25
"""Factors on an item's weight."""
_MAIN_TERMS = 4
CONFIRMED = 7.0
"""The relevance of a story that a person chose. It is that of a very clear match."""
UPDATED = "updated"
"""The remark on a story whose words have changed. Most such changes, like a higher toll, correct no mistake."""


class BriefingItem(msgspec.Struct, frozen=True, kw_only=True):
    """One piece of news, as its first report gave it. `stories` counts every story that reports it."""

    event_id: str
    development: str | None
    changes_a_fact: bool = False
    time: datetime
    """The story's own time."""
    day: date
    """The day on which its story became available, free of embargo. For a key moment, the day it happened."""
    headline: str
    sentence: str
    story_id: str
    seq: int = 0
    """The version of the story that it quotes, or 0 if that is not known."""
    source: str | None
    url: str | None
    corrected: bool = False
    outlets: list[str]
    stories: int = 1
    weight: float = 0
    """How much it matters, compared with its event's other items."""
    relevance: float = CONFIRMED
    """The story's score divided by its event's threshold."""
    key_moment: bool = False
    """If true, only `sentence` tells the news. The story may be a later one that looks back."""
    remark: str = ""
    """A warning to show with it, such as "updated"."""
    comment: str = ""
    """What an editor says about it."""

    @property
    def summary(self) -> str:
        """The news in one line."""
        return self.sentence if self.key_moment else self.headline

    @property
    def coverage(self) -> str:
        """The outlet that reported it first, and then the others."""
        first, others = self.outlets[:1], self.outlets[1:]
        rest = len(others) - _OUTLETS_NAMED
        also = ", ".join(others[:_OUTLETS_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
        return "; also ".join(filter(None, [*first, also]))


class BriefingSection(msgspec.Struct, frozen=True):
    event_id: str
    name: str
    items: list[BriefingItem]
    """The earliest first."""
    left_out: int = 0
    """How many more developments there was no room for."""


class Briefing(msgspec.Struct, frozen=True):
    """The news from `first_day` to `last_day`, both included.

    The event with the weightiest news comes first, and events without news are left out.
    """

    title: str
    first_day: date
    last_day: date
    time_zone: str
    events: list[BriefingSection]
    events_left_out: int = 0
    """How many more events had news, but no room."""
    top: list[BriefingItem] = []
    """The main item of each of the first few events. It is empty if the briefing is short, or has one event."""
    introduction: str = ""
    """An editor's opening words."""

    @property
    def period(self) -> str:
        return " to ".join(dict.fromkeys(long_date(day) for day in (self.first_day, self.last_day)))


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def relevance_of(decision: Decision) -> float:
    """Return score / threshold, at least 1. A match with no score was confirmed by a person."""
    score, threshold = decision["score"], decision["threshold"]
    return round(max(score / threshold, 1), 3) if score and threshold else CONFIRMED


def weight_of(decision: Decision, *, outlets: int, major: bool, changes_a_fact: bool = False) -> float:
    """Return an item's weight, which grows with its outlets and relevance.

    Major news and changed facts weigh more. See "How items are chosen" in docs/briefings.md.
    """
    factor = (_MAJOR if major else 1) * (_CHANGED_FACT if changes_a_fact else 1)
    factor *= 1 if _names_its_subject(decision) else _OFF_SUBJECT
    return round(factor * (1 + log2(max(outlets, 1))) * log2(1 + relevance_of(decision)), 3)


def _names_its_subject(decision: Decision) -> bool:
    """Whether the headline or the sentence has one of the main terms that matched.

    A teaser for another story has none of them.
    """
    shown, source = (
        " ".join(headline_and_sentence(decision)).casefold(),
        (decision["source"] or "").casefold(),
    )
    terms = [term for term in map(str.casefold, decision["terms"]) if term != source][:_MAIN_TERMS]
    return not terms or any(term in shown for term in terms)


def item_of(entry: TimelineEntry, zone: tzinfo) -> BriefingItem:
    lead, outlets = entry.lead.decision, entry.outlets
    return BriefingItem(
        event_id=lead["event_id"] or "",
        development=lead.get("development"),
        changes_a_fact=entry.changes_a_fact,
        time=entry.time.astimezone(zone) if entry.time.year > 1 else entry.time,
        day=entry.first.day_told(zone),
        headline=entry.headline,
        sentence=entry.sentence,
        story_id=lead["story_id"],
        seq=lead["seq"],
        source=lead["source"],
        url=lead["url"] if is_web_address(lead["url"] or "") else None,
        corrected=entry.lead.corrected,
        outlets=outlets,
        stories=1 + len(entry.others),
        weight=weight_of(lead, outlets=len(outlets), major=entry.major, changes_a_fact=entry.changes_a_fact),
        relevance=relevance_of(lead),
        remark=UPDATED if entry.lead.corrected else "",
    )
