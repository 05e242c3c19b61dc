"""The `[analyser]` table of a profile: how stories are turned into term vectors."""

from typing import Annotated

import msgspec

from tdtstream.core.language import primary

REVISION = 2
"""Increase this whenever a change to the code gives a story different terms under the same settings."""

_Power = Annotated[float, msgspec.Meta(gt=0, le=3)]


class Weighting(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """How term counts become weights. The defaults are the paper's ltc weighting."""

    tf: _Power | None = None
    """If set, a term's count is raised to this power, instead of being weighted 1 + log2(count)."""
    idf: _Power = 1.0
    prior: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 0
    """Smoothing for idf, as a number of imaginary earlier stories in which names are rarer than other words."""


class AnalyserSettings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How stories become terms. Vectors are comparable only if their analysers have the same name."""

    language: Annotated[str, msgspec.Meta(pattern="^[A-Za-z]{2,3}([-_].+)?$")] = "en"
    """The language assumed for stories that have no `lang`."""
    pairs: bool = False
    """Whether each pair of adjacent words (a bigram) is a term too."""
    title: Annotated[int, msgspec.Meta(ge=1, le=10)] = 1
    """How many times the title counts."""
    lead: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 0
    """The number of terms at the start of a story that are counted one extra time."""
    names: Annotated[float, msgspec.Meta(ge=1, le=10)] = 1.0
    """The factor on the count of a name: a word that the story always capitalises."""
    weighting: Weighting = Weighting()
    embedding: str | None = None
    """A sentence-embedding model: its name on the Hugging Face hub, or a folder."""

    @property
    def name(self) -> str:
        weights = (self.title, self.lead, self.names, *msgspec.structs.astuple(self.weighting))
        weighed = ",".join(f"{weight or 0:g}" for weight in weights)
        parts = [f"v{REVISION}", primary(self.language), weighed, self.pairs and "pairs", self.embedding]
        return "+".join(part for part in parts if part)
