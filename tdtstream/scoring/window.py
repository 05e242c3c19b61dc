"""A story's neighbours: the stories that are most like it, among those just before it in the stream.

They depend on the stream alone, and not on any event or batch, so every deployment finds the same ones.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from more_itertools import map_reduce

from tdtstream.core.vectors import Vector, Weighed
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.matrix import Matrix

WINDOW = 2_000
"""A story's neighbours are among this many stories before it."""
NEIGHBOURS = 5

_BLOCK = 250
"""Stories are indexed in blocks of this many consecutive seqs."""
_BLOCKS_KEPT = WINDOW // _BLOCK + 4
_MOST_TERMS = 256
"""A longer story is indexed by its heaviest terms, which bounds the window's memory."""
_EMPTY = Vector(b"", b"")

Loader = Callable[[Sequence[int]], Mapping[int, Vector]]
"""Returns the vectors of those seqs that are still retained."""


class Window:
    """Finds neighbours. It is a cache of the stream's vectors, and loads those that it lacks. Not safe for threads.

    A block is indexed only when a search needs it, so remembering a story costs next to nothing.
    """

    def __init__(self, load: Loader, *, by_embedding: bool = False) -> None:
        self._load, self._by_embedding = load, by_embedding
        self._blocks: dict[int, _Block] = {}
        """By number, the least recently used first."""

    def remember(self, stories: Iterable[Weighed]) -> None:
        for number, own in map_reduce(stories, lambda story: story.seq // _BLOCK).items():
            self._block(number).update({story.seq: story.vector for story in own})

    def neighbours(self, stories: Sequence[Weighed]) -> dict[int, list[int]]:
        """Return, by each story's seq, the seqs of its neighbours, nearest first. Of two that tie, the later wins."""
        return {seq: seqs for seq, seqs, _ in self._search(stories)}

    def mean_embeddings(self, stories: Sequence[Weighed]) -> dict[int, Floats]:
        """Return, by each story's seq, the mean of its neighbours' embeddings. A story with none is left out."""
        return {
            seq: np.mean([vector.embedding for vector in vectors], axis=0, dtype=np.float64)
            for seq, _, vectors in self._search(stories)
            if vectors
        }

    def _search(self, stories: Sequence[Weighed]) -> Iterator[tuple[int, list[int], list[Vector]]]:
        """Yield each story's seq, with the seqs and the vectors of its neighbours."""
        for _, own in sorted(map_reduce(stories, lambda story: story.seq // _BLOCK).items()):
            seqs = np.array([story.seq for story in own])
            blocks = self._filled(max(int(seqs.min()) - WINDOW, 1), int(seqs.max()))
            vectors = [story.vector for story in own]
            cosines = np.hstack([block.cosines(vectors, self._by_embedding) for block in blocks])
            for row, seq in zip(cosines, seqs.tolist(), strict=True):
                earlier = row[max(seq - WINDOW - blocks[0].first, 0) : seq - blocks[0].first][::-1].copy()
                nearest = [seq - 1 - back for back in _highest(earlier)]
                yield seq, nearest, [self._blocks[each // _BLOCK].vectors[each] for each in nearest]

    def _filled(self, first: int, stop: int) -> list["_Block"]:
        """The blocks of a range of seqs, with every story in that range that can still be had."""
        blocks = [self._block(number) for number in range(first // _BLOCK, stop // _BLOCK + 1)]
        for block in blocks:
            if missing := block.missing(first, stop):
                block.update({**dict.fromkeys(missing, _EMPTY), **self._load(missing)})
        return blocks

    def _block(self, number: int) -> "_Block":
        self._blocks[number] = block = self._blocks.pop(number, None) or _Block(number * _BLOCK)
        if len(self._blocks) > _BLOCKS_KEPT:
            del self._blocks[next(iter(self._blocks))]
        return block


class _Block:
    def __init__(self, first: int) -> None:
        self.first = first
        self.vectors: dict[int, Vector] = {}
        self._matrix: Matrix | None = None
        self._embeddings: Floats | None = None

    def update(self, vectors: Mapping[int, Vector]) -> None:
        self.vectors |= {seq: _shortened(vector) for seq, vector in vectors.items()}
        self._matrix = self._embeddings = None

    def missing(self, first: int, stop: int) -> list[int]:
        if len(self.vectors) == _BLOCK:
            return []
        seqs = range(max(first, self.first), min(stop, self.first + _BLOCK))
        return [seq for seq in seqs if seq not in self.vectors]

    def cosines(self, vectors: Sequence[Vector], by_embedding: bool) -> Floats:
        """A row for each vector, and a column for each of the block's seqs."""
        if by_embedding:
            return self._embedding_cosines(np.array([vector.embedding for vector in vectors], np.float64))
        if self._matrix is None:
            self._matrix = Matrix([self.vectors.get(self.first + at, _EMPTY) for at in range(_BLOCK)])
        return self._matrix.cosines(vectors)

    def _embedding_cosines(self, embeddings: Floats) -> Floats:
        """The cosines are rounded, because their last bits depend on how many rows are multiplied at once."""
        if self._embeddings is None:
            self._embeddings = np.zeros((_BLOCK, embeddings.shape[1]))
            for seq, vector in self.vectors.items():
                if vector.packed_embedding:
                    self._embeddings[seq - self.first] = vector.embedding
        return (embeddings @ self._embeddings.T).astype(np.float32).astype(np.float64)


def _shortened(vector: Vector) -> Vector:
    if len(vector) <= _MOST_TERMS:
        return vector
    kept = np.sort(np.argsort(-vector.weights, kind="stable")[:_MOST_TERMS])
    return Vector(vector.terms[kept].tobytes(), vector.weights[kept].tobytes(), vector.packed_embedding)


def _highest(cosines: Floats) -> list[int]:
    """The places of the highest cosines that are above 0. The array is overwritten."""
    places = []
    for _ in range(min(NEIGHBOURS, len(cosines))):
        if cosines[place := int(cosines.argmax())] <= 0:
            break
        places.append(place)
        cosines[place] = 0
    return places
