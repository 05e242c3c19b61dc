"""Which of the alerts that are due an endpoint must not get, or has no use for."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint
from tdtstream.core.decision import Decision
from tdtstream.stores.outbox import Note

Known = Mapping[str, Note]

NEVER = Note(-1)
TITLE_KEPT = 200

_COUNTER = re.compile(
    r"(?<![\d,.])\d[\d,.]*[km]? (?:comments?|repl(?:y|ies)|views?|likes?|upvotes?)\b", re.IGNORECASE
)
_SHORTEST_TYPO = 5


def is_needless(endpoint: Endpoint, decision: Decision, known: Known) -> bool:
    seq = decision["seq"]
    delivered = known.get(notes.delivered(decision), NEVER)
    if delivered.version > seq or delivered == (seq, decision["id"]):
        return True
    offered = known.get(notes.offered(decision))
    if decision["kind"] == "retraction":  # people are not puzzled with that of a story they never saw
        return offered.version > seq if offered else endpoint.for_people or endpoint.send == "none"
    if _is_overtaken(decision, known):
        return True
    if decision["kind"] == "storyline":
        return notes.storyline_told(decision["storyline"]) in known
    if decision["kind"] == "correction":
        return offered is None or _changes_nothing(endpoint, decision, known)
    if known.get(notes.retracted(decision), NEVER).version > delivered.version >= 0:
        return False  # whoever heard that it was withdrawn hears that it is back
    if endpoint.send == "new":
        was_corrected = known.get(notes.shown(decision), NEVER).text.startswith("NO ")
        return known.get(notes.owed(decision), NEVER).version <= delivered.version and not was_corrected
    if delivered != NEVER:
        return _changes_nothing(endpoint, decision, known)
    return not endpoint.copies and _repeats_another(decision, known)


def receipts(decision: Decision) -> dict[str, Note]:
    """What to note once an endpoint has acknowledged a decision."""
    seq, title = decision["seq"], decision["title"][:TITLE_KEPT]
    if decision["kind"] == "storyline":
        return {notes.storyline_told(decision["storyline"]): Note(seq)}
    noted = {notes.delivered(decision): Note(seq, decision["id"])}
    if decision["kind"] != "retraction":
        noted[notes.shown(decision)] = Note(seq, f"{decision['decision']} {title}")
    if decision["decision"] == "YES" and decision["source"]:
        noted[notes.last_of_source(decision)] = Note(seq, title)
    if decision["decision"] == "YES" and decision["copy_of"]:
        noted[notes.stand_in(decision)] = Note(seq)
    return noted


def _is_overtaken(decision: Decision, known: Known) -> bool:
    """The story has a later version or was withdrawn, or it copies one that stands withdrawn."""
    seq = decision["seq"]
    if known.get(notes.latest(decision), NEVER).version > seq:
        return True
    if known.get(notes.retracted(decision), NEVER).version >= seq:
        return True
    if decision["copy_of"] is None or decision["decision"] == "NO":
        return False
    withdrawn = known.get(notes.original_retracted(decision), NEVER)
    return withdrawn.version > known.get(notes.original_revised(decision), NEVER).version


def _changes_nothing(endpoint: Endpoint, decision: Decision, known: Known) -> bool:
    """Whether a later version says what the endpoint already has.

    A count of comments in a title is news to nobody. Programs get every other change, and people one that alters
    the headline, the answer or a fact.
    """
    before = known.get(notes.shown(decision), NEVER).text
    after = f"{decision['decision']} {decision['title'][:TITLE_KEPT]}"
    if before == after:
        return endpoint.for_people and (decision["kind"] == "correction" or decision.get("new") is False)
    return _COUNTER.sub("", before) == _COUNTER.sub("", after) and not decision.get("new")


def _repeats_another(decision: Decision, known: Known) -> bool:
    """Whether the endpoint got this story under another id: as its original, as a copy, or with a typo."""
    if notes.stand_in(decision) in known:
        return True
    if decision["copy_of"] and notes.original_delivered(decision) in known:
        return True
    earlier = known.get(notes.last_of_source(decision), NEVER).text
    return not decision.get("new") and _mends_a_typo(earlier, decision["title"][:TITLE_KEPT])


def _mends_a_typo(before: str, after: str) -> bool:
    """The two differ in one long word, and only by a letter or so."""
    old, new = before.split(), after.split()
    changed = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    if len(old) != len(new) or len(changed) != 1:
        return False
    ((wrong, right),) = changed
    is_word = len(right) >= _SHORTEST_TYPO and not re.search(r"\d", wrong + right)
    return (
        is_word and abs(len(wrong) - len(right)) <= 1 and SequenceMatcher(None, wrong, right).ratio() >= 0.8
    )
