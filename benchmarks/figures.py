"""What a benchmark reports, and how it times things."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    baseline: float | None = None
    """The same measure of the baseline, from the same run."""

    def row(self) -> str:
        ratio = f"{_number(self.baseline)} | {self.value / self.baseline:.2f}" if self.baseline else " | "
        return f"| {self.what} | {_number(self.value)} {self.unit} | {ratio} |"


HEADER = "| What | Measured | Baseline | Ratio |\n|---|---|---|---|"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time of some tries. It counts all threads, so a rate from it is a rate for one core."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(process: int | str = "self") -> float:
    """A process's peak resident memory. Linux only; `getrusage` would count the parent's too."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
