"""A match: the decisions of one event on one story, with the story's current state and people's verdicts applied."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, tzinfo

import msgspec

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.days import is_date_only, local_day
from tdtstream.core.decision import NOT_DECIDED, Decision, iso
from tdtstream.core.definition import Definition
from tdtstream.core.outlets import outlet_of
from tdtstream.core.vectors import Weighed, when
from tdtstream.database.decisions import NO_EVENT, Filed, shortened
from tdtstream.database.story_state import StoryState


class Match(msgspec.Struct, omit_defaults=True):
    """A story that the event matched, or that a person said Yes to."""

    decision: Decision
    """The latest decision on the story, with the seq, title, address and embargo of the story's latest version."""
    time: datetime
    original: str
    """The id of the story that this story copies, or its own id.

    This field and the next four repeat the story's `StoryState`.
    """
    corrected: bool = False
    withdrawn: bool = False
    original_corrected: bool = False
    original_withdrawn: bool = False
    verdict: bool | None = None
    judged: str | None = None
    """The id of the story that got the `verdict`. A verdict on a story also applies to its copies."""
    new_at: int | None = None
    """The seq of the latest version of the story that the develop stage marked as new, if there is one."""
    filed: int = 0
    """The archive number of the decision on the `new_at` version, or else of the story's first decision."""
    major: bool = False
    """Whether the develop stage marked any version of the story as major."""
    leads_copies: bool = False
    """Whether this match is shown for the whole group of matches that share its `original`."""
    opens_entry: bool = False
    """Whether it is the first standing match of an entry in the timeline."""
    opens_news: bool = False
    """Whether it opens a timeline entry that is new: see `TimelineEntry.new`."""
    late: datetime | None = None
    """When its news could first be told, if that was after its `time`. See `lateness.py`."""

    @property
    def story_id(self) -> str:
        return self.decision["story_id"]

    @property
    def event_id(self) -> str:
        return self.decision["event_id"] or NO_EVENT

    @property
    def seq(self) -> int:
        return self.decision["seq"]

    @property
    def development(self) -> str:
        """The id of its development. Before the develop stage, a match forms one with its copies."""
        return self.decision.get("development") or self.original

    @property
    def outlet(self) -> str:
        """Empty if the story has neither a source nor an address."""
        return outlet_of(self.decision["source"], self.decision["url"])

    @property
    def embargo_end(self) -> datetime | None:
        return _time(self.decision["embargoed"])

    @property
    def embargoed(self) -> datetime | None:
        """When the embargo ends, or None if no embargo is in force."""
        end = self.embargo_end
        return end if end and end > datetime.now(UTC) else None

    @property
    def told(self) -> datetime:
        """When its news became available: the latest of its `time`, a late arrival and its embargo's end."""
        return max(filter(None, (self.time, self.late, self.embargo_end)))

    @property
    def is_told_by_date(self) -> bool:
        """Whether `told` is a date with no time, which is the same day in every zone."""
        return self.told == self.time and is_date_only(self.time)

    def day_told(self, zone: tzinfo) -> date:
        told = self.told
        return local_day(told, zone) if told == self.time or self.embargoed else told.astimezone(zone).date()

    @property
    def accepted(self) -> bool:
        """Whether the story belongs to the event, by a person's verdict or else by the latest decision."""
        return self.decision["decision"] == "YES" if self.verdict is None else self.verdict

    @property
    def standing(self) -> bool:
        """Whether it still counts as a match, after withdrawals, corrections and verdicts."""
        return self.accepted and not (self.withdrawn or self.original_withdrawn or self.original_corrected)


class Verdicts(msgspec.Struct, frozen=True):
    """What people have said about an event's stories, by story id."""

    answers: dict[str, bool] = {}
    confirmed: dict[str, Decision] = {}
    """A decision with no score for each Yes, which makes the story a match even if the event missed it."""

    @classmethod
    def of(cls, event: Definition) -> "Verdicts":
        answers = {example.story.id: False for example in event.counter_examples}
        answers |= {verdict.example.story.id: verdict.yes for verdict in event.verdicts}
        confirmed = {}
        for example in (verdict.example for verdict in event.verdicts if verdict.yes):
            decision = blank_decision(Weighed(example.story, example.vector, example.seq, ""), None)
            decision.update(
                {"decision": "YES", "kind": "backfill", "event_id": event.id, "event_name": event.name}
            )
            confirmed[example.story.id] = shortened(decision)
        return cls(answers, confirmed)


