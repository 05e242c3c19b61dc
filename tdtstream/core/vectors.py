"""Stories as unit vectors."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tdtstream.core.decision import Kind, Origin
from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story

FORMAT = 1
Weights = NDArray[np.float32]


class Vector(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A sparse unit vector, packed as it is stored and sent: ascending uint32 terms and float32 weights."""

    packed_terms: bytes
    packed_weights: bytes
    packed_embedding: bytes = b""

    def __post_init__(self) -> None:
        size = len(self.packed_terms)
        if size != len(self.packed_weights) or size % 4:
            raise BadInput("not a vector")  # the compiled scorer checks no bounds

    @property
    def terms(self) -> NDArray[np.uint32]:
        return np.frombuffer(self.packed_terms, np.uint32)

    @property
    def weights(self) -> Weights:
        return np.frombuffer(self.packed_weights, np.float32)

    @property
    def embedding(self) -> Weights:
        """A dense unit vector; empty unless the analyser names a model."""
        return np.frombuffer(self.packed_embedding, np.float32)

    def __len__(self) -> int:
        return len(self.packed_terms) // 4


class Weighed(msgspec.Struct, frozen=True, gc=False):
    """A story with its tf-idf vector and its seq (position in the stream). Ingest produces it for the later stages."""

    story: Story
    vector: Vector
    seq: int
    analyser: str
    kind: Kind = "live"
    copy_of: str | None = None
    arrived: datetime | None = None
    format: int = FORMAT
    edition: str = ""
    """Tells apart two versions of a story that have the same text, so that their decisions get different ids."""
    origin: Origin | None = None
    carried: dict[str, Any] | None = None


def when(published: datetime | None, arrived: datetime | None) -> datetime:
    """The time to show for a story: its own date, or its arrival if that is earlier or it has no date."""
    return min(filter(None, (published, arrived)), default=datetime.now(UTC))


def time_of(weighed: Weighed) -> datetime:
    return when(weighed.story.published, weighed.arrived)


def is_after(weighed: Weighed, expiry: datetime | None) -> bool:
    """Whether a story arrived after an expiry. A replay has no arrival times, and goes by the story's date."""
    time = weighed.arrived or weighed.story.published
    return bool(expiry and time and time > expiry)


def outline_of(weighed: Weighed) -> Weighed:
    """An *outline* is a story with its vector and metadata, but no title, text or address. It is enough for scoring."""
    story = replace(weighed.story, title="", text="", url=None)
    return replace(weighed, story=story, origin=None, carried=None)


class Rows(NamedTuple):
    """A sparse matrix in CSR form. Row i has the terms and weights from `starts[i]` to `starts[i + 1]`."""

    starts: NDArray[np.int64]
    terms: NDArray[np.uint32]
    weights: Weights


def stack(vectors: Sequence[Vector]) -> Rows:
    return Rows(
        offsets([len(vector) for vector in vectors]),
        np.frombuffer(b"".join([vector.packed_terms for vector in vectors]), np.uint32),
        np.frombuffer(b"".join([vector.packed_weights for vector in vectors]), np.float32),
    )


def offsets(lengths: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int64]:
    """The start of each list when lists of these lengths are concatenated, followed by the total length."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    starts[1:] = np.cumsum(lengths)
    return starts
