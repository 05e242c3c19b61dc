"""Which stories of a background are taken to be on the event."""

import numpy as np

from tdtstream.core.profile import Negatives
from tdtstream.scoring.suspects import by_cohesion

RULE = Negatives(likeness=0.75, few=8)


def taken(closeness, cohesion, filled=1):
    return np.array(closeness)[by_cohesion(RULE, np.array(closeness), cohesion, filled)].tolist()


def test_a_look_alike_stays_a_negative_of_a_tight_event_but_not_of_a_loose_one():
    assert taken([0.7, 0.4, 0.01], cohesion=0.8) == [0.7]
    assert taken([0.7, 0.4, 0.01], cohesion=0.3) == [0.7, 0.4]


def test_faint_stories_go_too_where_the_event_fills_the_background():
    assert 0.2 not in taken([0.5] * 8 + [0.2], cohesion=0.4)
    assert 0.2 in taken([0.5] * 32 + [0.2], cohesion=0.4)
    assert 0.2 in taken([0.5] * 8 + [0.2], cohesion=0.4, filled=0.25)


def test_unrelated_stories_stay_however_full_of_the_event_the_background_is():
    assert 0.015 not in taken([0.5] * 1_999 + [0.015], cohesion=0.1, filled=0.01)