def match_from(
    decisions: Iterable[Filed], confirmed: Decision | None, state: StoryState | None
) -> Match | None:
    """Combine an event's decisions on a story with the story's state. It is no match if nothing ever said Yes."""
    match = None
    for number, decision in sorted(decisions, key=_precedence):
        is_yes = decision["decision"] == "YES"
        if match is None:
            match = _first_match(decision, number) if is_yes else None
        elif is_yes:
            match.decision = decision
        elif decision["ruled_out"] not in NOT_DECIDED:
            match.decision = _without_sentence(match.decision) | decision
        if match and decision.get("major"):
            match.major = True
        if match and decision.get("new"):
            match.new_at, match.filed = decision["seq"], number
    if match:
        match.time = when(_time(match.decision["published"]), _time(match.decision["arrived_at"]))
    elif confirmed:
        match = _first_match(confirmed, 0)
        match.time = when(_time(confirmed["published"]), state.versions[0].arrived if state else None)
    if match and state:
        _apply_state(match, state)
    return match


def _precedence(each: Filed) -> tuple[int, bool, bool]:
    """The order in which decisions apply: by version, with the decision that should prevail last.

    On the same version, a YES overrules a correction, and a live decision overrules a backfill.
    """
    return each.decision["seq"], each.decision["decision"] == "YES", each.decision["kind"] != "backfill"


def _first_match(decision: Decision, number: int) -> Match:
    return Match(decision, datetime.min.replace(tzinfo=UTC), decision["story_id"], filed=number)


def _apply_state(match: Match, state: StoryState) -> None:
    match.original, match.corrected, match.withdrawn = state.original, state.corrected, state.withdrawn
    match.original_corrected, match.original_withdrawn = state.original_corrected, state.original_withdrawn
    shown = next((version for version in reversed(state.versions) if not version.story.withdrawn), None)
    if shown and shown.seq != match.seq:
        same_words = any(each.seq == match.seq and each.content == shown.content for each in state.versions)
        decision = match.decision.copy() if same_words else _without_sentence(match.decision)
        decision["seq"], decision["title"], decision["url"] = shown.seq, shown.headline, shown.story.url
        decision["embargoed"] = iso(shown.story.embargoed)
        match.decision = shortened(decision)


def _without_sentence(decision: Decision) -> Decision:
    """Copy a decision without its sentence, which the story's new version may lack."""
    copy = decision.copy()
    copy.pop("sentence", None)
    copy.pop("marks", None)
    return copy


def settle_copies(group: Sequence[Match], verdicts: Verdicts) -> None:
    """Apply the verdicts to the matches that share an original, and choose the one that leads them."""
    ids = (group[0].original, *(match.story_id for match in sorted(group, key=lambda match: match.seq)))
    first_judged = next((story_id for story_id in ids if story_id in verdicts.answers), None)
    lead = min(group, key=_lead_order)
    for match in group:
        match.judged = match.story_id if match.story_id in verdicts.answers else first_judged
        match.verdict = verdicts.answers[match.judged] if match.judged else None
        match.leads_copies = match is lead


def _lead_order(match: Match) -> tuple[bool, int]:
    """The latest correction leads, or else the original, or else the first copy that is still current."""
    is_copy = match.story_id != match.original
    if is_copy and (match.withdrawn or match.original_withdrawn or match.original_corrected):
        return True, match.seq
    return False, -match.seq if match.corrected else match.seq


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


unpack_match = msgspec.msgpack.Decoder(Match).decode


def development_key(key: tuple[str, str]) -> str:
    """Join the id of an event and that of one of its developments."""
    return "\0".join(key)
