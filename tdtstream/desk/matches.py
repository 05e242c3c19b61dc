"""Turns an event's archived decisions into one match for each story, with later versions and verdicts applied."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import NotFound
from tdtstream.core.vectors import Weighed, when
from tdtstream.desk.desk import Desk
from tdtstream.scoring.decisions import blank_decision
from tdtstream.stores.archive import RETRACTIONS, Archive, Filed


@dataclass
class Match:
    """A story that the event matched, or that a person said Yes to."""

    decision: Decision
    """The latest decision on the story, with the title and the embargo of the story's latest version."""
    original: str = ""
    """The id of the story that this story copies, or its own id if it is not a copy."""
    corrected: bool = False
    withdrawn: bool = False
    original_withdrawn: bool = False
    verdict: bool | None = None
    judged: str | None = None
    """The id of the story that got the `verdict`. A verdict on a story also applies to its copies."""
    new_at: int | None = None
    """The seq of the latest version of the story that the develop stage marked as new, if there is one."""
    filed: int = 0
    """The archive number of the decision on that version, or else of the story's first decision."""
    copies: list["Match"] = field(default_factory=list)
    """Filled in by `fold_copies`."""

    @property
    def story_id(self) -> str:
        return self.decision["story_id"]

    @property
    def time(self) -> datetime:
        return when(_time(self.decision["published"]), _time(self.decision["arrived_at"]))

    @property
    def embargoed(self) -> datetime | None:
        """When the embargo ends, or None if no embargo is in force."""
        end = _time(self.decision["embargoed"])
        return end if end and end > datetime.now(UTC) else None

    @property
    def standing(self) -> bool:
        """Whether it still counts as a match, after withdrawals, corrections and verdicts."""
        if self.withdrawn or self.original_withdrawn:
            return False
        return self.decision["decision"] == "YES" if self.verdict is None else self.verdict


def retractions(archive: Archive) -> dict[str, int]:
    """The seq at which each story was last withdrawn."""
    decisions = sorted((each.decision for each in archive.of(RETRACTIONS)), key=lambda each: each["seq"])
    return {decision["story_id"]: decision["seq"] for decision in decisions}


def of_event(
    desk: Desk, event: Definition, limit: int = -1, retracted: Mapping[str, int] | None = None
) -> list[Match]:
    """The latest arrival first. With a `limit`, only that many of the latest decisions are read.

    A caller with many events can read the `retractions` once, and pass them.
    """
    retracted = retractions(desk.archive) if retracted is None else retracted
    found = _by_story(desk.archive.of(event.id, limit=limit))
    for verdict in event.verdicts:
        if verdict.yes and verdict.example.story.id not in found:
            found[verdict.example.story.id] = _confirmed(desk, event, verdict.example)
    originals = {match.original for match in found.values()}
    latest = desk.recent.versions([*found, *originals & retracted.keys()])
    for match in found.values():
        if latest.get(match.story_id, 0) > match.decision["seq"]:
            _show_latest_version(desk, match)

    def is_withdrawn(story_id: str) -> bool:
        seq = found[story_id].decision["seq"] if story_id in found else 0
        last_usable = max(seq, latest.get(story_id, 0) - 1)
        return story_id in event.withdrawn or retracted.get(story_id, 0) > last_usable

    for match in found.values():
        match.withdrawn |= is_withdrawn(match.story_id)
        match.original_withdrawn = match.original != match.story_id and is_withdrawn(match.original)
    _apply_verdicts(event, found.values())
    return sorted(found.values(), key=lambda match: -match.decision["seq"])


def fold_copies(matches: Iterable[Match]) -> list[Match]:
    """One leading match for each original story, with the rest in its `copies`. The latest arrival comes first."""
    heads = []
    for group in _by_original(sorted(matches, key=lambda match: match.decision["seq"])).values():
        head = min(group, key=_lead_order)
        head.copies = [match for match in group if match is not head]
        heads.append(head)
    return sorted(heads, key=lambda match: -match.decision["seq"])


def _lead_order(match: Match) -> tuple[bool, int]:
    """The latest correction leads, or else the original, or else the first copy that is not withdrawn."""
    if match.original_withdrawn or (match.withdrawn and match.story_id != match.original):
        return True, match.decision["seq"]
    return False, -match.decision["seq"] if match.corrected else match.decision["seq"]


def _by_story(decisions: Iterable[Filed]) -> dict[str, Match]:
    """Of two decisions on the same version, a YES overrules a correction, and a live decision a backfill."""

    def precedence(each: Filed) -> tuple[int, bool, bool]:
        return each.decision["seq"], each.decision["decision"] == "YES", each.decision["kind"] != "backfill"

    found: dict[str, Match] = {}
    for number, decision in sorted(decisions, key=precedence):
        story_id, yes = decision["story_id"], decision["decision"] == "YES"
        if match := found.get(story_id):
            match.corrected |= decision["seq"] > match.decision["seq"]
            match.decision = decision if yes else _without_sentence(match.decision) | decision
        elif yes:
            source = decision["copy_of"] or story_id
            original = found[source].original if source in found else source
            found[story_id] = Match(decision, original, decision["kind"] == "update", filed=number)
        if decision.get("new"):
            found[story_id].new_at, found[story_id].filed = decision["seq"], number
    return found


def _confirmed(desk: Desk, event: Definition, example: Example) -> Match:
    """The match for a story that a person said Yes to, but that the event did not match. It has no score."""
    story = Weighed(example.story, example.vector, example.seq, event.analyser)
    with suppress(NotFound):
        story = desk.recent.get(example.story.id)
    decision = blank_decision(story, None)
    decision.update({"decision": "YES", "kind": "backfill", "event_id": event.id, "event_name": event.name})
    return Match(decision, story.copy_of or story.story.id, corrected=story.seq > example.seq > 0)


def _show_latest_version(desk: Desk, match: Match) -> None:
    """Update a match from a version of its story that has no decision, which can happen after a backfill."""
    try:
        story = desk.recent.get(match.story_id)
    except NotFound:
        match.withdrawn = True
        return
    now, match.decision = blank_decision(story, None), _without_sentence(match.decision)
    match.decision.update(
        {"seq": now["seq"], "title": now["title"], "url": now["url"], "embargoed": now["embargoed"]}
    )
    match.corrected |= story.kind == "update"


def _without_sentence(decision: Decision) -> Decision:
    """For a story that has changed, since its new version may lack the sentence."""
    copy = decision.copy()
    copy.pop("sentence", None)
    return copy


def _apply_verdicts(event: Definition, matches: Iterable[Match]) -> None:
    verdicts = {example.story.id: False for example in event.counter_examples}
    verdicts |= {verdict.example.story.id: verdict.yes for verdict in event.verdicts}
    for original, group in _by_original(matches).items():
        judged = [story_id for story_id in (original, *(m.story_id for m in group)) if story_id in verdicts]
        for match in group if judged else ():
            match.judged = match.story_id if match.story_id in verdicts else judged[0]
            match.verdict = verdicts[match.judged]


def _by_original(matches: Iterable[Match]) -> dict[str, list[Match]]:
    groups = defaultdict(list)
    for match in matches:
        groups[match.original].append(match)
    return groups


def _time(iso: str | None) -> datetime | None:
    return datetime.fromisoformat(iso) if iso else None
