"""The geometry of a DET plot: rates become positions on normal-deviate axes."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

from tdtstream.evaluation.summary import Point

deviate = NormalDist().inv_cdf


@dataclass(frozen=True)
class Axis:
    """From the first tick at `start` to the last at `end`, in pixels. Ticks are percentages."""

    ticks: tuple[float, ...]
    start: float
    end: float

    def position(self, rate: float) -> float:
        """A rate's position in pixels. Rates of 0 and 1 land far outside the frame, which clips them."""
        low, high = deviate(self.ticks[0] / 100), deviate(self.ticks[-1] / 100)
        share = (deviate(min(max(rate, 1e-9), 1 - 1e-9)) - low) / (high - low)
        return round(self.start + share * (self.end - self.start), 1)

    def inside(self, rate: float) -> float:
        """The position, clamped to the frame."""
        return self.position(min(max(rate, self.ticks[0] / 100), self.ticks[-1] / 100))


FALSE_ALARM = Axis((0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80), 60, 640)
MISS = Axis((0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95), 480, 10)


def line(false_alarms: Iterable[float], misses: Iterable[float]) -> str:
    """The `points` of an SVG polyline."""
    rates = zip(false_alarms, misses, strict=True)
    return " ".join(f"{FALSE_ALARM.position(x)},{MISS.position(y)}" for x, y in rates if x + y >= 0)


def chance() -> str:
    return line((0.001, 0.999), (0.999, 0.001))


def mark(point: Point) -> tuple[float, float] | None:
    """Where an operating point is drawn, unless one of its rates is undefined."""
    x, y = point.macro["false_alarm"], point.macro["miss"]
    return (FALSE_ALARM.inside(x), MISS.inside(y)) if x + y >= 0 else None
