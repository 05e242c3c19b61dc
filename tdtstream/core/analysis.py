"""The settings by which stories become vectors."""

from typing import Annotated

import msgspec

from tdtstream.core.language import primary

REVISION = 2
"""Raised whenever the same settings would give a story other terms."""

_Power = Annotated[float, msgspec.Meta(gt=0, le=3)]


class Weighting(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """How counts become weights. The defaults are the paper's ltc."""

    tf: _Power | None = None
    """A power of the count, in place of 1 + log2."""
    idf: _Power = 1.0
    prior: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 0
    """Stories imagined before the first, so that a young wire's idf is calm, and puts names above other words."""


class AnalyserSettings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How stories become terms. Vectors are comparable only if their analysers have the same name."""

    language: Annotated[str, msgspec.Meta(pattern="^[A-Za-z]{2,3}([-_].+)?$")] = "en"
    """For stories that state no `lang`."""
    pairs: bool = False
    """Neighbouring words also count as one term."""
    title: Annotated[int, msgspec.Meta(ge=1, le=10)] = 1
    """How many times the title counts."""
    lead: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 0
    """So many terms at the start of a story count once more."""
    names: Annotated[float, msgspec.Meta(ge=1, le=10)] = 1.0
    """Multiplies the count of a name."""
    weighting: Weighting = Weighting()
    embedding: str | None = None
    """A sentence-embedding model, as a hub name or a folder."""

    @property
    def name(self) -> str:
        weights = (self.title, self.lead, self.names, *msgspec.structs.astuple(self.weighting))
        weighed = ",".join(f"{weight or 0:g}" for weight in weights)
        parts = [f"v{REVISION}", primary(self.language), weighed, self.pairs and "pairs", self.embedding]
        return "+".join(part for part in parts if part)
