"""Suspects: the background stories that are likely to be on the event itself, and so must not serve as negatives.

People register an event after it has broken, when its stories already fill the background. But a story on a similar
event is the most useful negative there is, so these rules remove no more than they must.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.profile import Negatives
from tdtstream.scoring import formulas
from tdtstream.scoring.formulas import Floats

_UNRELATED = 0.02
_EASING = 0.76
_LOOK_ALIKES = 3
"""Up to three close stories in a background are taken for chance. More mean that the event itself is in it."""


def by_cohesion(rule: Negatives, closeness: Floats, cohesion: float, filled: float) -> NDArray[np.bool_]:
    """Flag the stories whose mean cosine to the examples (`closeness`) is near the examples' own cohesion.

    An event with many close stories in the background has faint ones there too, so each doubling of the close ones
    lowers the bar. `filled` is the share of a full background by which `rule.few` is scaled.
    """
    if rule.likeness is None:
        return np.zeros(len(closeness), bool)
    least = rule.likeness * cohesion
    near, few = np.count_nonzero(closeness >= least * _EASING), max(rule.few * filled, 1)
    if near > few:
        least *= _EASING ** (math.log2(near / few) + 0.5)
    return closeness >= max(least, _UNRELATED)


def by_fixed_cosine(rule: Negatives, cosines: Floats) -> NDArray[np.bool_]:
    """Flag the stories whose cosine to the examples' centroid reaches a fixed value, and some of the next closest."""
    suspects = np.zeros(len(cosines), bool)
    if rule.resemblance and (alike := int((cosines >= rule.resemblance).sum())):
        closest = formulas.query_zone(cosines, alike + rule.tail * max(alike - _LOOK_ALIKES, 0))
        suspects[closest] = cosines[closest] > _UNRELATED
    return suspects
