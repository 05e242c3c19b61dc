"""An event's model: the few kilobytes that are needed to score a story for it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdtstream.core import cuts
from tdtstream.core.background import Background
from tdtstream.core.definition import PASTED, Definition, Example
from tdtstream.core.errors import Incompatible
from tdtstream.core.event import Settings
from tdtstream.core.profile import Profile
from tdtstream.core.runs import Rocchio
from tdtstream.core.vectors import Vector, stack
from tdtstream.scoring import formulas, matrix, suspects, threshold
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.matrix import Matrix
from tdtstream.text.analyser import Analyser
from tdtstream.text.weighting import ltc


class SharedBackground(Matrix):
    """A background indexed in memory, once for all the events that use it."""

    def __init__(self, background: Background) -> None:
        super().__init__(background.vectors)
        self.cut = background.cut
        self.seqs = np.array(background.seqs, np.int64)
        self._rows = {seq: row for row, seq in enumerate(background.seqs)}

    def holds(self, seqs: Sequence[int]) -> NDArray[np.bool_]:
        """For each row of the background, whether its seq is one of these."""
        flags = np.zeros(len(self), bool)
        flags[[self._rows[seq] for seq in seqs if seq in self._rows]] = True
        return flags

    def frequencies(self, terms: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """How many of its stories have each term."""
        df = np.append(np.diff(self.by_term.indptr), 0).astype(np.uint32)
        return df[self.columns(terms)]


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    id: str
    version: int
    settings: Settings
    examples: list[Vector]
    counter_examples: list[Vector]
    own_seqs: frozenset[int]
    """The seqs of the examples and counter-examples, which get no decision."""
    labels: dict[int, bool]
    """`Definition.labels`, and True for the stories before the anchor that are likely to be on the event."""
    centroid: Vector
    """The examples' mean. Its terms are not scaled to unit length; its embedding is."""
    background: SharedBackground
    ignored: NDArray[np.int32]
    """The rows of the background that are not used as negatives, ascending."""
    zone: NDArray[np.int32]
    """Rocchio's query zone: the negatives' rows, closest to the centroid first. Each run takes the first n."""
    norms: list[float]
    """For each run, the norm of its prototype; 1 unless it is Rocchio."""
    traits: threshold.EventTraits
    anchor: int
    """See `anchor_of`."""
    base_threshold: float
    """The threshold before prominence moves it."""

    def with_threshold(self, value: float) -> "Model":
        """The same model, for which a scorer gives the pairs that reach this score."""
        return (
            self
            if value == self.traits.threshold
            else dataclasses.replace(self, traits=self.traits._replace(threshold=value))
        )

    @property
    def registered(self) -> int:
        """Only stories with a later seq are decided."""
        return int(self.traits.registered)


def anchor_of(definition: Definition, profile: Profile) -> int:
    """Return the seq by which the event's background is chosen.

    People register an event after it has broken, when its own stories fill the latest background. Going back to its
    newest example gives it the negatives that it would have had if it had been registered then.
    """
    registered, newest = definition.registered or 0, definition.newest_example
    return min(newest, registered) if profile.negatives.before_examples and newest != PASTED else registered


