"""`tdtstream evaluate`, `tune` and `cross`: measure tracking on labelled stories, and fit a profile to them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tdtstream.cli.common import ProfileOption, emit, say
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.errors import BadInput

if TYPE_CHECKING:
    from tdtstream.evaluation.corpus import Corpus
    from tdtstream.evaluation.protocol import Conditions


class RegistrationChoice(StrEnum):
    EARLY = "early"
    LATE = "late"
    EMPTY = "empty"


Corpora = Annotated[list[str], typer.Argument(metavar="STORIES LABELS [STORIES LABELS ...]")]
EventsOption = Annotated[
    list[str] | None, typer.Option("--events", help="A file of events. Give none, or one for each corpus.")
]
ExamplesOption = Annotated[
    int | None,
    typer.Option(min=1, max=100, help="Examples for each event (Nt). [default: 4, or those in --events]"),
]
NegativesOption = Annotated[
    str | None,
    typer.Option(
        metavar="N|all", help="Take the stories before each event as its negatives, as the paper does."
    ),
]
ObjectiveOption = Annotated[
    str, typer.Option(help="f1, ctrk, nist, or a number: how many false alarms one miss is worth.")
]


def evaluate(
    stories: Annotated[str, typer.Argument(help="Stories in time order: a file, a folder, or - for stdin.")],
    labels: Annotated[str, typer.Argument(help="CSV with story_id, event_id and, if you like, level.")],
    events: Annotated[str | None, typer.Option(help="A file of events. [default: from the labels]")] = None,
    profile: ProfileOption = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as one JSON object.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DIR/index.html.")] = None,
    per_event: Annotated[bool, typer.Option("--per-event", help="Print a row for each event too.")] = False,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Measure the paper's single runs and a centroid cosine too.")
    ] = False,
    examples: ExamplesOption = None,
    titles: Annotated[bool, typer.Option("--titles", help="Give each example as its title alone.")] = False,
    registration: Annotated[
        RegistrationChoice, typer.Option(help="At the event's start, in its middle, or on an empty system.")
    ] = RegistrationChoice.EARLY,
    verdicts: Annotated[int, typer.Option(min=0, max=200, help="Judge so many alerts of each event.")] = 0,
    negatives: NegativesOption = None,
    hindsight: Annotated[
        bool, typer.Option("--hindsight", help="Standardise on the finished run, as the paper does.")
    ] = False,
    field: FieldsOption = None,
) -> None:
    """Replay labelled stories, and measure how well each run and BORG track the events."""
    from tdtstream.core.profile import load_profile
    from tdtstream.evaluation import evaluate as evaluating
    from tdtstream.evaluation import tables
    from tdtstream.evaluation.protocol import Conditions
    from tdtstream.evaluation.report import render

    conditions = Conditions(
        examples=examples,
        titles=titles,
        registration=registration.value,
        verdicts=verdicts,
        negatives=_negatives(negatives),
        hindsight=hindsight,
    )
    loaded, skipped = load_profile(profile), Skipped()
    (corpus,) = _read([stories, labels], [events] if events else None, field, skipped).values()
    if report:
        report.mkdir(parents=True, exist_ok=True)
    with _progress() as progress:
        extra = evaluating.BASELINES if baselines else ()
        evaluation = evaluating.evaluate(corpus, loaded, conditions, extra, progress)
        summary = evaluation.summary(profile)
    for note in summary.notes:
        say(f"note: {note}")
    if as_json:
        emit([summary])
    else:
        heading = f"{summary.stories:,} stories, {summary.events:,} events, profile {profile}, {conditions}"
        print(heading, *[tables.event_table(summary)] * per_event, *tables.run_tables(summary), sep="\n\n")
    if report:
        (report / "index.html").write_text(render(evaluation, summary), encoding="utf-8")
        say(f"wrote {report / 'index.html'}")
    skipped.finish()


def tune(
    files: Corpora,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the profile.")],
    objective: ObjectiveOption = "f1",
    profile: Annotated[
        str,
        typer.Option(envvar="TDTSTREAM_PROFILE", help="The profile to start from: a name or a TOML file."),
    ] = "default",
    keep_runs: Annotated[
        bool, typer.Option("--keep-runs", help="Fit only the constants and the threshold.")
    ] = False,
    events: EventsOption = None,
    examples: ExamplesOption = None,
    field: FieldsOption = None,
) -> None:
    """Choose runs, constants and a threshold on labelled stories, and write them as a profile."""
    from tdtstream.core.profile import load_profile
    from tdtstream.evaluation import tuning
    from tdtstream.evaluation.objectives import Objective
    from tdtstream.evaluation.protocol import Conditions

    goal, start, conditions = Objective.parse(objective), load_profile(profile), Conditions(examples=examples)
    if output.is_dir() or not output.parent.is_dir():
        raise BadInput(f"--output {output} must be a file in a folder that exists")
    skipped = Skipped()
    corpora = _read(files, events, field, skipped)
    _check(corpora, conditions)
    with _progress() as progress:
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

    goal, conditions = (
        Objective.parse(objective),
        Conditions(examples=examples, negatives=_negatives(negatives)),
    )
    if len(files) < 4:
        raise BadInput("give at least two corpora: STORIES LABELS STORIES LABELS")
    skipped = Skipped()
    corpora = _read(files, events, field, skipped)
    _check(corpora, conditions)
    with _progress() as progress:
        result = experiment(corpora, goal, conditions, progress)
    print(*result.tables(), sep="\n\n")
    skipped.finish()


def _negatives(text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text.lower() == "all":
        return "all"
    if not text.isdecimal() or not int(text):
        raise BadInput(f"--negatives {text!r} is neither a number of stories, such as 2000, nor all")
    return int(text)


def _read(
    files: list[str], events: list[str] | None, field: list[str] | None, skipped: Skipped
) -> "dict[str, Corpus]":
    """Each corpus is named by what sets the path of its stories apart."""
    from tdtstream.evaluation.corpus import Corpus
    from tdtstream.reading import parse_fields, read_events, read_labels, read_stories

    if len(files) % 2:
        raise BadInput("give the files in pairs: STORIES LABELS [STORIES LABELS ...]")
    stories, labels = files[::2], files[1::2]
    if events and len(events) != len(stories):
        raise BadInput(f"give --events once for each of the {len(stories)} corpora, or not at all")
    if [*files, *(events or ())].count("-") > 1:
        raise BadInput("only one file can come from standard input")
    paths = list(map(Path, stories))
    numbered = [f"{path.name} ({at})" for at, path in enumerate(paths, 1)]
    namings = ([path.name for path in paths], [path.resolve().parent.name for path in paths], numbered)
    fields = parse_fields(field)
    return {
        name: Corpus.of(
            read_stories(stories[at], fields, skipped),
            read_labels(labels[at]),
            read_events(events[at], fields) if events else None,
        )
        for at, name in enumerate(next(names for names in namings if len(set(names)) == len(names)))
    }


def _check(corpora: "dict[str, Corpus]", conditions: "Conditions") -> None:
    """Tell of what cannot be used before the long work starts."""
    from tdtstream.evaluation.protocol import tasks

    for name, corpus in corpora.items():
        try:
            notes = tasks(corpus, conditions)[1]
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
        for note in notes:
            say(f"note: {name}: {note}")


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and elsewhere a line for each step."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    steps: dict[str, TaskID] = {}
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bars:

        def show(step: str, share: float) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step, total=1)
                if bars.disable:
                    say(f"{step}…")
            bars.update(steps[step], completed=share)

        yield show
