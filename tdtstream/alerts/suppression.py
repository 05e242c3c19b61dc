"""Suppress alerts that are duplicates, outdated, retracted or rejected. Each reason has its own function."""

import math
import re
from difflib import SequenceMatcher
from typing import NamedTuple

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.history import NEVER, History, seq_of
from tdtstream.alerts.standing import Standing
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.database.deliveries import Delivery, Gist, Progress

_COUNTER = re.compile(
    r"(?<![\d,.])\d[\d,.]*[km]? (?:comments?|repl(?:y|ies)|views?|likes?|upvotes?)\b", re.IGNORECASE
)
_SHORTEST_WORD_WITH_A_TYPO = 5


class EventStatus(NamedTuple):
    """What people have done to an event that can cancel its waiting alerts. The defaults cancel nothing."""

    registered: float = -1
    """The last seq before the event was registered. Infinite if the event has been removed."""
    rejected: frozenset[str] = frozenset()
    """The ids of its counter-examples and of the stories with a No verdict."""
    confirmed: frozenset[str] = frozenset()

    @staticmethod
    def of(event: Definition | None) -> "EventStatus":
        if event is None:
            return EventStatus(math.inf)
        rejected = frozenset(each.story.id for each in event.negatives)
        confirmed = frozenset(each.example.story.id for each in event.verdicts if each.yes)
        return EventStatus(event.registered or 0, rejected, confirmed)


def is_of_removed_event(decision: Decision, event: EventStatus) -> bool:
    """Also true if another event has since been registered under the same id."""
    if decision["kind"] == "successor":  # it keeps the seq of an earlier match, which may be a backfill
        return event.registered == math.inf
    return event.registered >= decision["seq"]


def is_rejected(decision: Decision, event: EventStatus) -> bool:
    """A No on a story holds for its copies too, unless the copy has a Yes of its own."""
    if decision["decision"] == "NO" or decision["story_id"] in event.confirmed:
        return False
    return decision["story_id"] in event.rejected or decision["copy_of"] in event.rejected


def is_outdated(decision: Decision, history: History, standing: Standing) -> bool:
    """Whether the alert must not be sent, because its story has been withdrawn or has a later version.

    A retraction or a correction gives way only to a later alert that is in the outbox. Whoever was told of a story
    must hear that it has changed, even if no decision on its latest version ever comes.
    """
    seq = decision["seq"]
    if decision["kind"] == "retraction":
        return seq_of(history.attempted(decision)) > seq
    if decision["kind"] == "correction":
        return max(history.retracted(decision["story_id"]), seq_of(history.of_match(decision))) > seq
    return standing.withdrawn or standing.overtaken or standing.original_withdrawn


def is_redundant(endpoint: Endpoint, delivery: Delivery, history: History) -> bool:
    """Whether the endpoint has no use for the alert, given what it has been sent."""
    decision, kind = delivery.decision, delivery.decision["kind"]
    if delivery.reached:  # some recipients have it, so the others are due it too
        return False
    if _was_delivered(delivery, history):
        return True
    if kind == "storyline":
        return decision["storyline"] in history.storylines
    if kind == "retraction":
        return _retracts_an_unknown_story(endpoint, decision, history)
    if endpoint.gets_each_story_once and _was_told_for_another_event(decision, history):
        return True
    if _follows_a_partial_delivery(decision, history):
        return False
    if kind == "correction":
        return not history.attempted(decision) or _is_unchanged(endpoint, decision, history)
    return not _is_reinstated(decision, history) and _is_duplicate(endpoint, decision, history)


def _was_delivered(delivery: Delivery, history: History) -> bool:
    delivered = history.delivered(delivery.decision)
    return delivered is not None and delivered.key == delivery.key


def _retracts_an_unknown_story(endpoint: Endpoint, decision: Decision, history: History) -> bool:
    """People hear of a retraction only if they were sent the story. A webhook for matches gets every one."""
    return (endpoint.for_people or endpoint.send == "none") and not history.attempted(decision)


