"""The develop stage: put each match in a development of its event, and say whether it tells anything new.

A development is one turn of an event, such as an arrest or a new death toll. docs/developments.md has the method.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.definition import Definition, Example
from tdtstream.core.outlets import outlet_of
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.develop.checkpoint import DevelopState
from tdtstream.engine.develop.event_state import Development, EventState, Report, Summary
from tdtstream.engine.develop.importance import weight
from tdtstream.engine.develop.lead import Fact, Lead
from tdtstream.engine.weighing import Weigher, vector_of
from tdtstream.scoring.decisions import show_mention
from tdtstream.scoring.rules import Rules
from tdtstream.stores.base import Entry, Store, key


class Develop:
    """The stage, which is `Stateful`. It needs each event's decisions in order, and is not safe for threads."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self._store = store
        self._weigher = Weigher(store, profile.analyser)
        self._state = DevelopState()
        self._cursor: int | None = None
        self.unretained = 0
        """How many stories were placed by their headline alone, because the store no longer had them."""

    def restore(self, records: Mapping[str, bytes], *, track_changes: bool = True) -> None:
        self._state.restore(records, track_changes=track_changes)
        self.look_again()

    def look_again(self) -> None:
        """Read every event again before the next batch. Call it after the store has been rebuilt."""
        self._cursor = None

    def take_changes(self) -> dict[str, bytes | None]:
        return self._state.take_changes()

    def records(self) -> dict[str, bytes]:
        return self._state.records()

    def prepare(self) -> None:
        """Load or compile now the code that the first match would need."""
        trial = self._lead(self._weigher.weigh(Story("trial", "Harbour fire", "Crews fought a blaze.")))
        trial.compile()

    def process(self, decisions: Iterable[Decision], stories: Sequence[Weighed] = ()) -> list[Decision]:
        """Return the decisions in their order, each YES with `development`, `new`, `major`, `sentence` and `outlets`.

        A correction or a retraction may take away the match by which people heard of a development. If another match
        reports the same, a `successor` record for that match follows. Stories that are not given are read from the
        store.
        """
        decisions = list(decisions)
        self._catch_up()
        by_seq = self._stories(decisions, stories)
        developed: list[Decision] = []
        read: tuple[tuple[int, str], Lead] | None = None
        for decision in decisions:
            if decision["decision"] == "YES" and (event_id := decision["event_id"]):
                version = decision["seq"], decision["story_id"]
                if read is None or read[0] != version:  # a story's matches come together
                    read = version, self._lead(self._story(decision, by_seq))
                developed.append(self._develop(event_id, decision, read[1]))
            else:
                developed.append(decision)
                if decision["kind"] in ("correction", "retraction"):
                    developed += self._withdraw(decision)
        return developed

    def examples(self, event: Definition) -> list[Decision]:
        """Return the event's examples as if they were matches, each in the development that it opened or joined."""
        state, found = self._event_state(event.id, event), []
        for example in event.examples:
            if placed := state.find(key(example.story.id)):
                decision = _match(Weighed(example.story, example.vector, example.seq, ""), event)
                found.append(_described(decision, placed[0], self._lead(example).sentence((), False)))
        return found

    def _stories(self, decisions: Sequence[Decision], given: Sequence[Weighed]) -> dict[int, Weighed]:
        by_seq = {weighed.seq: weighed for weighed in given}
        if missing := {each["seq"] for each in decisions if each["decision"] == "YES"} - by_seq.keys():
            by_seq |= {entry.seq: _retained(entry) for entry in self._store.entries(sorted(missing))}
        return by_seq

    def _story(self, decision: Decision, by_seq: Mapping[int, Weighed]) -> Weighed:
        weighed = by_seq.get(decision["seq"])
        if weighed and weighed.story.id == decision["story_id"]:
            return weighed
        entry = self._store.find(decision["story_id"])  # a store that was made anew gave it another seq
        if entry and entry.arrival.story.headline == decision["title"]:
            return _retained(entry)
        self.unretained += 1
        return self._weigher.weigh(Story(decision["story_id"], decision["title"]))

    def _lead(self, source: Weighed | Example) -> Lead:
        return Lead(self._weigher.analyser, source.story, source.vector)

    def _catch_up(self) -> None:
        """Apply what people have done to the events since the last batch."""
        changes, states = self._store.changes(self._cursor), self._state.by_event
        listed = {event.id for event in changes.changed}
        for event_id in states.keys() - listed if changes.complete else changes.removed:
            self._state.forget(event_id)
        for event in changes.changed:
            if state := states.get(event.id):
                if state.summary.registered == event.registered:
                    self._follow(event, state)
                else:
                    self._state.forget(event.id)
        self._cursor = changes.cursor

    def _event_state(self, event_id: str, event: Definition | None = None) -> EventState:
        if event_id not in self._state.by_event:
            event = event or self._store.event(event_id)
            state = self._state.by_event[event_id] = EventState(Summary(event.registered if event else None))
            self._state.note(event_id)
            if event:
                self._follow(event, state)
        return self._state.by_event[event_id]

    def _follow(self, event: Definition, state: EventState) -> None:
        """Add the event's examples, so that what they say is not new, and drop the matches that were judged No."""
        examples = [key(example.story.id) for example in event.examples]
        for story, example in zip(examples, event.examples, strict=True):
            is_known = story in state.summary.examples or self._state.find(event.id, story)
            is_withdrawn = example.story.id in event.withdrawn or self._state.is_retracted(story, example.seq)
            if not is_known and not is_withdrawn:
                self._take_example(event.id, state, example)
        if examples != state.summary.examples:
            state.summary.examples = examples
            self._state.note(event.id)
        for example in event.negatives:
            if found := self._state.find(event.id, key(example.story.id)):
                self._state.remove(event.id, *found)

    def _take_example(self, event_id: str, state: EventState, example: Example) -> None:
        story, lead = example.story, self._lead(example)
        time = story.published.timestamp() if story.published else None
        closest = state.compare(lead.gist, time).closest
        state.summary.attention.add_coverage(lead.articles, time, new=closest is None)
        development = state.place(lead.gist, time, closest, decision_id(event_id, story.id, "", "live"))
        report = Report(
            story_id=story.id,
            story=key(story.id),
            seq=example.seq,
            outlet=key(outlet_of(story.source, story.url).casefold() or story.id),
            told=True,
            embargo=0.0,
            original=key(story.id),
            facts=_stated(lead.facts),
        )
        self._state.add(event_id, development, report)
        self._state.note(event_id)

    def _develop(self, event_id: str, decision: Decision, lead: Lead) -> Decision:
        state, story = self._event_state(event_id), key(decision["story_id"])
        original = key(decision["copy_of"] or decision["story_id"])
        published, arrived = _seconds(decision["published"]), _seconds(decision["arrived_at"])
        time = min(filter(None, (published, arrived)), default=None)
        now, embargo = arrived or published, _seconds(decision["embargoed"])
        release = max(now, embargo)

        # 1. Find its development. A copy joins its original's, and a later version keeps to its own if it can.
        own, earlier = self._state.find(event_id, story) or (None, None)
        followed, _ = (own, earlier) if own else self._state.find(event_id, original) or (None, None)
        gist = lead.gist_for_watch(decision["terms"]) if _is_mention(decision) else lead.gist
        closest, known, echo = state.compare(gist, time, followed)
        if followed and not own:  # a copy may share only a link with its original
            closest = followed
        changed = state.changed_fact(lead.facts, closest, release, earlier, known) if closest else None
        if self._state.is_retracted(story, decision["seq"]):
            unplaced = closest or Development.opened_by(decision["id"], time, gist)
            return _described(decision, unplaced, lead.sentence(known, False))
        if own and earlier:
            self._state.remove(event_id, own, earlier)
        development = state.place(gist, time, closest, decision["id"])

        # 2. It is new if nobody will have heard of the development, or of one of its facts, when it may be sent.
        was_told = development is own and earlier is not None and earlier.told and earlier.embargo <= now
        is_untold = not was_told and not development.is_told(release)
        repeats_withdrawn = original != story and original in state.summary.withdrawn
        told_as = earlier.wording if earlier and (earlier.told or earlier.alerted) else None
        reverses = told_as is not None and told_as.is_reversed_by(lead.wording)
        new = (is_untold or changed is not None or reverses) and not repeats_withdrawn

        # 3. It is major if it is the match by which the development, or a changed fact, earns an alert.
        attention = state.summary.attention
        if not earlier:
            attention.add_coverage(lead.articles, time, new)
        was_major = development is own and earlier is not None and earlier.alerted and earlier.embargo <= now
        is_alerted = was_major or development.is_alerted(release)
        outlet = key(outlet_of(decision["source"], decision["url"]).casefold() or decision["story_id"])
        if not new and (is_alerted or original != story or (earlier and not development.major)):
            major = False  # it adds neither news nor an independent source
        elif (was_major and (changed or reverses)) or (development.major and not is_alerted):
            major = True  # it corrects an alert, or stands in for one that is withdrawn or under embargo
        else:
            sources, echo = (1, 0) if is_alerted else (development.sources(release, outlet), echo)
            its_weight = weight(sources, lead.is_dated, echo, changed is not None) * lead.is_presentable
            major = attention.admits(new, its_weight + _salience(decision))
            is_lowered = changed and earlier and changed.number < dict(earlier.facts).get(changed.kind, 0)
            major = major or (
                new and (bool(is_lowered and is_alerted) or state.overturns_toll(lead.facts, release))
            )
        attention.alerts += major
        development.major |= major

        # 4. Remember it.
        report = Report(
            story_id=decision["story_id"],
            story=story,
            seq=decision["seq"],
            outlet=outlet,
            told=new or was_told,
            embargo=0.0 if was_told and not new else embargo,
            original=original,
            facts=_stated(lead.facts),
            score=decision["score"],
            threshold=decision["threshold"],
            major=major or was_major,
            wording=lead.wording,
        )
        self._state.add(event_id, development, report)
        if story in state.summary.withdrawn:
            state.summary.withdrawn.remove(story)
        self._state.note(event_id)
        return _described(decision, development, lead.sentence(known, new, changed), new=new, major=major)

    def _withdraw(self, cause: Decision) -> list[Decision]:
        story, successors = key(cause["story_id"]), []
        if cause["kind"] == "retraction":
            self._state.note_retraction(story, cause["seq"])
        for event_id in sorted(self._state.events_with(story)):
            found = self._state.find(event_id, story)
            if found and cause["event_id"] in (None, event_id) and found[1].seq < cause["seq"]:
                development, report = found
                self._state.remove(event_id, development, report)
                self._state.by_event[event_id].summary.withdraw(report)
                self._state.note(event_id)
                if (report.told or report.major) and (
                    successor := self._successor(event_id, development, report, cause)
                ):
                    successors.append(successor)
        return successors

    def _successor(
        self, event_id: str, development: Development, gone: Report, cause: Decision
    ) -> Decision | None:
        """Choose a match to announce a development or fact whose announcing story is `gone`, but no copy of that."""
        withdrawn, now = self._state.by_event[event_id].summary.withdrawn, _seconds(cause["arrived_at"])
        candidates = [report for report in development.reports if report.original not in withdrawn]
        event = self._store.event(event_id)
        for candidate in sorted(candidates, key=lambda report: max(report.embargo, now)):
            release = max(candidate.embargo, now)
            announced = list(development.announced(release))
            untold = set(gone.facts).difference(*(report.facts for report in announced))
            new = gone.told and (not announced or bool(untold.intersection(candidate.facts)))
            major = gone.alerted and (new or not development.is_alerted(release))
            if event and (new or major) and (weighed := self._reported(candidate)):
                candidate.major = major or candidate.alerted
                candidate.told |= new
                decision = _match(weighed, event)
                decision["id"] = decision_id(event_id, candidate.story_id, cause["id"], "successor")
                decision["kind"], decision["decided_at"] = "successor", cause["decided_at"]
                decision["score"], decision["threshold"] = candidate.score, candidate.threshold
                decision["seq"] = candidate.seq
                query = event.settings.query
                if query and (mention := Rules(self._weigher.analyser, weighed).mention(query)):
                    show_mention(decision, mention)
                sentence = self._lead(weighed).sentence((), True)
                return _described(decision, development, sentence, new=new, major=major)
        return None

    def _reported(self, report: Report) -> Weighed | None:
        """Return the version that matched or, if the store has been rebuilt, the story's latest version."""
        same = (
            each for each in self._store.entries([report.seq]) if each.arrival.story.id == report.story_id
        )
        entry = next(same, None) or self._store.find(report.story_id)
        return self._weigher.weighed(entry) if entry and not entry.arrival.story.withdrawn else None


