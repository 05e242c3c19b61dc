"""The develop stage: put each match in a development of its event, and say whether it tells anything new."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import msgspec

from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import require_format
from tdtstream.core.outlets import outlet_of
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.engine.entries import vector_of
from tdtstream.engine.history import FORMAT, Development, History, Report, Summary
from tdtstream.engine.ingest import Ingest
from tdtstream.engine.telling import Fact, Telling
from tdtstream.scoring.decisions import blank_decision
from tdtstream.stores.base import Entry, Store, key

_SUMMARY = "event"
_ID_LENGTH = 16


def event_of(record_name: str) -> str:
    """The event that a record of the stage's state belongs to."""
    return record_name.partition(":")[2]


class Develop:
    """See `Stateful`. It needs each event's decisions in order, and is not safe for threads."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self._store = store
        self._ingest = Ingest(store, profile.analyser)
        self._histories: dict[str, History] = {}
        self._events_with: dict[int, tuple[str, ...]] = {}
        """For each story that a development remembers, its events. A retraction names none."""
        self._changed: set[tuple[str, str]] | None = None
        self._cursor: int | None = None
        self.unretained = 0
        """How many matches were placed by their headline alone, because the store no longer had the story."""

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

    def restore(self, records: Mapping[str, bytes]) -> None:
        self._histories, self._events_with, self._changed, self._cursor = {}, {}, set(), None
        for name in sorted(records, key=lambda name: not name.startswith(f"{_SUMMARY}:")):
            packed, event_id = records[name], event_of(name)
            require_format("the develop stage's state", _FORMAT_ONLY.decode(packed).format, FORMAT)
            if name.startswith(f"{_SUMMARY}:"):
                self._histories[event_id] = History(msgspec.msgpack.decode(packed, type=Summary))
            elif history := self._histories.get(event_id):
                development = msgspec.msgpack.decode(packed, type=Development)
                history.developments[development.id] = development
                for report in development.reports:
                    self._index(event_id, report)

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed or set(), set()
        return {f"{part}:{event_id}": self._packed(event_id, part) for event_id, part in sorted(changed)}

    def records(self) -> dict[str, bytes]:
        return {
            f"{part}:{event_id}": packed
            for event_id, history in self._histories.items()
            for part in (_SUMMARY, *history.developments)
            if (packed := self._packed(event_id, part))
        }

    def _packed(self, event_id: str, part: str) -> bytes | None:
        history = self._histories.get(event_id)
        record = history and (history.summary if part == _SUMMARY else history.developments.get(part))
        return msgspec.msgpack.encode(record) if record else None

    def _note(self, event_id: str, part: str) -> None:
        if self._changed is not None:
            self._changed.add((event_id, part))

    def _stories(self, decisions: Sequence[Decision], given: Sequence[Weighed]) -> dict[int, Weighed]:
        by_seq = {weighed.seq: weighed for weighed in given}
        missing = {each["seq"] for each in decisions if each["decision"] == "YES"} - by_seq.keys()
        if missing:
            by_seq |= {entry.seq: self._retained(entry) for entry in self._store.entries(sorted(missing))}
        return by_seq

    def _retained(self, entry: Entry) -> Weighed:
        return Weighed(entry.arrival.story, vector_of(entry), entry.seq, "")

    def _story(self, decision: Decision, by_seq: Mapping[int, Weighed]) -> Weighed:
        weighed = by_seq.get(decision["seq"])
        if weighed and weighed.story.id == decision["story_id"]:
            return weighed
        entry = self._store.find(decision["story_id"])  # a store that was made anew gave it another seq
        if entry and entry.arrival.story.headline == decision["title"]:
            return self._retained(entry)
        self.unretained += 1
        return self._ingest.weigh(Story(decision["story_id"], decision["title"]))

    def _telling(self, source: Weighed | Example) -> Telling:
        return Telling(self._ingest.analyser, source.story, source.vector)

    def _catch_up(self) -> None:
        """Follow what people have done to the events since the last batch."""
        changes = self._store.changes(self._cursor)
        gone = (
            self._histories.keys() - {d.id for d in changes.changed} if changes.complete else changes.removed
        )
        for event_id in gone:
            self._forget_event(event_id)
        for definition in changes.changed:
            if history := self._histories.get(definition.id):
                if history.summary.registered == definition.registered:
                    self._follow(definition, history)
                else:
                    self._forget_event(definition.id)
        self._cursor = changes.cursor

    def _history(self, event_id: str) -> History:
        if event_id not in self._histories:
            definition = self._store.event(event_id)
            history = self._histories[event_id] = History(
                Summary(definition.registered if definition else None)
            )
            self._note(event_id, _SUMMARY)
            if definition:
                self._follow(definition, history)
        return self._histories[event_id]

    def _follow(self, definition: Definition, history: History) -> None:
        """What the examples say is known already. A story that was judged to be off the event tells nothing."""
        examples = [key(example.story.id) for example in definition.examples]
        for story, example in zip(examples, definition.examples, strict=True):
            if story not in history.summary.examples and not self._find(definition.id, story):
                self._take_example(definition.id, example)
        if examples != history.summary.examples:
            history.summary.examples = examples
            self._note(definition.id, _SUMMARY)
        for example in definition.negatives:
            if found := self._find(definition.id, key(example.story.id)):
                self._remove(definition.id, *found)

    def _take_example(self, event_id: str, example: Example) -> None:
        history, story, telling = self._histories[event_id], example.story, self._telling(example)
        time = _seconds(story.published) or history.latest_time()
        closest = history.compare(telling.gist, time).closest
        opener = decision_id(event_id, story.id, "", "live")
        report = Report(
            story=key(story.id),
            seq=example.seq,
            outlet=key(outlet_of(story.source, story.url) or story.id),
            told=True,
            embargo=0.0,
            original=key(story.id),
            facts=_stated(telling.facts),
        )
        self._add(event_id, self._place(event_id, telling.gist, time, closest, opener), report)

    def _develop(self, event_id: str, decision: Decision, telling: Telling) -> Decision:
        history, story = self._history(event_id), key(decision["story_id"])
        original = key(decision["copy_of"] or decision["story_id"])
        published, arrived = _parsed(decision["published"]), _parsed(decision["arrived_at"])
        time = min(filter(None, (published, arrived)), default=0.0) or history.latest_time()
        now, embargo = arrived or time, _parsed(decision["embargoed"])
        release = max(now, embargo)

        own, earlier = self._find(event_id, story) or (None, None)
        closest, known = history.compare(
            telling.gist, time, own or (self._find(event_id, original) or (None, None))[0]
        )
        was_told = closest is own and earlier is not None and earlier.told and earlier.embargo <= now
        changed = history.changed_fact(telling.facts, closest, release, earlier, known) if closest else None
        if own and earlier:
            self._remove(event_id, own, earlier)
        development = self._place(event_id, telling.gist, time, closest, decision["id"])
        is_untold = not was_told and not development.is_told(release)
        repeats_withdrawn = original != story and original in history.summary.withdrawn
        new = (is_untold or bool(changed)) and not repeats_withdrawn

        report = Report(
            story=story,
            seq=decision["seq"],
            outlet=key(outlet_of(decision["source"], decision["url"]) or decision["story_id"]),
            told=new or was_told,
            embargo=0.0 if was_told and not new else embargo,
            original=original,
            facts=_stated(telling.facts),
            score=decision["score"],
            threshold=decision["threshold"],
        )
        self._add(event_id, development, report)
        if history.summary.reinstate(story):
            self._note(event_id, _SUMMARY)
        return _described(decision, development, new, telling.sentence(known, new, changed))

    def _find(self, event_id: str, story: int) -> tuple[Development, Report] | None:
        return self._histories[event_id].find(story) if event_id in self._events_with.get(story, ()) else None

    def _place(
        self, event_id: str, gist: Vector, time: float, closest: Development | None, opener: str
    ) -> Development:
        """Add a gist to the closest development or, with none, open one that is named after the opening decision."""
        history, name = self._histories[event_id], opener[:_ID_LENGTH]
        development = closest or history.developments.get(name)
        if development is None:
            development = history.developments[name] = Development(name, time, gist)
        else:
            development.absorb(gist)
        development.touched = history.last_touch() + 1
        if surplus := history.surplus():
            self._forget_development(event_id, surplus)
        return development

    def _withdraw(self, decision: Decision) -> list[Decision]:
        story, successors = key(decision["story_id"]), []
        for event_id in sorted(self._events_with.get(story, ())):
            history = self._histories[event_id]
            found = history.find(story)
            if found and decision["event_id"] in (None, event_id) and found[1].seq < decision["seq"]:
                development, report = found
                self._remove(event_id, development, report)
                history.summary.withdraw(report)
                self._note(event_id, _SUMMARY)
                if report.told and (successor := self._successor(event_id, development, decision)):
                    successors.append(successor)
        return successors

    def _successor(self, event_id: str, development: Development, cause: Decision) -> Decision | None:
        """The next match stands for a development that has lost the story that told of it. No copy of that does."""
        withdrawn, now = self._histories[event_id].summary.withdrawn, _parsed(cause["arrived_at"])
        heirs = [report for report in development.reports if report.original not in withdrawn]
        definition = self._store.event(event_id)
        for heir in sorted(heirs, key=lambda report: max(report.embargo, now)):
            if definition is None or development.is_told(max(heir.embargo, now)):
                break
            entry = next(iter(self._store.entries([heir.seq])), None)
            if entry and key(entry.arrival.story.id) == heir.story:
                heir.told = True
                weighed = self._ingest.weighed(entry)
                decision = _successor_decision(weighed, heir, definition, cause)
                return _described(decision, development, True, self._telling(weighed).sentence((), new=True))
        return None

    def _add(self, event_id: str, development: Development, report: Report) -> None:
        self._index(event_id, report)
        if forgotten := development.add(report):
            self._unindex(event_id, forgotten)
        self._note(event_id, development.id)

    def _remove(self, event_id: str, development: Development, report: Report) -> None:
        development.remove(report)
        self._unindex(event_id, report)
        self._note(event_id, development.id)

    def _forget_development(self, event_id: str, development: Development) -> None:
        del self._histories[event_id].developments[development.id]
        for report in development.reports:
            self._unindex(event_id, report)
        self._note(event_id, development.id)

    def _forget_event(self, event_id: str) -> None:
        if history := self._histories.get(event_id):
            for development in list(history.developments.values()):
                self._forget_development(event_id, development)
            del self._histories[event_id]
            self._note(event_id, _SUMMARY)

    def _index(self, event_id: str, report: Report) -> None:
        self._events_with[report.story] = (*self._events_with.get(report.story, ()), event_id)

    def _unindex(self, event_id: str, report: Report) -> None:
        if others := tuple(other for other in self._events_with.pop(report.story, ()) if other != event_id):
            self._events_with[report.story] = others


class _Versioned(msgspec.Struct):
    format: int


_FORMAT_ONLY = msgspec.msgpack.Decoder(_Versioned)


def _described(decision: Decision, development: Development, new: bool, sentence: str) -> Decision:
    developed = decision.copy()
    developed["development"], developed["new"] = development.id, new
    developed["sentence"], developed["outlets"] = sentence, len(development.outlets)
    return developed


def _successor_decision(weighed: Weighed, heir: Report, event: Definition, cause: Decision) -> Decision:
    decision = blank_decision(weighed, None)
    decision["id"] = decision_id(event.id, weighed.story.id, cause["id"], "successor")
    decision["kind"], decision["decision"], decision["decided_at"] = "successor", "YES", cause["decided_at"]
    decision["event_id"], decision["event_version"] = event.id, event.version
    decision["event_name"], decision["tags"] = event.name, [*event.settings.tags]
    decision["score"], decision["threshold"] = heir.score, heir.threshold
    return decision


def _stated(facts: Iterable[Fact]) -> tuple[tuple[str, int], ...]:
    return tuple((fact.kind, fact.number) for fact in facts)


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0.0


def _parsed(time: str | None) -> float:
    return datetime.fromisoformat(time).timestamp() if time else 0.0
