"""A run is the paper's word for a classifier with its parameters. `scoring.formulas` says what each computes."""

from typing import Annotated

import msgspec

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Real = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
Deviation = Annotated[float, msgspec.Meta(ge=1e-9, le=1e9)]


class _Run(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    mean: Real = 0.0
    deviation: Deviation = 1.0
    """BORG, the paper's fusion of several runs, standardises the run's score with this mean and deviation."""
    votes: bool = True
    """If false, the run is scored and reported but left out of BORG. Evaluations use this for baselines."""

    @property
    def weight(self) -> float:
        return 1 / self.deviation if self.votes else 0.0

    @property
    def name(self) -> str:
        """The run's name in decisions and reports, such as `knn.avg2(kp=4,kn=0)`."""
        own = [field for field in self.__struct_fields__ if field not in _Run.__struct_fields__]
        parameters = ",".join(f"{field}={getattr(self, field):g}" for field in own)
        return f"{self.__struct_config__.tag}" + (f"({parameters})" if own else "")


class Rocchio(_Run, frozen=True, tag="rocchio"):
    gamma: Annotated[float, msgspec.Meta(ge=-1_000, le=0)]
    n: Count


class KnnSum(_Run, frozen=True, tag="knn.sum"):
    k: Count


class KnnAvg1(_Run, frozen=True, tag="knn.avg1"):
    k: Count


class KnnAvg2(_Run, frozen=True, tag="knn.avg2"):
    kp: Count
    kn: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]


class Embedding(_Run, frozen=True, tag="embedding"):
    """The cosine of a story's sentence embedding to the mean of the examples'. Not in the paper."""


Run = Rocchio | KnnSum | KnnAvg1 | KnnAvg2 | Embedding
