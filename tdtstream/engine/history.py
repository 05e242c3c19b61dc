"""What the develop stage remembers of one event, and the rule that puts a match in a development."""

import msgspec
import numpy as np

from tdtstream.core.vectors import Vector

FORMAT = 1
DAY = 86_400.0

JOIN = 0.25
"""A match joins the development with the highest cosine / (1 + days since it opened), if that is at least this."""

MAX_DEVELOPMENTS = 32
MAX_REPORTS = 32
MAX_OUTLETS = 500
CENTROID_TERMS = 128
_KEPT_FOR_BACKFILL = 8


class Report(msgspec.Struct, array_like=True, gc=False):
    """A match in a development. Ids and sources are kept as 64-bit keys."""

    story: int
    seq: int
    outlet: int
    new: bool
    embargo: float
    """When it may be passed on, in seconds since 1970; 0 if it has no embargo."""
    original: int
    """The story that it is a copy of, or itself."""
    score: float | None = None
    threshold: float | None = None


class Development(msgspec.Struct, gc=False):
    """One turn of an event."""

    id: str
    opened: float
    centroid: Vector
    """The heaviest terms of the sum of its matches. It is not of unit length."""
    touched: int = 0
    """Rises with each match of the event, so the developments can be put in the order of their last use."""
    reports: list[Report] = []
    outlets: dict[int, int] = {}
    """How many of its stories each source has."""
    format: int = FORMAT

    def add(self, report: Report) -> Report | None:
        """Return the report that had to be forgotten to make room: neither an early one, nor a late one."""
        self.reports.append(report)
        if report.outlet in self.outlets or len(self.outlets) < MAX_OUTLETS:
            self.outlets[report.outlet] = self.outlets.get(report.outlet, 0) + 1
        if len(self.reports) <= MAX_REPORTS:
            return None
        middle = MAX_REPORTS // 2
        return self.reports.pop(
            next((at for at in range(middle, MAX_REPORTS) if not self.reports[at].new), middle)
        )

    def remove(self, report: Report) -> None:
        self.reports.remove(report)
        if self.outlets.get(report.outlet, 0) > 1:
            self.outlets[report.outlet] -= 1
        else:
            self.outlets.pop(report.outlet, None)

    def told_by(self, time: float) -> bool:
        """Whether a standing report has told of it by then."""
        return any(report.new and report.embargo <= time for report in self.reports)

    def absorb(self, vector: Vector) -> None:
        terms, places = np.unique(np.concatenate((self.centroid.terms, vector.terms)), return_inverse=True)
        weights = np.bincount(places, np.concatenate((self.centroid.weights, vector.weights)))
        self.centroid = heaviest(Vector(terms.tobytes(), weights.astype(np.float32).tobytes()))


class Summary(msgspec.Struct, gc=False):
    """What holds for the event as a whole."""

    registered: int | None
    examples: list[int] = []
    format: int = FORMAT


class History:
    """An event's latest developments. Their number is fixed, so a match costs the same at any age."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.developments: dict[str, Development] = {}

    def latest_time(self) -> float:
        return max((development.opened for development in self.developments.values()), default=0.0)

    def last_touch(self) -> int:
        return max((development.touched for development in self.developments.values()), default=0)

    def find(self, story: int) -> tuple[Development, Report] | None:
        for development in self.developments.values():
            for report in development.reports:
                if report.story == story:
                    return development, report
        return None

    def closest(self, vector: Vector, time: float, own: Development | None) -> Development | None:
        """The development that a match belongs to, if any. A story's `own` does not fade for its later versions."""
        best, highest = None, (JOIN, 0)
        for development in self.developments.values():
            days = 0 if development is own else abs(time - development.opened) / DAY
            if 1 / (1 + days) < JOIN:
                continue
            nearness = cosine(vector, development.centroid) / (1 + days)
            if development is own and nearness >= JOIN:
                return own
            if (nearness, development.touched) >= highest:
                best, highest = development, (nearness, development.touched)
        return best

    def surplus(self) -> Development | None:
        """The development to forget, if there are too many: the oldest, unless a backfill is at work on it."""
        if len(self.developments) <= MAX_DEVELOPMENTS:
            return None
        idle = sorted(self.developments.values(), key=lambda each: each.touched)[:-_KEPT_FOR_BACKFILL]
        return min(idle, key=lambda each: each.opened)


def heaviest(vector: Vector) -> Vector:
    if len(vector) <= CENTROID_TERMS:
        return Vector(vector.packed_terms, vector.packed_weights)
    kept = np.sort(np.argsort(-vector.weights, kind="stable")[:CENTROID_TERMS])
    return Vector(vector.terms[kept].tobytes(), vector.weights[kept].tobytes())


def cosine(unit: Vector, other: Vector) -> float:
    if not len(unit) or not len(other):
        return 0.0
    terms, weights = other.terms, other.weights
    places = np.minimum(unit.terms.searchsorted(terms), len(unit) - 1)
    shared = unit.weights[places] * (unit.terms[places] == terms)
    return float(shared @ weights) / (float(weights @ weights) ** 0.5 or 1.0)
