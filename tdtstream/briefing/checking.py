"""Check a draft's items against their stories' current state, for the editor's pages and the sender."""

from collections.abc import Callable, Container, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from tdtstream.briefing.draft import DraftItem, by_event
from tdtstream.briefing.model import UPDATED, BriefingItem
from tdtstream.core.addresses import is_web_address
from tdtstream.core.decision import headline_and_sentence
from tdtstream.database.base import Database
from tdtstream.database.match import Match
from tdtstream.database.matches import Matches
from tdtstream.database.story_state import StoryState, story_states

_RETRACTED = "the story was retracted"


class Flag(msgspec.Struct, frozen=True):
    """What has happened to an item's story since it was added: it is taken out or corrected, or has lost outlets."""

    taken_out: str = ""
    """The reason why it will not be sent."""
    current: BriefingItem | None = None
    """What the corrected story says now."""
    outlets_taken_out: list[str] = []
    """The other outlets whose reports have been retracted, rejected or corrected. They are no longer named."""


def flags_of(
    database: Database,
    items: Sequence[DraftItem],
    verdicts_of: Callable[[str], dict[str, bool] | None],
    withdrawn: Callable[[Sequence[str]], Container[str]],
) -> dict[str, Flag]:
    """Return a flag, by item id, for each item that cannot be sent as it is.

    The archive may lag, so two callbacks supply fresher facts. `verdicts_of` gives an event's verdicts by
    story id, or None if the event was removed. `withdrawn` returns those of the given story ids that ingest
    knows to be withdrawn.
    """
    story_ids = {item.report.story_id for item in items}
    states, flags = story_states(database, story_ids), {}
    gone = withdrawn([*story_ids, *(state.original for state in states.values())])
    for own in by_event(items):
        event_id = own[0].report.event_id
        verdicts = verdicts_of(event_id) if event_id else {}
        matches = Matches(database).of_stories(event_id, [item.report.story_id for item in own])
        for item in own:
            story_id = item.report.story_id
            state, match = states.get(story_id), matches.get(story_id)
            lineage = [story_id, state.original if state else story_id]
            if any(each in gone for each in lineage):
                flags[item.id] = Flag(_RETRACTED)
            elif reason := (state and _unfit(state)) or _unwanted(lineage, verdicts, match):
                flags[item.id] = Flag(reason)
            else:
                has_changed = state and _has_changed(item.report, state)
                current = _current(item.report, state, match) if state and has_changed else None
                if (outlets := _lost_outlets(database, item.report, match)) or current:
                    flags[item.id] = Flag(current=current, outlets_taken_out=outlets)
    return flags


def _lost_outlets(database: Database, report: BriefingItem, match: Match | None) -> list[str]:
    if match is None:
        return []
    reports = Matches(database).development(report.event_id, match.development)
    standing = {each.outlet.casefold() for each in reports if each.standing}
    lost = {each.outlet.casefold() for each in reports} - standing
    return [outlet for outlet in report.outlets if outlet.casefold() in lost]


def _unfit(state: StoryState) -> str:
    if state.withdrawn or state.original_withdrawn:
        return _RETRACTED
    if state.embargoed and state.embargoed > datetime.now(UTC):
        return "the story is under embargo"
    return "it is a copy of a story that has since been corrected" if state.original_corrected else ""


def _unwanted(lineage: list[str], verdicts: dict[str, bool] | None, match: Match | None) -> str:
    """Return why the event no longer wants the story, or an empty string if it still does.

    A verdict on a story holds for its copies too, unless the copy has a verdict of its own.
    """
    if verdicts is None:
        return "its event was removed"
    judged = [*lineage, match.judged if match else None]
    verdict = next((verdicts[each] for each in judged if each in verdicts), None)
    if verdict is False:
        return "someone said No to the story"
    is_no_match = verdict is None and match is not None and match.decision["decision"] == "NO"
    return "the story was corrected, and no longer matches" if is_no_match else ""


def _has_changed(report: BriefingItem, state: StoryState) -> bool:
    quoted = next((version.content for version in state.versions if version.seq == report.seq), None)
    return state.latest.seq > report.seq and state.latest.content != quoted


def _current(report: BriefingItem, state: StoryState, match: Match | None) -> BriefingItem:
    latest = state.latest
    is_decided = match is not None and match.seq == latest.seq
    headline, sentence = (
        headline_and_sentence(match.decision) if match and is_decided else (latest.headline, "")
    )
    url = latest.story.url if is_web_address(latest.story.url or "") else None
    words = {"headline": headline, "sentence": sentence, "url": url, "key_moment": False}
    return replace(report, seq=latest.seq, corrected=True, remark=UPDATED, **words)


def as_they_leave(items: Sequence[DraftItem], flags: dict[str, Flag]) -> list[DraftItem]:
    """Return the items as they will be sent: without those taken out, and with corrections applied.

    If a correction changed the quoted words, the editor's headline and comment may be wrong too, so they are
    left out until an editor reviews the item.
    """
    leaving = []
    for item in items:
        flag = flags.get(item.id, Flag())
        now = flag.current or item.report
        is_same = (now.headline, now.sentence) == (item.report.headline, item.report.sentence)
        report = replace(now, outlets=[each for each in now.outlets if each not in flag.outlets_taken_out])
        if not flag.taken_out:
            leaving.append(
                replace(item, report=report)
                if is_same
                else replace(item, report=report, headline="", comment="")
            )
    return leaving
