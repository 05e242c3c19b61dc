"""Separation: how much nearer a story's neighbours are to the story than to the event's examples.

    separation = the neighbours' mean cosine to the story - their mean cosine to the examples, or 0 if that is less

The cosines are those of sentence embeddings. A story whose neighbours are close to it, but far from the examples,
belongs to another happening, so its level is raised. See `scoring.threshold`.
"""

from collections.abc import Sequence

import numpy as np

from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.scoring import formulas, threshold
from tdtstream.scoring.base import Scores
from tdtstream.scoring.window import Window

USUAL = 0.13
"""The median separation of a true match. It stands in for that of a story whose neighbours are no longer retained."""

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
    examples = np.array([np.mean([each.embedding for each in model.examples], axis=0) for model in columns])
    to_examples = (neighbours @ examples.T)[places, [columns[model] for model in scores.models]]

    factors = scores.factors.copy()
    gaps = np.maximum(to_story[places] - to_examples, 0)
    factors[:, _COLUMN] = np.where(neighbours.any(axis=1)[places], gaps, USUAL)
    score = formulas.borg(profile, scores.runs) / threshold.levels(profile.level, factors)
    return scores._replace(score=score, factors=factors)
