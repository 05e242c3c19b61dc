"""The figures of an evaluation, as `evaluate --json` prints them. NaN and infinity are written as null."""

from collections.abc import Sequence

import msgspec

from tdtstream.evaluation.curves import Curve
from tdtstream.evaluation.measures import MEASURES, Counts
from tdtstream.evaluation.objectives import CTRK, F1, NIST
from tdtstream.evaluation.trials import Trials, actual

FORMAT = 1
CELLS = ("hits", "false_alarms", "misses", "rejections")


class Point(msgspec.Struct, frozen=True):
    """Every measure at one operating point. The actual one has no single threshold."""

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


class Comparison(msgspec.Struct, frozen=True):
    """BORG's actual decisions on the same tested stories, without the condition that is being measured."""

    name: str
    actual: Point


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    profile: str
    conditions: str
    stories: int
    events: int
    notes: list[str]
    runs: dict[str, RunSummary]
    comparison: Comparison | None = None


def summarise_run(trials: Sequence[Trials], run: str, curve: Curve) -> RunSummary:
    event_ids = [event.event_id for event in trials]
    best = {}
    for objective in (NIST, CTRK, F1):
        threshold, counts = curve.best(objective)
        best[objective.measure] = Point.of(counts, event_ids, threshold)
    step = -(-len(curve.thresholds) // 400)
    false_alarm, miss = (rates[::step].tolist() for rates in curve.det)
    return RunSummary(
        min_nist_cost=best["nist_cost"].macro["nist_cost"],
        min_ctrk=best["ctrk"].macro["ctrk"],
        max_f1=best["f1"].macro["f1"],
        actual=Point.of(actual(trials, run), event_ids),
        best=best,
        det={"false_alarm": false_alarm, "miss": miss},
    )
