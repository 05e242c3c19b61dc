"""The tables of an evaluation, as text that the terminal and the report both show."""

import math
from dataclasses import dataclass

from tdtstream.evaluation.measures import MEASURES
from tdtstream.evaluation.summary import Point, Summary
from tdtstream.evaluation.trials import BORG

HEADINGS = dict(
    zip(MEASURES, ("Miss", "False alarm", "Recall", "Precision", "F1", "Ctrk", "NIST"), strict=True)
)
PLACES = {"false_alarm": 4, "ctrk": 5, "cost": 5}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        """The title, then a Markdown table whose columns also line up in a terminal."""
        lines = [[cell.replace("|", "\\|") for cell in line] for line in (self.header, *self.rows)]
        first, *widths = (max(2, *map(len, column)) for column in zip(*lines, strict=True))
        lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
        padded = ([line[0].ljust(first), *map(str.rjust, line[1:], widths)] for line in lines)
        return "\n".join([self.title, "", *(f"| {' | '.join(line)} |" for line in padded)])


def figure(value: float, measure: str = "") -> str:
    """Format a measure's value. A dash stands for an undefined ratio."""
    return "–" if math.isnan(value) else f"{value:.{PLACES.get(measure, 3)}f}"


def figures(values: dict[str, float]) -> list[str]:
    return [figure(values[measure], measure) for measure in MEASURES]


def with_interval(point: Point, measure: str) -> str:
    low, high = (figure(end, measure) for end in point.interval[measure])
    return f"{figure(point.macro[measure], measure)} ({low}–{high})"


def averages(title: str, points: dict[str, Point], *, micro: bool = False) -> Table:
    rows = [[run, *figures(point.micro if micro else point.macro)] for run, point in points.items()]
    return Table(title, ["Run", *HEADINGS.values()], rows)


def overview(summary: Summary) -> Table:
    rows = [
        [name, with_interval(run.actual, "f1"), *(with_interval(run.best[m], m) for m in run.best)]
        for name, run in summary.runs.items()
    ]
    header = ["Run", "Actual F1", "Lowest NIST cost", "Lowest Ctrk", "Highest F1"]
    return Table("Macro averages, with 95% intervals over events", header, rows)


def run_tables(summary: Summary) -> list[Table]:
    """Every run at the actual threshold and at the best one, macro and micro, then the overview."""
    actual = {name: run.actual for name, run in summary.runs.items()}
    best = {name: run.best["nist_cost"] for name, run in summary.runs.items()}
    tables = [
        averages(f"{where}, {'micro' if micro else 'macro'} average", points, micro=micro)
        for where, points in (("At the actual threshold", actual), ("At the lowest NIST cost", best))
        for micro in (False, True)
    ]
    tables.append(overview(summary))
    if summary.comparisons:
        sides = {BORG: actual[BORG]} | {
            f"{BORG}, {name}": point for name, point in summary.comparisons.items()
        }
        tables.append(averages("Actual decisions on the same stories, macro average", sides))
    return tables


def event_table(summary: Summary) -> Table:
    rows = [
        [event_id, *(str(row[cell]) for cell in ("hits", "misses", "false_alarms")), *figures(row)]
        for event_id, row in summary.runs[BORG].actual.events.items()
    ]
    header = ["Event", "Hits", "Misses", "False alarms", *HEADINGS.values()]
    return Table("BORG's actual decisions for each event", header, rows)
