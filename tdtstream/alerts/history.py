"""What an endpoint has been sent of some stories, and what has been queued for it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain

from tdtstream.core.decision import Decision
from tdtstream.database.deliveries import Entry, Gist, Progress, byline_of, delivery_key

NEVER = -1
"""The seq of something that has not happened."""


class History:
    """Answers questions about the outbox's entries. A story's *original* is the story that it copies, or itself."""

    def __init__(self, entries: Iterable[Entry], storylines: Iterable[str] = ()) -> None:
        self._by_story, self._by_original, self._by_byline = (
            defaultdict[str | None, list[Entry]](list) for _ in range(3)
        )
        self.storylines = set(storylines)
        """The storylines that have been delivered."""
        for entry in entries:
            self._add(entry)

    def copy(self) -> "History":
        return History((each for own in self._by_story.values() for each in own), self.storylines)

    def assume_delivered(self, decision: Decision) -> None:
        key = delivery_key(decision["seq"], decision["id"])
        self._add(Entry(Gist.of(decision), key, "sent", Progress.DELIVERED))
        if "storyline" in decision:
            self.storylines.add(decision["storyline"])

    def _add(self, entry: Entry) -> None:
        self._by_story[entry.gist.story_id].append(entry)
        if _was_delivered(entry):
            self._by_original[entry.gist.copy_of].append(entry)
            self._by_byline[entry.gist.byline].append(entry)

    def of_story(self, story_id: str | None, where: Callable[[Entry], object]) -> Entry | None:
        """The story's latest entry that meets a condition."""
        return _latest(filter(where, self._by_story.get(story_id, ())))

    def of_match(self, decision: Decision, where: Callable[[Entry], object] = bool) -> Entry | None:
        """The latest entry of the decision's story and event that meets a condition."""
        return self.of_story(decision["story_id"], lambda each: _is_of_event(each, decision) and where(each))

    def attempted(self, decision: Decision) -> Entry | None:
        """The story's latest version that was sent for any event, acknowledged or not."""
        return self.of_story(
            decision["story_id"], lambda each: each.progress and each.gist.kind != "retraction"
        )

    def delivered(self, decision: Decision) -> Entry | None:
        return self.of_match(decision, _was_delivered)

    def delivered_for_another_event(self, decision: Decision) -> Entry | None:
        """The latest version of the story, its original or a copy that was delivered for any other event."""
        original = decision["copy_of"] or decision["story_id"]
        stories = (self._by_story.get(name, ()) for name in {decision["story_id"], original})
        return _latest(
            each
            for each in chain(*stories, self._by_original.get(original, ()))
            if _was_delivered(each) and each.gist.event_id not in (None, decision["event_id"])
        )

    def retracted(self, story_id: str | None) -> int:
        """The seq of the story's latest retraction."""
        return seq_of(self.of_story(story_id, lambda each: each.gist.kind == "retraction"))

    def original(self, decision: Decision, *, delivered: bool) -> Entry | None:
        """For a copy, its original's latest entry for the same event."""
        return self.of_story(
            decision["copy_of"],
            lambda each: _is_of_event(each, decision) and (_was_delivered(each) or not delivered),
        )

    def delivered_copy(self, decision: Decision) -> Entry | None:
        """The latest copy of the story's original that was delivered as a match of the same event."""
        copies = self._by_original.get(decision["copy_of"] or decision["story_id"], ())
        return _latest(each for each in copies if _is_of_event(each, decision) and each.gist.answer == "YES")

    def previous_title(self, decision: Decision) -> str:
        """The title of the latest match that was delivered for the event from the same source and day."""
        byline = byline_of(decision)
        previous = _latest(self._by_byline.get(byline, ())) if byline else None
        return previous.gist.title if previous else ""


def seq_of(entry: Entry | None) -> int:
    return entry.gist.seq if entry else NEVER


def _latest(entries: Iterable[Entry]) -> Entry | None:
    return max(entries, key=lambda each: (each.gist.seq, bool(each.gist.title), each.progress), default=None)


def _was_delivered(entry: Entry) -> bool:
    return entry.progress >= Progress.PARTLY_DELIVERED


def _is_of_event(entry: Entry, decision: Decision) -> bool:
    """Retractions and storyline alerts both have no event, and are not to be taken for each other."""
    is_same_kind = (entry.gist.kind == "storyline") == (decision["kind"] == "storyline")
    return entry.gist.event_id == decision["event_id"] and is_same_kind
