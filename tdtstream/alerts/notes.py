"""The keys of the notes that an endpoint's outbox keeps. They are hashed, so that each has the same size."""

import xxhash

from tdtstream.core.decision import Decision

HEALTH = "health"


def retracted(decision: Decision) -> str:
    """The seq at which the story was last withdrawn."""
    return _key("retracted", decision["story_id"])


def embargo(decision: Decision) -> str:
    """The seq and embargo of the story's latest embargoed version."""
    return _key("embargo", decision["story_id"])


def offered(decision: Decision) -> str:
    """The seq and title of the story's latest version that the endpoint may have seen."""
    return _key("offered", decision["story_id"])


def delivered(decision: Decision) -> str:
    """The seq and id of the latest decision on the story and event that the endpoint acknowledged."""
    return _key("delivered", decision["story_id"], decision["event_id"])


def burst(decision: Decision) -> str:
    """When the event's current window began, in milliseconds, and the alerts sent in it."""
    return _key("burst", decision["event_id"])


def about(decision: Decision) -> list[str]:
    return [key(decision) for key in (retracted, embargo, offered, delivered, burst)]


def _key(*parts: str | None) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())[:24]