def build_model(
    definition: Definition, background: SharedBackground, profile: Profile, not_negatives: Sequence[int] = ()
) -> Model:
    if definition.analyser != profile.analyser.name:
        raise Incompatible(
            f"event {definition.id!r} was made by analyser {definition.analyser}, "
            f"but the profile has {profile.analyser.name}"
        )
    anchor, positives = anchor_of(definition, profile), definition.positives
    reweigh = profile.negatives.reweigh and anchor < background.cut <= cuts.SIZE

    def vector(example: Example) -> Vector:
        return _warmed(example, background, profile) if reweigh else example.vector

    # 1. The examples, and each background story's mean cosine to them.
    examples = [vector(example) for example in positives]
    among, closeness = matrix.cosines(examples, examples), background.mean_cosines(examples)
    cohesion, centroid_squared = threshold.cohesion(definition, among), float(among.sum()) / among.size
    to_centroid = closeness * formulas.inverse(centroid_squared**0.5)

    # 2. The negatives are the background's stories, less those that are likely to be on the event.
    ignored = background.holds([example.seq for example in positives])
    others = ~ignored
    likely = _suspects(profile, anchor, background, cohesion, closeness * others, to_centroid * others)
    ignored |= likely | background.holds(not_negatives)
    undecided = background.seqs[likely & (background.seqs <= anchor)]
    negatives = np.flatnonzero(~ignored)

    # 3. Each Rocchio run's query zone, and the norm of its prototype.
    sizes = {run.n for run in profile.runs if isinstance(run, Rocchio)}
    zone = negatives[formulas.query_zone(closeness[negatives], max(sizes, default=0))]
    across = {n: closeness[zone[:n]].sum() / max(len(zone[:n]), 1) for n in sizes}
    zone_squared = {n: background.squared_norm_of_mean(zone[:n]) for n in sizes}
    return Model(
        id=definition.id,
        version=definition.version,
        settings=definition.settings,
        examples=examples,
        counter_examples=[vector(example) for example in definition.negatives],
        own_seqs=frozenset(example.seq for example in (*definition.examples, *definition.counter_examples)),
        labels=dict.fromkeys(undecided.tolist(), True) | definition.labels,
        centroid=_mean(examples),
        background=background,
        ignored=np.flatnonzero(ignored).astype(np.int32),
        zone=zone.astype(np.int32),
        norms=[
            formulas.prototype_norm(centroid_squared, across[run.n], zone_squared[run.n], run.gamma)
            if isinstance(run, Rocchio)
            else 1.0
            for run in profile.runs
        ],
        traits=threshold.event_traits(profile, definition, cohesion, to_centroid[negatives], len(background)),
        anchor=anchor,
        base_threshold=threshold.base_threshold(profile, definition),
    )


def _suspects(
    profile: Profile,
    anchor: int,
    background: SharedBackground,
    cohesion: float,
    closeness: Floats,
    to_centroid: Floats,
) -> NDArray[np.bool_]:
    """Which background stories are likely to be on the event. See `scoring.suspects`.

    An event that began on an empty system has only later stories for a background, and may fill a small one.
    """
    rule, began_empty = profile.negatives, anchor < cuts.EARLY[0]
    filled = min(len(background) / cuts.SIZE, 1) if began_empty else 1
    found = suspects.by_cohesion(rule, closeness, cohesion, filled) | suspects.by_fixed_cosine(
        rule, to_centroid
    )
    if (rule.likeness or rule.resemblance) and not began_empty and anchor < background.cut <= cuts.SIZE:
        found |= background.seqs > anchor
    return found


def _warmed(example: Example, background: SharedBackground, profile: Profile) -> Vector:
    """Weigh an example again by the background's document frequencies, while the system is young.

    An example that came over the wire after the first cut keeps its vector, because the event has since made its own
    words common.
    """
    if example.seq > cuts.EARLY[0]:
        return example.vector
    counts = Analyser.of(profile.analyser).count(example.story)
    df, embedding = background.frequencies(counts.terms), example.vector.packed_embedding
    return ltc(counts, df, len(background), embedding, profile.analyser.weighting)


def _mean(vectors: Sequence[Vector]) -> Vector:
    rows = stack(vectors)
    terms, columns = np.unique(rows.terms, return_inverse=True)
    weights = np.bincount(columns, rows.weights, len(terms)) / len(vectors)
    embedding = np.sum([vector.embedding for vector in vectors], axis=0)
    embedding /= np.linalg.norm(embedding) or 1.0
    return Vector(terms.tobytes(), weights.astype(np.float32).tobytes(), embedding.tobytes())
