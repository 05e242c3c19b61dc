"""A made-up event that fills a third of its wire."""

import random

from tests.kit import filler

WORDS = [f"siege{number}" for number in range(16)]


def on_event(number, shared):
    """It has so many of the event's words among forty."""
    rng = random.Random(number)
    own = [f"own{number}x{word}" for word in range(40 - shared)]
    return {"id": f"siege-{number}", "text": " ".join([*rng.sample(WORDS, shared), *own])}


def nearby(number):
    """A story on another happening. It has a few of the event's words, and twelve of that happening's."""
    story = on_event(10_000 + number, 3)
    words = [*story["text"].split()[:28], *(f"inquiry{word}" for word in range(12))]
    return {"id": f"inquiry-{number}", "text": " ".join(words)}


def wire(start, count):
    """Every third story is on the event, clearly or faintly."""
    others = iter(filler(2 * count, 1_000 + 2 * start))
    return [
        story
        for number in range(start, start + count)
        for story in (on_event(number, (16, 14, 6, 12, 4)[number % 5]), next(others), next(others))
    ]
