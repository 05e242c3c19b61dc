"""An event's model: the few kilobytes that scoring needs of it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import xxhash
from msgspec.structs import replace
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
    """A background in memory, held once for all the events that use it."""

    def __init__(self, background: Background) -> None:
        super().__init__(background.vectors)
        self.cut = background.cut
        self.seqs = np.array(background.seqs, np.int64)
        self._rows = {seq: row for row, seq in enumerate(background.seqs)}

    def holds(self, seqs: Sequence[int]) -> NDArray[np.bool_]:
        """For each row, whether it is one of these stories."""
        flags = np.zeros(len(self), bool)
        flags[[self._rows[seq] for seq in seqs if seq in self._rows]] = True
        return flags

    def frequencies(self, terms: NDArray[np.uint32]) -> NDArray[np.uint32]:
        df = np.append(np.diff(self.by_term.indptr), 0).astype(np.uint32)
        columns = self.vocabulary.searchsorted(terms)
        return np.where(np.append(self.vocabulary, 0)[columns] == terms, df[columns], 0)


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    id: str
    version: int
    settings: Settings
    examples: list[Vector]
    counter_examples: list[Vector]
    own_seqs: frozenset[int]
    """The stories that the user gave, which raise no alert."""
    centroid: Vector
    """The examples' mean. Its terms are not scaled to unit length; its embedding is."""
    background: SharedBackground
    ignored: NDArray[np.int32]
    """The rows of the background that are no negatives, ascending."""
    zone: NDArray[np.int32]
    """The rows closest to the centroid, closest first. Each Rocchio run takes its first n."""
    norms: list[float]
    """For each run, the norm of its prototype; 1 unless it is Rocchio."""
    bar: threshold.Bar
    anchor: int
    """See `anchor_of`."""
    prominence: int
    basis: int
    """A digest of all in its definition that a change of prominence leaves alone."""

    @property
    def registered(self) -> int:
        """Only stories with a later seq are decided."""
        return int(self.bar.registered)


def anchor_of(definition: Definition, profile: Profile) -> int:
    """The seq as of which the event takes its background.

    People register an event after it has broken, when its stories fill the latest background. Going back to the
    time of its newest example gives it the negatives that it would have had if it had been registered then.
    """
    registered, newest = definition.registered or 0, max(example.seq for example in definition.examples)
    return min(newest, registered) if profile.negatives.before_examples and newest != PASTED else registered


def build_model(
    definition: Definition, background: SharedBackground, profile: Profile, not_negatives: Sequence[int] = ()
) -> Model:
    if definition.analyser != profile.analyser.name:
        raise Incompatible(
            f"event {definition.id!r} was made by analyser {definition.analyser}, "
            f"but the profile has {profile.analyser.name}"
        )
    anchor = anchor_of(definition, profile)
    reweigh = profile.negatives.reweigh and anchor < background.cut <= cuts.SIZE

    def vector(example: Example) -> Vector:
        return _warmed(example, background, profile) if reweigh else example.vector

    examples = [vector(example) for example in definition.positives]
    among, across = matrix.cosines(examples, examples), background.cosines(examples)
    closeness = across.mean(axis=0)

    cosines = closeness * formulas.inverse(among.mean() ** 0.5)
    ignored = background.holds([example.seq for example in definition.positives])
    ignored |= _suspects(profile, definition, background, among, np.where(ignored, 0.0, closeness))
    ignored |= background.holds(not_negatives)
    negatives = np.flatnonzero(~ignored)

    sizes = {run.n for run in profile.runs if isinstance(run, Rocchio)}
    zone = negatives[formulas.query_zone(closeness[negatives], max(sizes, default=0))]
    products = {
        n: (
            among.mean(),
            closeness[zone[:n]].sum() / max(len(zone[:n]), 1),
            background.squared_norm_of_mean(zone[:n]),
        )
        for n in sizes
    }
    return Model(
        id=definition.id,
        version=definition.version,
        settings=definition.settings,
        examples=examples,
        counter_examples=[vector(example) for example in definition.negatives],
        own_seqs=frozenset(example.seq for example in (*definition.examples, *definition.counter_examples)),
        centroid=_mean(examples),
        background=background,
        ignored=np.flatnonzero(ignored).astype(np.int32),
        zone=zone.astype(np.int32),
        norms=[
            formulas.prototype_norm(*products[run.n], run.gamma) if isinstance(run, Rocchio) else 1.0
            for run in profile.runs
        ],
        bar=threshold.bar(profile, definition, among, cosines[negatives], len(background)),
        anchor=anchor,
        prominence=definition.prominence,
        basis=_basis(definition),
    )


def with_prominence(model: Model, definition: Definition, profile: Profile) -> Model | None:
    """The model of a later version, at little cost, if that differs only in its prominence."""
    if model.basis != _basis(definition):
        return None
    bar = model.bar._replace(threshold=threshold.threshold_of(profile, definition))
    return dataclasses.replace(model, version=definition.version, prominence=definition.prominence, bar=bar)


def _basis(definition: Definition) -> int:
    lasting = replace(definition, version=0, edited=None, prominence=0)
    return xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(lasting))


def _suspects(
    profile: Profile, definition: Definition, background: SharedBackground, among: Floats, closeness: Floats
) -> NDArray[np.bool_]:
    """An event that began on an empty system has only later stories for a background, and may fill a small one."""
    rule, anchor = profile.negatives, anchor_of(definition, profile)
    began_empty = anchor < cuts.EARLY[0]
    filled = min(len(background) / cuts.SIZE, 1) if began_empty else 1
    found = suspects.by_likeness(rule, closeness, threshold.cohesion(definition, among), filled)
    found |= suspects.by_resemblance(rule, closeness * formulas.inverse(among.mean() ** 0.5))
    if (rule.likeness or rule.resemblance) and not began_empty and anchor < background.cut <= cuts.SIZE:
        found |= background.seqs > anchor
    return found


def _warmed(example: Example, background: SharedBackground, profile: Profile) -> Vector:
    """Weigh an example again while its event warms up, when the background holds every story so far.

    One that came over the wire after the first cut keeps its vector: by now the event has made its words common.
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
