"""Matches, developments and stories as the flat records that programs get, from the API and from `Tracker`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import cast

import msgspec

from tdtstream.briefing.model import BriefingItem, item_of
from tdtstream.core.decision import Decision, iso
from tdtstream.core.query.tree import Query
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.database.match import Match
from tdtstream.database.story_state import story_states
from tdtstream.database.timeline import TimelineEntry
from tdtstream.desk.desk import Desk
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.mentions import Mentions, Range


class CurrentMatch(Decision):
    """The latest decision on a story, with the headline of its latest version and with what holds now.

    `standing` says whether it still counts as a match. `verdict` is a person's Yes or No, and `judged`
    is the id of the story that they judged: this story, its original or a copy. The two fields that begin
    with `original` are for a copy, and say what has become of the story that it copied. `time` is the story's
    date, or its arrival if that is earlier.
    """

    time: str
    standing: bool
    verdict: bool | None
    judged: str | None
    corrected: bool
    withdrawn: bool
    original_withdrawn: bool


def current_match(match: Match) -> CurrentMatch:
    return {
        **match.decision,
        "development": match.development,
        "time": cast(str, iso(match.time)),
        "standing": match.standing,
        "verdict": match.verdict,
        "judged": match.judged,
        "corrected": match.corrected,
        "withdrawn": match.withdrawn,
        "original_corrected": match.original_corrected,
        "original_withdrawn": match.original_withdrawn,
    }


class NewsItem(BriefingItem, frozen=True, kw_only=True):
    """A development's first report, or a change in one of its facts.

    `told` is when its story was first available and free of any embargo.
    """

    told: datetime
    major: bool


def news_item(entry: TimelineEntry) -> NewsItem:
    fields = msgspec.structs.asdict(item_of(entry, UTC))
    fields["development"] = entry.lead.development
    return NewsItem(**fields, told=entry.first.told, major=entry.major)


class Retained(msgspec.Struct):
    """A story's latest version. The two fields that begin with `original` are for a copy.

    In the results of a query, `sentence` and `marks` show the mention, as in a watch's decision.
    """

    story: Story
    seq: int
    arrived_at: datetime | None
    copy_of: str | None
    original_corrected: bool = False
    original_withdrawn: bool = False
    sentence: str = ""
    marks: Sequence[Range] = ()


def retained(desk: Desk, stories: Sequence[Weighed], query: Query | None = None) -> list[Retained]:
    analyser = Analyser.of(desk.profile.analyser)
    states = story_states(desk.backend.database, [each.story.id for each in stories if each.copy_of])
    records = [Retained(each.story, each.seq, each.arrived, each.copy_of) for each in stories]
    for record in records:
        if state := states.get(record.story.id):
            record.original_corrected = state.original_corrected
            record.original_withdrawn = state.original_withdrawn
        if query is not None:
            mentions = Mentions(record.story, analyser.language_of(record.story))
            mention = mentions.mention(mentions.find(query) or ())
            record.sentence, record.marks = mention.sentence, mention.marks
    return records
