"""A profile: the tuned parameters of the analyser, the classifiers and the threshold."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.breadth import Breadth
from tdtstream.core.errors import BadInput, require_format
from tdtstream.core.runs import Deviation, Embedding, Real, Run

FORMAT = 1


class _Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Threshold(_Section, frozen=True):
    """See `scoring.threshold`."""

    base: Real = 0.0
    step: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 1.0
    """How far one step of sensitivity moves an event's threshold. With a `Level`, it is a share of the threshold."""


class Level(_Section, frozen=True):
    """The weights and powers of the factors in `scoring.threshold`."""

    crowding: Annotated[float, msgspec.Meta(ge=0, le=1e9)]
    brevity: Annotated[float, msgspec.Meta(ge=1e-3, le=1e9)]
    youth: Annotated[float, msgspec.Meta(ge=0, le=1e9)]
    cohesion: Annotated[float, msgspec.Meta(ge=0, le=4)]
    age: Annotated[float, msgspec.Meta(ge=0, le=4)]
    thinness: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0.0
    separation: Annotated[float, msgspec.Meta(ge=0, le=20)] = 0.0


class Negatives(_Section, frozen=True):
    """See `scoring.suspects`."""

    likeness: Annotated[float, msgspec.Meta(gt=0, le=10)] | None = None
    """A story is dropped from the negatives if its mean cosine to the examples reaches this share of their cohesion."""
    few: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 8
    """If more stories than this come near the `likeness` limit, the limit is lowered."""
    resemblance: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    """A story is dropped from the negatives if its cosine to the examples' centroid is at least this."""
    before_examples: bool = False
    """An event takes its negatives from before its examples, if they came over the wire."""
    tail: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    """For each story past the third that `resemblance` drops, this many of the next closest are dropped too.

    An event with many close stories in the background has fainter ones there as well.
    """
    reweigh: bool = True
    """While an event warms up, its examples are weighed again by the counts of its background."""


class Drift(_Section, frozen=True):
    margin: Annotated[float, msgspec.Meta(ge=0)] = 2.0
    """A match is confident if it clears its threshold by this much."""
    matches: Annotated[int, msgspec.Meta(ge=1, le=100)] = 8


class Prominence(_Section, frozen=True):
    """See `scoring.prominence`."""

    half_life: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 100
    """In stories of the wire."""
    matches: Annotated[float, msgspec.Meta(ge=1, le=1e9)] = 2
    """Each doubling of the recent matches past this many is a step."""
    narrowing: Annotated[float, msgspec.Meta(ge=0, le=100)] = 3.5
    usual: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0.6
    """The mean logarithm of a match's score, for an event of usual breadth."""
    wait: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 12
    """An event takes no step before it has had so many matches."""
    step: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.3
    """The share of its threshold that each step takes off."""
    steps: Annotated[int, msgspec.Meta(ge=1, le=20)] = 5
    support: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    """The share of its neighbours that must be matches, for a story that reaches only a lowered threshold."""


class Profile(_Section, frozen=True, kw_only=True):
    format: int = FORMAT
    mean: Real = 0.0
    deviation: Deviation = 1.0
    """BORG standardises the sum of its runs with `mean` and `deviation`."""
    analyser: AnalyserSettings = AnalyserSettings()
    threshold: Threshold = Threshold()
    level: Level | None = None
    negatives: Negatives = Negatives()
    drift: Drift = Drift()
    breadth: Breadth | None = None
    """How verdicts move an event's threshold. Without it they do not."""
    prominence: Prominence | None = None
    """How an event's own matches move its threshold. Without it they do not."""
    runs: Annotated[tuple[Run, ...], msgspec.Meta(min_length=1, max_length=200)]

    def __post_init__(self) -> None:
        if len({run.name for run in self.runs}) < len(self.runs):
            raise BadInput("a run is listed twice")
        if self.level and self.threshold.base <= 0:
            raise BadInput("with a level, threshold.base must be above 0")
        if (self.breadth or self.prominence) and self.threshold.base <= 0:
            raise BadInput("with breadth or prominence, threshold.base must be above 0")
        if any(isinstance(run, Embedding) for run in self.runs) and not self.analyser.embedding:
            raise BadInput("an embedding run needs a model in analyser.embedding")
        if self.separates and not self.analyser.embedding:
            raise BadInput("level.separation needs a model in analyser.embedding")

    @property
    def separates(self) -> bool:
        """Whether the level has the factor of `scoring.separation`. Neighbours are then found by their embeddings."""
        return bool(self.level and self.level.separation)

    def to_toml(self) -> str:
        import tomli_w

        table = msgspec.to_builtins(self)
        for run in table["runs"]:
            if run["votes"]:
                del run["votes"]
        return tomli_w.dumps(_without_none(table))


def load_profile(source: str | Path | Profile = "default") -> Profile:
    """A shipped profile by name, or a TOML file."""
    if isinstance(source, Profile):
        return source
    shipped = {path.name.removesuffix(".toml"): path for path in files("tdtstream.core.profiles").iterdir()}
    path = shipped.get(str(source)) or Path(source)
    if not path.is_file():
        names = ", ".join(sorted(name for name in shipped if not name.startswith("_")))
        raise BadInput(f"profile {str(source)!r} is neither a file nor one of: {names}")
    try:
        table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        if isinstance(table.get("format"), int):
            require_format(f"profile {source}", table["format"], FORMAT)
        return msgspec.convert(table, Profile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"profile {source}: {error}") from None


def _without_none(table: dict[str, object]) -> dict[str, object]:
    return {
        name: _without_none(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if value is not None
    }
