"""The develop stage: put each match in a development of its event, and say whether it tells anything new."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import msgspec

from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.definition import Definition
from tdtstream.core.errors import require_format
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.engine.entries import vector_of
from tdtstream.engine.history import FORMAT, Development, History, Report, Summary, heaviest
from tdtstream.engine.ingest import Ingest
from tdtstream.engine.telling import telling_sentence
from tdtstream.scoring.decisions import blank_decision
from tdtstream.stores.base import Entry, Store, key

_SUMMARY = "event"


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
        developed = []
        for decision in decisions:
            if decision["decision"] == "YES" and (event_id := decision["event_id"]):
                developed.append(self._develop(event_id, decision, self._story(decision, by_seq)))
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
            history = self._histories[event_id] = History(Summary(definition and definition.registered))
            self._note(event_id, _SUMMARY)
            if definition:
                self._follow(definition, history)
        return self._histories[event_id]

    def _follow(self, definition: Definition, history: History) -> None:
        """What the examples say is known already. A story that was judged to be off the event tells nothing."""
        examples = [key(example.story.id) for example in definition.examples]
        for story, example in zip(examples, definition.examples, strict=True):
            if story not in history.summary.examples and not history.find(story):
                time = _seconds(example.story.published) or history.latest_time()
                name = decision_id(definition.id, example.story.id, "", "live")
                development = self._place(definition.id, heaviest(example.vector), time, name, None)
                outlet = _outlet(example.story.source, example.story.url, example.story.id)
                self._add(definition.id, development, Report(story, example.seq, outlet, True, 0.0, story))
        if examples != history.summary.examples:
            history.summary.examples = examples
            self._note(definition.id, _SUMMARY)
        for example in definition.negatives:
            story = key(example.story.id)
            if definition.id in self._events_with.get(story, ()) and (found := history.find(story)):
                self._remove(definition.id, *found)

    def _develop(self, event_id: str, decision: Decision, weighed: Weighed) -> Decision:
        history, story = self._history(event_id), key(decision["story_id"])
        published, arrived = _parsed(decision["published"]), _parsed(decision["arrived_at"])
        time = min(filter(None, (published, arrived)), default=0.0) or history.latest_time()
        now, embargo = arrived or time, _parsed(decision["embargoed"])
        found = history.find(story) if event_id in self._events_with.get(story, ()) else None
        own, earlier = found or (None, None)
        if own and earlier:
            self._remove(event_id, own, earlier)
        development = self._place(event_id, weighed.vector, time, decision["id"], own)
        told_itself = development is own and earlier is not None and earlier.new and earlier.embargo <= now
        new = not told_itself and not development.told_by(max(now, embargo))
        report = Report(
            story,
            decision["seq"],
            _outlet(decision["source"], decision["url"], decision["story_id"]),
            new or told_itself,
            0.0 if told_itself else embargo,
            key(decision["copy_of"] or decision["story_id"]),
            decision["score"],
            decision["threshold"],
        )
        self._add(event_id, development, report)
        return self._described(decision, weighed, development, new)

    def _described(
        self, decision: Decision, weighed: Weighed, development: Development, new: bool
    ) -> Decision:
        developed = decision.copy()
        developed["development"], developed["new"] = development.id, new
        developed["sentence"] = telling_sentence(self._ingest.analyser, weighed)
        developed["outlets"] = len(development.outlets)
        return developed

    def _place(
        self, event_id: str, vector: Vector, time: float, name: str, own: Development | None
    ) -> Development:
        """Put a vector in its development, or open one, whose id is taken from `name`."""
        history = self._histories[event_id]
        development = history.closest(vector, time, own) or history.developments.get(name[:16])
        if development is None:
            development = history.developments[name[:16]] = Development(name[:16], time, heaviest(vector))
        else:
            development.absorb(vector)
        development.touched = history.last_touch() + 1
        if surplus := history.surplus():
            self._forget_development(event_id, surplus)
        return development

    def _withdraw(self, decision: Decision) -> list[Decision]:
        story, successors = key(decision["story_id"]), []
        for event_id in sorted(self._events_with.get(story, ())):
            found = self._histories[event_id].find(story)
            if found and decision["event_id"] in (None, event_id) and found[1].seq < decision["seq"]:
                development, report = found
                self._remove(event_id, development, report)
                if report.new and (successor := self._successor(event_id, development, decision)):
                    successors.append(successor)
        return successors

    def _successor(self, event_id: str, development: Development, cause: Decision) -> Decision | None:
        """The next match stands for a development that has lost the story that told of it. No copy of that does."""
        gone = key(cause["story_id"])
        heirs = sorted(
            (each for each in development.reports if each.original != gone), key=lambda r: r.embargo
        )
        if not heirs or development.told_by(max(heirs[0].embargo, _parsed(cause["arrived_at"]))):
            return None
        heir, definition = heirs[0], self._store.event(event_id)
        entry = next(iter(self._store.entries([heir.seq])), None)
        if definition is None or entry is None or key(entry.arrival.story.id) != heir.story:
            return None
        heir.new = True
        weighed = self._ingest.weighed(entry)
        decision = blank_decision(weighed, None)
        decision["id"] = decision_id(event_id, weighed.story.id, cause["id"], "live")
        decision["kind"], decision["decision"] = "successor", "YES"  # type: ignore[typeddict-item, unused-ignore]
        decision["decided_at"] = cause["decided_at"]
        decision["event_id"], decision["event_version"] = event_id, definition.version
        decision["event_name"], decision["tags"] = definition.name, [*definition.settings.tags]
        decision["score"], decision["threshold"] = heir.score, heir.threshold
        return self._described(decision, weighed, development, True)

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


def _outlet(source: str | None, url: str | None, story_id: str) -> int:
    """A story that names no source counts as its web site's or, failing that, as an outlet of its own."""
    site = url.split("/")[2] if url and url.count("/") >= 2 else None
    return key((source or site or story_id).casefold())


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0.0


def _parsed(time: str | None) -> float:
    return datetime.fromisoformat(time).timestamp() if time else 0.0
