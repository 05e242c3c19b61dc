"""Suppress alerts that are duplicates, outdated, retracted or rejected. Each reason has its own function."""

import math
import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.stores.outbox import Delivery, Note

Known = Mapping[str, Note]
"""The notes of one endpoint's outbox, by key."""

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


def is_suppressed(endpoint: Endpoint, delivery: Delivery, known: Known) -> bool:
    """Whether the notes show that the endpoint must not get this alert, or has no use for it."""
    decision, kind = delivery.decision, delivery.decision["kind"]
    delivered = known.get(notes.delivered(decision), notes.MISSING)
    if delivered.version > decision["seq"]:
        return True
    if delivered == (decision["seq"], decision["id"]) and not delivery.reached:
        return True
    if kind == "retraction":
        return _is_unwanted_retraction(endpoint, decision, known)
    if _is_retracted(decision, known) or _copies_a_retracted_story(decision, known):
        return True
    if delivery.reached:  # some recipients have it, so the others are due it too
        return False
    if _has_a_later_version(decision, known):
        return True
    if kind == "storyline":
        return notes.storyline_delivered(decision["storyline"]) in known
    if kind == "correction":
        return notes.attempted(decision) not in known or _is_unchanged(endpoint, decision, known)
    return not _is_reinstated(decision, known) and _is_duplicate(endpoint, decision, known)


def _version(known: Known, key: str) -> int:
    return known.get(key, notes.MISSING).version


def _is_unwanted_retraction(endpoint: Endpoint, decision: Decision, known: Known) -> bool:
    """The endpoint was sent a later version of the story, or it is read by people who were never sent the story."""
    if attempted := known.get(notes.attempted(decision)):
        return attempted.version > decision["seq"]
    return endpoint.for_people or endpoint.send == "none"


def _is_retracted(decision: Decision, known: Known) -> bool:
    return _version(known, notes.retracted(decision)) >= decision["seq"]


def _copies_a_retracted_story(decision: Decision, known: Known) -> bool:
    if decision["copy_of"] is None or decision["decision"] == "NO":
        return False
    return _version(known, notes.original_retracted(decision)) > _version(
        known, notes.original_updated(decision)
    )


def _has_a_later_version(decision: Decision, known: Known) -> bool:
    return _version(known, notes.latest(decision)) > decision["seq"]


def _is_reinstated(decision: Decision, known: Known) -> bool:
    """The story was delivered and then retracted, so the endpoint must hear that it is back."""
    return _version(known, notes.retracted(decision)) > _version(known, notes.delivered(decision)) >= 0


def _is_duplicate(endpoint: Endpoint, decision: Decision, known: Known) -> bool:
    if endpoint.send == "new":
        return _has_nothing_new(decision, known)
    if notes.delivered(decision) in known:
        return _is_unchanged(endpoint, decision, known)
    return not endpoint.copies and (
        _is_delivered_as_copy(decision, known) or _only_fixes_a_typo(decision, known)
    )


def _has_nothing_new(decision: Decision, known: Known) -> bool:
    """No version since the delivered one was new, and the delivered one was not a correction."""
    was_corrected = known.get(notes.delivered_title(decision), notes.MISSING).text.startswith("NO ")
    has_news = _version(known, notes.latest_new(decision)) > _version(known, notes.delivered(decision))
    return not (has_news or was_corrected)


def _is_unchanged(endpoint: Endpoint, decision: Decision, known: Known) -> bool:
    """Whether a later version of a story says what the endpoint already has.

    A changed count of comments in a title is never news. Webhooks get every other update. People get an update only
    if it changes the headline, the YES or NO, or a fact.
    """
    before = known.get(notes.delivered_title(decision), notes.MISSING).text
    after = notes.answer_and_title(decision)
    if before == after:
        return endpoint.for_people and (decision["kind"] == "correction" or decision.get("new") is False)
    return _COUNTER.sub("", before) == _COUNTER.sub("", after) and not decision.get("new")


def _is_delivered_as_copy(decision: Decision, known: Known) -> bool:
    """The endpoint already has this story's original, or another copy of it."""
    has_original = bool(decision["copy_of"]) and notes.original_delivered(decision) in known
    return has_original or notes.copy_delivered(decision) in known


def _only_fixes_a_typo(decision: Decision, known: Known) -> bool:
    """The title differs from the source's previous one in a single long word, by about one letter."""
    old = known.get(notes.previous_title(decision), notes.MISSING).text.split()
    new = notes.title(decision).split()
    changed = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    if decision.get("new") or len(old) != len(new) or len(changed) != 1:
        return False
    ((wrong, right),) = changed
    is_word = len(right) >= _SHORTEST_WORD_WITH_A_TYPO and not re.search(r"\d", wrong + right)
    return (
        is_word and abs(len(wrong) - len(right)) <= 1 and SequenceMatcher(None, wrong, right).ratio() >= 0.8
    )
