"""The report: one self-contained HTML page with no scripts."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
import numpy as np

from tdtstream.core.story import Story
from tdtstream.evaluation import plot, tables
from tdtstream.evaluation.evaluate import Evaluation
from tdtstream.evaluation.summary import Summary
from tdtstream.evaluation.trials import BORG, Trials

WORST = 3

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tdtstream.evaluation"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Mistake:
    story: Story
    margin: float


def worst(event: Trials, stories: Sequence[Story], *, on_event: bool) -> list[Mistake]:
    """BORG's misses (`on_event`) or false alarms that lie farthest on the wrong side of the threshold."""
    margins = event.swept(BORG)
    wrong = np.flatnonzero((event.on_event == on_event) & (event.yes != on_event))
    order = np.argsort(margins[wrong] if on_event else -margins[wrong], kind="stable")
    return [Mistake(stories[event.stories[i]], float(margins[i])) for i in wrong[order[:WORST]]]


def render(evaluation: Evaluation, summary: Summary) -> str:
    """Render the page. Events are listed by F1, the worst first."""
    trials, stories = evaluation.trials, evaluation.corpus.stories
    examples = {task.event.id: task.examples for task in evaluation.tasks}
    rows = summary.runs[BORG].actual.events
    events = [
        {
            "id": event.event_id,
            "figures": rows[event.event_id],
            "examples": examples[event.event_id],
            "misses": worst(event, stories, on_event=True),
            "false_alarms": worst(event, stories, on_event=False),
        }
        for event in sorted(trials, key=lambda event: np.nan_to_num(rows[event.event_id]["f1"], nan=2))
    ]
    return TEMPLATES.get_template("report.html").render(
        summary=summary, borg=summary.runs[BORG], events=events, plot=plot, tables=tables
    )
