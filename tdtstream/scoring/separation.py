"""Separation: how much nearer a story's neighbours are to the story than to the event's examples.

    separation = max(to the story - to the examples + 0.3 · the examples' cohesion - 0.08, 0)

Each term is a mean cosine between sentence embeddings. A story whose neighbours are close to it, but far from the
examples, belongs to another happening, so its level is raised. See `scoring.threshold`. The more alike the examples
are, the narrower the event is taken to be.
"""

from collections.abc import Sequence

import numpy as np

from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.scoring import formulas, threshold
from tdtstream.scoring.base import Scores
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.window import Window

USUAL = 0.2
"""About the separation of a true match. It stands in for that of a story whose neighbours are no longer retained."""

_COHESION, _ALLOWANCE = 0.3, 0.08
_LONE_EXAMPLE, _COPY = 0.6, 0.97
_COLUMN = threshold.FACTORS.index("separation")


def separated(profile: Profile, window: Window, stories: Sequence[Weighed], scores: Scores) -> Scores:
    """Return a scorer's pairs with their separation taken into account. No score rises, unless it is negative."""
    if not profile.separates or not scores.models:
        return scores
    rows, places = np.unique(scores.story, return_inverse=True)
    scored = [stories[row] for row in rows.tolist()]
    means, none = window.mean_embeddings(scored), np.zeros(len(scored[0].vector.embedding))
    neighbours = np.array([means.get(story.seq, none) for story in scored])
    to_story = (neighbours * [story.vector.embedding for story in scored]).sum(axis=1)

    columns = {model: column for column, model in enumerate(dict.fromkeys(scores.models))}
    events = [columns[model] for model in scores.models]
    examples = [np.array([each.embedding for each in model.examples], np.float64) for model in columns]
    to_examples = (neighbours @ np.array([own.mean(axis=0) for own in examples]).T)[places, events]
    cohesion = np.array([_cohesion(own) for own in examples])[events]

    factors = scores.factors.copy()
    gaps = np.maximum(to_story[places] - to_examples + _COHESION * cohesion - _ALLOWANCE, 0)
    factors[:, _COLUMN] = np.where(np.array([story.seq in means for story in scored])[places], gaps, USUAL)
    score = formulas.borg(profile, scores.runs) / threshold.levels(profile.level, factors)
    return scores._replace(score=score, factors=factors)


def _cohesion(examples: Floats) -> float:
    """The mean cosine between distinct examples. Copies are left out, and a lone example gets a constant."""
    among = examples @ examples.T
    distinct = among[among < _COPY]
    return float(distinct.mean()) if len(distinct) else _LONE_EXAMPLE
