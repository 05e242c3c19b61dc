"""A background: an immutable set of earlier stories, which many events share as their negatives."""

import msgspec

from tdtstream.core.vectors import Vector

FORMAT = 1


class Background(msgspec.Struct, frozen=True):
    cut: int
    seqs: list[int] = []
    vectors: list[Vector] = []
    format: int = FORMAT