def _was_told_for_another_event(decision: Decision, history: History) -> bool:
    """A later version still counts if it is new, and either has a new title or changes a fact for this event."""
    if (told := history.delivered_for_another_event(decision)) is None:
        return False
    is_same_story, own = told.gist.story_id == decision["story_id"], history.delivered(decision)
    if is_same_story and told.gist.seq >= decision["seq"]:
        return True
    if own or decision["kind"] == "successor":
        return False
    if decision["kind"] == "correction":
        return True  # it was not sent as a match of this event
    had_matched = history.of_match(decision, lambda each: each.gist.seq < decision["seq"])
    says_otherwise = had_matched or told.gist.title != Gist.of(decision).title
    return not (decision["kind"] == "update" and decision.get("new") and says_otherwise)


def _follows_a_partial_delivery(decision: Decision, history: History) -> bool:
    """Some recipients still lack the earlier version, which this one replaces."""
    earlier = history.delivered(decision)
    return earlier is not None and earlier.progress < Progress.DELIVERED and earlier.state != "dead"


def _is_reinstated(decision: Decision, history: History) -> bool:
    """The story was delivered and then retracted, so the endpoint must hear that it is back."""
    return history.retracted(decision["story_id"]) > seq_of(history.delivered(decision)) > NEVER


def _is_duplicate(endpoint: Endpoint, decision: Decision, history: History) -> bool:
    is_stale_copy = decision.get("original_corrected") and history.original(decision, delivered=True)
    if is_stale_copy and not endpoint.copies and not history.delivered(decision):
        return True
    if endpoint.skips_repeats:
        return _has_nothing_new(decision, history)
    if history.delivered(decision):
        return _is_unchanged(endpoint, decision, history)
    return not endpoint.copies and (
        _is_delivered_as_copy(decision, history)
        or _copies_a_corrected_match(decision, history)
        or _only_fixes_a_typo(decision, history)
    )


def _has_nothing_new(decision: Decision, history: History) -> bool:
    """No version since the delivered one was news, and the delivered one was not a correction.

    Whoever has a story is due a change in its facts, even if the change is minor.
    """
    delivered = history.delivered(decision)
    if delivered and delivered.gist.answer == "NO":
        return False
    if delivered and decision.get("new") and decision["seq"] > delivered.gist.seq:
        return False
    return seq_of(history.of_match(decision, lambda each: each.new)) <= seq_of(delivered)


def _is_unchanged(endpoint: Endpoint, decision: Decision, history: History) -> bool:
    """Whether a later version of a story says what the endpoint already has.

    A changed count of comments in a title is never news. Webhooks get every other update. People get an update only
    if it changes the headline, the YES or NO, or a fact.
    """
    delivered, after = history.delivered(decision), Gist.of(decision)
    if delivered is None or delivered.gist.answer != after.answer:
        return False
    if (before := delivered.gist.title) == after.title:
        return endpoint.for_people and (decision["kind"] == "correction" or decision.get("new") is False)
    return _COUNTER.sub("", before) == _COUNTER.sub("", after.title) and not decision.get("new")


def _is_delivered_as_copy(decision: Decision, history: History) -> bool:
    """The endpoint has this story's original or another copy of it, and this is no update that says otherwise."""
    if history.original(decision, delivered=True):
        return not (decision["kind"] == "update" and decision.get("new"))
    if (copy := history.delivered_copy(decision)) is None:
        return False
    says_otherwise = decision.get("new") or copy.gist.title != Gist.of(decision).title
    return not (decision["kind"] == "update" and not decision["copy_of"] and says_otherwise)


def _copies_a_corrected_match(decision: Decision, history: History) -> bool:
    """The original has been corrected so that it no longer matches, and this copy still has the old text."""
    original = history.original(decision, delivered=False)
    return original is not None and original.gist.kind == "correction"


def _only_fixes_a_typo(decision: Decision, history: History) -> bool:
    """The title differs from the source's previous one in a single long word, by about one letter."""
    old = history.previous_title(decision).split()
    new = Gist.of(decision).title.split()
    changed = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    if decision.get("new") or len(old) != len(new) or len(changed) != 1:
        return False
    ((wrong, right),) = changed
    is_word = len(right) >= _SHORTEST_WORD_WITH_A_TYPO and not re.search(r"\d", wrong + right)
    return (
        is_word and abs(len(wrong) - len(right)) <= 1 and SequenceMatcher(None, wrong, right).ratio() >= 0.8
    )
