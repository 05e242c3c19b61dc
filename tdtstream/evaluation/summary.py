"""The figures of an evaluation, as `evaluate --json` prints them. NaN and infinity are written as null."""

from collections.abc import Sequence

import msgspec

from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import MEASURES, Counts
from tdtstream.evaluation.objectives import CTRK, F1, NIST

FORMAT = 1
DET_POINTS = 400
CELLS = ("hits", "false_alarms", "misses", "rejections")


class Point(msgspec.Struct, frozen=True):
    """Every measure at one operating point. `threshold` is None for the actual decisions, whose thresholds vary."""

    threshold: float | None
    macro: dict[str, float]
    interval: dict[str, tuple[float, float]]
    micro: dict[str, float]
    events: dict[str, dict[str, float]]

    @classmethod
    def of(cls, counts: Counts, event_ids: Sequence[str], threshold: float | None = None) -> "Point":
        columns = dict(zip(CELLS, counts.cells, strict=True)) | {m: counts.per_event(m) for m in MEASURES}
        rows = zip(event_ids, *(column.tolist() for column in columns.values()), strict=True)
        return cls(
            threshold,
            macro={m: float(counts.macro(m)) for m in MEASURES},
            interval={m: counts.interval(m) for m in MEASURES},
            micro={m: float(counts.micro(m)) for m in MEASURES},
            events={event_id: dict(zip(columns, row, strict=True)) for event_id, *row in rows},
        )


class RunSummary(msgspec.Struct, frozen=True):
    """`best` has the point at the best threshold for each of `nist_cost`, `ctrk` and `f1`."""

    min_nist_cost: float
    min_ctrk: float
    max_f1: float
    actual: Point
    best: dict[str, Point]
    det: dict[str, list[float]]

    @classmethod
    def of(cls, event_ids: Sequence[str], actual: Counts, curve: Curve) -> "RunSummary":
        best = {}
        for objective in (NIST, CTRK, F1):
            threshold, counts = curve.best(objective)
            best[objective.measure] = Point.of(counts, event_ids, threshold)
        step = -(-len(curve.thresholds) // DET_POINTS)
        false_alarm, miss = (rates[::step].tolist() for rates in curve.det)
        return cls(
            min_nist_cost=best["nist_cost"].macro["nist_cost"],
            min_ctrk=best["ctrk"].macro["ctrk"],
            max_f1=best["f1"].macro["f1"],
            actual=Point.of(actual, event_ids),
            best=best,
            det={"false_alarm": false_alarm, "miss": miss},
        )


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """`comparisons` has BORG's actual decisions on the same stories with one hard condition removed."""

    format: int = FORMAT
    profile: str
    conditions: str
    stories: int
    events: int
    notes: list[str]
    runs: dict[str, RunSummary]
    comparisons: dict[str, Point]
