"""A background: a fixed set of earlier stories that many events share as their negative examples."""

import msgspec

from tdtstream.core.vectors import Vector

FORMAT = 1


class Background(msgspec.Struct, frozen=True):
    cut: int
    """The seq (position in the stream) at which the background was taken."""
    seqs: list[int] = []
    vectors: list[Vector] = []
    format: int = FORMAT
