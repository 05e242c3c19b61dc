"""`tdtstream tune` and `cross`: fit a profile to labelled stories, and test on one corpus what was tuned on another."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import ProfileOption, say
from tdtstream.cli.corpora import ExamplesOption, NegativesOption, negatives_from, progress_bars, read_corpora
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.errors import BadInput
from tdtstream.core.profile import load_profile

if TYPE_CHECKING:
    from tdtstream.evaluation.corpus import Corpus
    from tdtstream.evaluation.protocol import Conditions


Corpora = Annotated[list[str], typer.Argument(metavar="STORIES LABELS [STORIES LABELS ...]")]
EventsOption = Annotated[
    list[str] | None, typer.Option("--events", help="A file of events. Give none, or one for each corpus.")
]
ObjectiveOption = Annotated[
    str, typer.Option(help="f1, ctrk, nist, or a number: how many false alarms one miss is worth.")
]


def tune(
    files: Corpora,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the profile.")],
    objective: ObjectiveOption = "f1",
    profile: ProfileOption = "default",
    keep_runs: Annotated[
        bool, typer.Option("--keep-runs", help="Fit only the constants and the threshold.")
    ] = False,
    events: EventsOption = None,
    examples: ExamplesOption = None,
    field: FieldsOption = None,
) -> None:
    """Starting from --profile, fit runs, constants and a threshold to labelled stories, and write a new profile."""
    from tdtstream.evaluation import tuning
    from tdtstream.evaluation.objectives import Objective
    from tdtstream.evaluation.protocol import Conditions

    goal, start, conditions = Objective.parse(objective), load_profile(profile), Conditions(examples=examples)
    if output.is_dir() or not output.parent.is_dir():
        raise BadInput(f"--output {output} must be a file in a folder that exists")
    skipped = Skipped()
    corpora = read_corpora(files, events, field, skipped)
    _check(corpora, conditions)
    with progress_bars() as progress:
        tuned = tuning.tune(corpora, start, goal, conditions, keep_runs=keep_runs, progress=progress)
    output.write_text(tuned.profile.to_toml(), encoding="utf-8")
    print(tuned.table())
    say(f"wrote {output}, with the runs {' '.join(run.name for run in tuned.profile.runs)}")
    skipped.finish()


def cross(
    files: Corpora,
    objective: ObjectiveOption = "ctrk",
    events: EventsOption = None,
    examples: ExamplesOption = None,
    negatives: NegativesOption = None,
    field: FieldsOption = None,
) -> None:
    """Run the paper's cross-corpus experiment on each pair of corpora."""
    from tdtstream.evaluation.cross import experiment
    from tdtstream.evaluation.objectives import Objective
    from tdtstream.evaluation.protocol import Conditions

    goal = Objective.parse(objective)
    conditions = Conditions(examples=examples, negatives=negatives_from(negatives))
    if len(files) < 4:
        raise BadInput("give at least two corpora: STORIES LABELS STORIES LABELS")
    skipped = Skipped()
    corpora = read_corpora(files, events, field, skipped)
    _check(corpora, conditions)
    with progress_bars() as progress:
        result = experiment(corpora, goal, conditions, progress)
    print(*result.tables(), sep="\n\n")
    skipped.finish()


def _check(corpora: "dict[str, Corpus]", conditions: "Conditions") -> None:
    """Report unusable labels and events before the long work starts."""
    from tdtstream.evaluation.protocol import tasks

    for name, corpus in corpora.items():
        try:
            notes = tasks(corpus, conditions)[1]
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
        for note in notes:
            say(f"note: {name}: {note}")
