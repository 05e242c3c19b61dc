"""The score that a story must reach for a YES.

It has a part that is fixed when the event is modelled (its `Bar`), and a part that depends on the story.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdtstream.definition import Definition
from tdtstream.profile import Profile
from tdtstream.scoring.formulas import Floats
from tdtstream.vectors import Weighed

NEUTRAL_SENSITIVITY = 5


class Bar(NamedTuple):
    """What the threshold keeps of an event. All fields are numbers, so that many bars make one array."""

    height: float


def bar(profile: Profile, definition: Definition, among: Floats, across: Floats) -> Bar:
    """From the positives' cosines to each other (`among`) and to the event's negatives (`across`)."""
    rule = profile.threshold
    return Bar(rule.base + rule.step * (NEUTRAL_SENSITIVITY - definition.settings.sensitivity))


def traits(profile: Profile, stories: Sequence[Weighed]) -> Floats:
    """What the threshold needs to know of each story: a row of numbers."""
    return np.zeros((len(stories), 0))


def thresholds(profile: Profile, bars: Floats, traits: Floats) -> Floats:
    """For pairs of an event's bar and a story's traits, row by row."""
    return bars[:, 0]


def lowest(profile: Profile, bars: Floats, traits: Floats) -> tuple[Floats, Floats]:
    """A number for each event and one for each story, whose sum is never above the pair's threshold."""
    return bars[:, 0], np.zeros(len(traits))
