"""Notes are an outbox's memory of what was sent, updated and retracted. This module names their keys.

A note has a version, which is a story's seq unless stated otherwise, and a text. A story's "original" is the story
that it copies, or the story itself if it is no copy. Keys are hashed to a fixed size. They are stored, so the strings
that go into a hash must never change.
"""

import xxhash

from tdtstream.core.decision import Decision
from tdtstream.stores.outbox import Note

MISSING = Note(-1)
HEALTH = "health"
REPORTED = "reported"
"""The number of dead deliveries that have been reported as losses."""

_TITLE_LENGTH = 200


def retracted(decision: Decision) -> str:
    """The story's latest retraction."""
    return _key("retracted", decision["story_id"])


def original_retracted(decision: Decision) -> str:
    return _key("retracted", _original(decision))


def original_updated(decision: Decision) -> str:
    return _key("revised", _original(decision))


def copy_of(story_id: str) -> str:
    """Present if the story is a copy. The text is the id of its original."""
    return _key("copy-of", story_id)


def embargo(decision: Decision) -> str:
    """The story's latest embargoed version. The text is the end of the embargo."""
    return _key("embargo", decision["story_id"])


def latest(decision: Decision) -> str:
    """The story's latest update or correction for this event."""
    return _key("latest", decision["story_id"], decision["event_id"])


def latest_new(decision: Decision) -> str:
    """The story's latest version that was `new` to this event."""
    return _key("owed", decision["story_id"], decision["event_id"])


def attempted(decision: Decision) -> str:
    """The story's latest version that was sent, acknowledged or not. The text is its title."""
    return _key("offered", decision["story_id"])


def delivered(decision: Decision) -> str:
    """The latest acknowledged decision on this story and event. The text is the decision's id."""
    return _key("delivered", decision["story_id"], decision["event_id"])


def delivered_title(decision: Decision) -> str:
    """The same decision as `delivered`. The text is its `answer_and_title`."""
    return _key("shown", decision["story_id"], decision["event_id"])


def original_delivered(decision: Decision) -> str:
    return _key("delivered", _original(decision), decision["event_id"])


def copy_delivered(decision: Decision) -> str:
    """Present if a copy of the story's original was delivered for this event."""
    return _key("stand-in", _original(decision), decision["event_id"])


def previous_title(decision: Decision) -> str:
    """The latest story delivered for this event from the same source and day. The text is its title."""
    return _key("source", decision["source"], (decision["published"] or "")[:10], decision["event_id"])


def outlets(decision: Decision) -> str:
    """The latest match of the story's development. The text is the number of outlets that had it then."""
    return _key("outlets", decision.get("development"), decision["event_id"])


def burst(decision: Decision) -> str:
    """The event's rate-limit window. The version is its start in milliseconds, and the text counts its alerts."""
    return _key("burst", decision["event_id"])


def storyline_delivered(storyline: str) -> str:
    return _key("storyline", storyline)


def storyline_mentions(storyline: str) -> str:
    """Present if a story of the storyline has mentioned one of the endpoint's `words`."""
    return _key("mentions", storyline)


def keys_for(decision: Decision) -> list[str]:
    """Every key that planning may look up for a decision."""
    of_story = (retracted, embargo, latest, latest_new, attempted, delivered, delivered_title)
    of_original = (original_retracted, original_updated, original_delivered, copy_delivered)
    keys = [key(decision) for key in (*of_story, *of_original, previous_title, outlets, burst)]
    return [*keys, storyline_delivered(decision.get("storyline", ""))]


def after_delivery(decision: Decision) -> dict[str, Note]:
    """The notes to write once the endpoint has acknowledged a decision."""
    seq = decision["seq"]
    if decision["kind"] == "storyline":
        return {storyline_delivered(decision["storyline"]): Note(seq)}
    noted = {delivered(decision): Note(seq, decision["id"])}
    if decision["kind"] != "retraction":
        noted[delivered_title(decision)] = Note(seq, answer_and_title(decision))
    if decision["decision"] == "YES" and decision["source"]:
        noted[previous_title(decision)] = Note(seq, title(decision))
    if decision["decision"] == "YES" and decision["copy_of"]:
        noted[copy_delivered(decision)] = Note(seq)
    return noted


def title(decision: Decision) -> str:
    return decision["title"][:_TITLE_LENGTH]


def answer_and_title(decision: Decision) -> str:
    return f"{decision['decision']} {title(decision)}"


def _original(decision: Decision) -> str:
    return decision["copy_of"] or decision["story_id"]


def _key(*parts: str | None) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())[:24]
