"""The keys of the notes that an endpoint's outbox keeps. They are hashed, so that each has the same size."""

import xxhash

from tdtstream.core.decision import Decision

HEALTH = "health"
REPORTED = "reported"
"""How many deliveries had died when that was last noted as a loss."""


def retracted(decision: Decision) -> str:
    """The seq at which the story was last withdrawn."""
    return _key("retracted", decision["story_id"])


def original_retracted(decision: Decision) -> str:
    """`retracted` for the story that this one copies."""
    return _key("retracted", _original(decision))


def original_revised(decision: Decision) -> str:
    """The seq of the latest update of the story that this one copies or, if it copies none, of itself."""
    return _key("revised", _original(decision))


def embargo(decision: Decision) -> str:
    """The seq and embargo of the story's latest embargoed version."""
    return _key("embargo", decision["story_id"])


def latest(decision: Decision) -> str:
    """The seq of the event's latest decision on a later version of the story."""
    return _key("latest", decision["story_id"], decision["event_id"])


def owed(decision: Decision) -> str:
    """The seq of the story's latest version that was new to the event."""
    return _key("owed", decision["story_id"], decision["event_id"])


def offered(decision: Decision) -> str:
    """The seq and title of the story's latest version that the endpoint may have seen."""
    return _key("offered", decision["story_id"])


def delivered(decision: Decision) -> str:
    """The seq and id of the latest decision on the story and event that the endpoint acknowledged."""
    return _key("delivered", decision["story_id"], decision["event_id"])


def original_delivered(decision: Decision) -> str:
    """`delivered` for the story that this one copies."""
    return _key("delivered", _original(decision), decision["event_id"])


def shown(decision: Decision) -> str:
    """The seq of that acknowledged decision, with its YES or NO and its title."""
    return _key("shown", decision["story_id"], decision["event_id"])


def stand_in(decision: Decision) -> str:
    """The seq of the copy that the endpoint got in place of this story's original."""
    return _key("stand-in", _original(decision), decision["event_id"])


def last_of_source(decision: Decision) -> str:
    """The seq and title of the source's latest story of that day that the endpoint got for the event."""
    return _key("source", decision["source"], (decision["published"] or "")[:10], decision["event_id"])


def outlets(decision: Decision) -> str:
    """The seq of the development's latest match, and how many outlets had it then."""
    return _key("outlets", decision.get("development"), decision["event_id"])


def burst(decision: Decision) -> str:
    """When the event's current window began, in milliseconds, and the alerts sent in it."""
    return _key("burst", decision["event_id"])


def storyline_told(storyline: str) -> str:
    return _key("storyline", storyline)


def storyline_mentions(storyline: str) -> str:
    """It is there if a story of the storyline has mentioned one of the endpoint's words."""
    return _key("mentions", storyline)


def about(decision: Decision) -> list[str]:
    """All that planning may ask of a decision."""
    of_story = (retracted, embargo, latest, owed, offered, delivered, shown)
    of_original = (original_retracted, original_revised, original_delivered, stand_in)
    keys = [key(decision) for key in (*of_story, *of_original, last_of_source, outlets, burst)]
    return [*keys, storyline_told(decision.get("storyline", ""))]


def _original(decision: Decision) -> str:
    return decision["copy_of"] or decision["story_id"]


def _key(*parts: str | None) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())[:24]
