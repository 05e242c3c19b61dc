"""A generated wire on which events drift, so that they have something to learn."""

import random

from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.reading import Labelled


def drifting():
    """Three events whose words change little by little, among other stories. None has a date."""
    rng, stories, labels = random.Random(1), [], []
    for at in range(420):
        words = [f"w{rng.randrange(3_000)}" for _ in range(12)]
        if at >= 60 and at % 6 < 3:
            words += [f"e{at % 6}x{(at - 60) // 12 + word}" for word in rng.sample(range(18), 14)]
            labels.append(Labelled(f"s{at}", f"e{at % 6}"))
        stories.append(Story(f"s{at}", text=" ".join(words)))
    events = [Event(id=f"e{e}", examples=(f"s{60 + e}", f"s{66 + e}"), follow=True) for e in range(3)]
    return stories, labels, events
