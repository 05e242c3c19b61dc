"""The develop stage: put each match in a development of its event, and say whether it tells anything new."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.definition import Definition, Example
from tdtstream.core.outlets import outlet_of
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.engine.develop.checkpoint import Histories
from tdtstream.engine.develop.event_state import Development, History, Report, Summary
from tdtstream.engine.develop.lead import Fact, Telling
from tdtstream.engine.entries import vector_of
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.scoring.decisions import blank_decision
from tdtstream.stores.base import Entry, Store, key


class Develop:
    """See `Stateful`. It needs each event's decisions in order, and is not safe for threads."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self._store = store
        self._ingest = Ingest(store, profile.analyser)
        self._state = Histories()
        self._cursor: int | None = None
        self.unretained = 0
        """How many stories were placed by their headline alone, because the store no longer had them."""

    def restore(self, records: Mapping[str, bytes], *, noting: bool = True) -> None:
        self._state.restore(records, noting=noting)
        self.look_again()

    def look_again(self) -> None:
        """Read every event again before the next batch, as after the store was made anew."""
        self._cursor = None

    def take_changes(self) -> dict[str, bytes | None]:
        return self._state.take_changes()

    def records(self) -> dict[str, bytes]:
        return self._state.records()

    def prepare(self) -> None:
        """Load or compile now the code that the first match would need."""
        trial = self._telling(self._ingest.weigh(Story("trial", "Harbour fire", "Crews fought a blaze.")))
        trial.rehearse()

    def process(self, decisions: Iterable[Decision], stories: Sequence[Weighed] = ()) -> list[Decision]:
        """The decisions in their order, each YES as a copy with `development`, `new`, `sentence` and `outlets`.

        A correction or a retraction is followed by a record of the kind `successor` for each development that it
        leaves untold, if another match can stand for it. Stories that are not given are read from the store.
        """
        decisions = list(decisions)
        self._catch_up()
        by_seq = self._stories(decisions, stories)
        developed: list[Decision] = []
        read: tuple[tuple[int, str], Telling] | None = None
        for decision in decisions:
            if decision["decision"] == "YES" and (event_id := decision["event_id"]):
                version = decision["seq"], decision["story_id"]
                if read is None or read[0] != version:  # a story's matches come together
                    read = version, self._telling(self._story(decision, by_seq))
                developed.append(self._develop(event_id, decision, read[1]))
            else:
                developed.append(decision)
                if decision["kind"] in ("correction", "retraction"):
                    developed += self._withdraw(decision)
        return developed

    def examples(self, event: Definition) -> list[Decision]:
        """The event's examples as if they were matches, each in the development that it opened or joined."""
        history, found = self._history(event.id, event), []
        for example in event.examples:
            if placed := history.find(key(example.story.id)):
                decision = _match(Weighed(example.story, example.vector, example.seq, ""), event)
                found.append(
                    _described(decision, placed[0], False, self._telling(example).sentence((), False))
                )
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
        return self._ingest.weigh(Story(decision["story_id"], decision["title"]))

    def _telling(self, source: Weighed | Example) -> Telling:
        return Telling(self._ingest.analyser, source.story, source.vector)

    def _catch_up(self) -> None:
        """Follow what people have done to the events since the last batch."""
        changes, histories = self._store.changes(self._cursor), self._state.by_event
        listed = {event.id for event in changes.changed}
        for event_id in histories.keys() - listed if changes.complete else changes.removed:
            self._state.forget(event_id)
        for event in changes.changed:
            if history := histories.get(event.id):
                if history.summary.registered == event.registered:
                    self._follow(event, history)
                else:
                    self._state.forget(event.id)
        self._cursor = changes.cursor

    def _history(self, event_id: str, event: Definition | None = None) -> History:
        if event_id not in self._state.by_event:
            event = event or self._store.event(event_id)
            history = self._state.by_event[event_id] = History(Summary(event.registered if event else None))
            self._state.note(event_id)
            if event:
                self._follow(event, history)
        return self._state.by_event[event_id]

    def _follow(self, event: Definition, history: History) -> None:
        """What the examples say is known already. A story that was judged to be off the event tells nothing."""
        examples = [key(example.story.id) for example in event.examples]
        for story, example in zip(examples, event.examples, strict=True):
            is_known = story in history.summary.examples or self._state.find(event.id, story)
            if not is_known and example.story.id not in event.withdrawn:
                self._take_example(event.id, history, example)
        if examples != history.summary.examples:
            history.summary.examples = examples
            self._state.note(event.id)
        for example in event.negatives:
            if found := self._state.find(event.id, key(example.story.id)):
                self._state.remove(event.id, *found)

    def _take_example(self, event_id: str, history: History, example: Example) -> None:
        story, telling = example.story, self._telling(example)
        time = story.published.timestamp() if story.published else None
        closest = history.compare(telling.gist, time).closest
        development = history.place(telling.gist, time, closest, decision_id(event_id, story.id, "", "live"))
        report = Report(
            story_id=story.id,
            story=key(story.id),
            seq=example.seq,
            outlet=key(outlet_of(story.source, story.url).casefold() or story.id),
            told=True,
            embargo=0.0,
            original=key(story.id),
            facts=_stated(telling.facts),
        )
        self._state.add(event_id, development, report)

    def _develop(self, event_id: str, decision: Decision, telling: Telling) -> Decision:
        history, story = self._history(event_id), key(decision["story_id"])
        original = key(decision["copy_of"] or decision["story_id"])
        published, arrived = _seconds(decision["published"]), _seconds(decision["arrived_at"])
        time = min(filter(None, (published, arrived)), default=None)
        now, embargo = arrived or published, _seconds(decision["embargoed"])
        release = max(now, embargo)

        # 1. Find its development. A later version or a copy keeps to that of the story it follows, if it can.
        own, earlier = self._state.find(event_id, story) or (None, None)
        followed, _ = (own, earlier) if own else self._state.find(event_id, original) or (None, None)
        closest, known = history.compare(telling.gist, time, followed)
        changed = history.changed_fact(telling.facts, closest, release, earlier, known) if closest else None
        if self._state.is_retracted(story, decision["seq"]):
            unplaced = closest or Development.opened_by(decision["id"], time, telling.gist)
            return _described(decision, unplaced, False, telling.sentence(known, False))
        if own and earlier:
            self._state.remove(event_id, own, earlier)
        development = history.place(telling.gist, time, closest, decision["id"])

        # 2. It is new if nobody will have heard of the development, or of one of its facts, when it may be sent.
        was_told = development is own and earlier is not None and earlier.told and earlier.embargo <= now
        is_untold = not was_told and not development.is_told(release)
        repeats_withdrawn = original != story and original in history.summary.withdrawn
        new = (is_untold or changed is not None) and not repeats_withdrawn

        # 3. Remember it.
        report = Report(
            story_id=decision["story_id"],
            story=story,
            seq=decision["seq"],
            outlet=key(outlet_of(decision["source"], decision["url"]).casefold() or decision["story_id"]),
            told=new or was_told,
            embargo=0.0 if was_told and not new else embargo,
            original=original,
            facts=_stated(telling.facts),
            score=decision["score"],
            threshold=decision["threshold"],
        )
        self._state.add(event_id, development, report)
        if story in history.summary.withdrawn:
            history.summary.withdrawn.remove(story)
            self._state.note(event_id)
        return _described(decision, development, new, telling.sentence(known, new, changed))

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
                if report.told and (successor := self._successor(event_id, development, report, cause)):
                    successors.append(successor)
        return successors

    def _successor(
        self, event_id: str, development: Development, gone: Report, cause: Decision
    ) -> Decision | None:
        """The next match stands for a development, or a fact, that has lost the story that told it. No copy does."""
        withdrawn, now = self._state.by_event[event_id].summary.withdrawn, _seconds(cause["arrived_at"])
        heirs = [report for report in development.reports if report.original not in withdrawn]
        event = self._store.event(event_id)
        for heir in sorted(heirs, key=lambda report: max(report.embargo, now)):
            tellers = list(development.tellers(max(heir.embargo, now)))
            untold = set(gone.facts).difference(*(teller.facts for teller in tellers))
            if (
                event
                and (not tellers or untold.intersection(heir.facts))
                and (weighed := self._reported(heir))
            ):
                heir.told = True
                decision = _match(weighed, event)
                decision["id"] = decision_id(event_id, heir.story_id, cause["id"], "successor")
                decision["kind"], decision["decided_at"] = "successor", cause["decided_at"]
                decision["score"], decision["threshold"] = heir.score, heir.threshold
                decision["seq"] = heir.seq
                return _described(decision, development, True, self._telling(weighed).sentence((), True))
        return None

    def _reported(self, report: Report) -> Weighed | None:
        """The version that matched or, from a store that was made anew, the story as it stands."""
        same = (
            each for each in self._store.entries([report.seq]) if each.arrival.story.id == report.story_id
        )
        entry = next(same, None) or self._store.find(report.story_id)
        return self._ingest.weighed(entry) if entry and not entry.arrival.story.withdrawn else None


def _retained(entry: Entry) -> Weighed:
    return Weighed(entry.arrival.story, vector_of(entry), entry.seq, "")


def _match(weighed: Weighed, event: Definition) -> Decision:
    """A YES with no score."""
    decision = blank_decision(weighed, None)
    decision["decision"], decision["event_id"], decision["event_version"] = "YES", event.id, event.version
    decision["event_name"], decision["tags"] = event.name, [*event.settings.tags]
    return decision


def _described(decision: Decision, development: Development, new: bool, sentence: str) -> Decision:
    developed = decision.copy()
    developed["development"], developed["new"] = development.id, new
    developed["sentence"], developed["outlets"] = sentence, len(development.outlets)
    return developed


def _stated(facts: Iterable[Fact]) -> tuple[tuple[str, int], ...]:
    return tuple((fact.kind, fact.number) for fact in facts)


def _seconds(time: str | None) -> float:
    """Since 1970; 0 for no time."""
    return datetime.fromisoformat(time).timestamp() if time else 0.0