def _retained(entry: Entry) -> Weighed:
    return Weighed(entry.arrival.story, vector_of(entry), entry.seq, "")


def _match(weighed: Weighed, event: Definition) -> Decision:
    """Make a YES that has no score."""
    decision = blank_decision(weighed, None)
    decision["decision"], decision["event_id"], decision["event_version"] = "YES", event.id, event.version
    decision["event_name"], decision["tags"] = event.name, [*event.settings.tags]
    return decision


def _described(
    decision: Decision, development: Development, sentence: str, *, new: bool = False, major: bool = False
) -> Decision:
    developed = decision.copy()
    developed["development"], developed["new"], developed["major"] = development.id, new, major
    developed.setdefault("sentence", sentence)  # a match of a query already has that of its mention
    developed["outlets"] = len(development.outlets)
    return developed


def _is_mention(decision: Decision) -> bool:
    """Whether it is a watch's match. Only those have a score, but none from the classifiers."""
    return decision["score"] is not None and not decision["scores"]


def _salience(decision: Decision) -> float:
    """A watch's mention in a headline outweighs one in passing."""
    return (decision["score"] or 0.0) - (decision["threshold"] or 0.0) if _is_mention(decision) else 0.0


def _stated(facts: Iterable[Fact]) -> tuple[tuple[str, int], ...]:
    return tuple((fact.kind, fact.number) for fact in facts)


def _seconds(time: str | None) -> float:
    """Convert an ISO time to seconds since 1970, and no time to 0."""
    return datetime.fromisoformat(time).timestamp() if time else 0.0
