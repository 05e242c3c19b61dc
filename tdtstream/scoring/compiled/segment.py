"""A segment: a group of events that are packed into flat arrays and scored together."""

from collections.abc import Iterator

import numpy as np

from tdtstream.core.profile import Profile
from tdtstream.scoring import formulas, threshold
from tdtstream.scoring.compiled import arrays
from tdtstream.scoring.compiled.arrays import Ids, Needs, PackedEvents, PackedStories, Runs, Sieve
from tdtstream.scoring.compiled.packing import pack_events
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.model import Model, SharedBackground

_SLACK = 1e-5
"""Covers rounding in the bounds."""
_ROUNDING = 1.002
"""Covers the single precision in which `shortlist` adds up a cosine to a centroid."""


class Segment:
    """It is packed once. A dropped model keeps its row, with a registration so late that no story is scored for it."""

    def __init__(self, models: list[Model], profile: Profile, runs: Runs) -> None:
        """Models that share a background must be adjacent."""
        self.models, self._profile = dict(enumerate(models)), profile
        self.events = pack_events(models)
        self.event_traits: Floats = np.array([model.traits for model in models], np.float64)
        self.most_examples = max(len(model.examples) for model in models)
        self.embeddings = np.array([model.centroid.embedding for model in models], np.float64)
        self._needs = _needs(profile, self.event_traits)
        self._slopes = _slopes(runs, self.events)
        self._meaning = (runs.embedding_weight / self._slopes).astype(np.float32)
        _, self._groups = np.unique([id(model.background) for model in models], return_inverse=True)

    def __len__(self) -> int:
        return len(self.models)

    @property
    def half_empty(self) -> bool:
        return 2 * len(self.models) <= len(self.event_traits)

    def drop(self, row: int) -> None:
        del self.models[row]
        self._needs.registered[row] = np.inf

    def exchange(self, row: int, model: Model) -> bool:
        """Replace a model in place if only its traits differ, as when its threshold moves. Return whether that was
        so.
        """
        old = self.models[row]
        if old.centroid is not model.centroid or old.ignored is not model.ignored:
            return False
        self.models[row], self.event_traits[row] = model, model.traits
        for all_rows, own in zip(self._needs, _needs(self._profile, self.event_traits[[row]]), strict=True):
            if isinstance(all_rows, np.ndarray):
                all_rows[[row]] = own
        return True

    def needs(self, everything: bool, share: float) -> Needs:
        needs = self._needs
        if everything:
            return needs._replace(given=np.inf)
        if share == 1:
            return needs
        parts = needs.floors, needs.brevity, needs.youth, needs.crowding
        floors, brevity, youth, crowding = (threshold.lowered(part, share) for part in parts)
        return needs._replace(floors=floors, brevity=brevity, youth=youth, crowding=crowding)

    def sieve(self, stories: PackedStories, needs: Needs) -> Sieve:
        """Bound the cosine that each event needs, by assuming the batch's most favourable age and length."""
        days = np.fmin.reduce(stories.days) - needs.days, stories.days.max() - needs.days
        ageing = threshold.least_age(*days, stories.seqs.min() - needs.registered) ** needs.ageing
        floors = ((needs.floors + needs.youth * stories.length.min()) * ageing - needs.given) / self._slopes
        floors[needs.registered >= stories.seqs.max()] = np.inf
        brevity = needs.brevity * ageing / self._slopes
        return Sieve(floors.astype(np.float32), brevity.astype(np.float32), self._meaning)

    def by_background(self, rows: Ids) -> Iterator[tuple[SharedBackground, int, int]]:
        """The backgrounds of some rows, each with the first and the last of those rows that use it."""
        used = np.flatnonzero(np.bincount(rows))
        firsts = np.flatnonzero(np.diff(self._groups[used], prepend=-1))
        for first, last in zip(used[firsts].tolist(), used[np.roll(firsts, -1) - 1].tolist(), strict=True):
            yield self.models[first].background, first, last


def _needs(profile: Profile, event_traits: Floats) -> Needs:
    """`threshold.levels` times the threshold, with the event's factors multiplied out."""
    thresholds, crowding, youth, cohesion, days, registered = event_traits.T.copy()
    constant = float(formulas.borg(profile, [0.0] * len(profile.runs)))
    given, level = constant + _SLACK * (1 + abs(constant)), profile.level
    if level is None:
        zeros = np.zeros(len(event_traits))
        return Needs(thresholds, zeros, zeros, zeros, days, registered, 0.0, given)
    scales = thresholds * cohesion**level.cohesion
    return Needs(
        floors=scales * level.crowding * crowding,
        brevity=scales * level.brevity,
        youth=scales * level.youth * youth,
        crowding=scales * level.crowding,
        days=days,
        registered=registered,
        ageing=float(level.age),
        given=given,
    )


def _slopes(runs: Runs, events: PackedEvents) -> Floats:
    """For each event, a factor by which the cosine to its centroid bounds the sum of the weighted runs.

    If the mean cosine to E examples is m, then no single cosine is above E·m, and no mean of k cosines above E·m / k.
    """
    examples = np.diff(events.first_example)[:, None]
    most = np.select(
        [runs.kinds == arrays.ROCCHIO, runs.kinds == arrays.KNN_AVG2, runs.kinds == arrays.EMBEDDING],
        [events.inverse_norms, examples / np.minimum(runs.first, examples), 0.0],
        examples,
    )
    slopes: Floats = np.maximum(most @ runs.weights * _ROUNDING, _SLACK)
    return slopes
