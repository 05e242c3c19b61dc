"""`tdtstream evaluate`: measure tracking on labelled stories."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from tdtstream.cli.common import ProfileOption, emit, say
from tdtstream.cli.corpora import ExamplesOption, NegativesOption, negatives_from, progress_bars, read_corpora
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.profile import load_profile
from tdtstream.reading import read_labels
from tdtstream.reading.references import read_references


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
        Literal["early", "late", "empty"],
        typer.Option(help="Register events at their start, midway, or on an empty system."),
    ] = "early",
    verdicts: Annotated[
        int, typer.Option(min=0, max=200, help="Simulate verdicts on N alerts an event.")
    ] = 0,
    questions: Annotated[int, typer.Option(min=0, max=200, help="Simulate answers to N questions.")] = 0,
    negatives: NegativesOption = None,
    hindsight: Annotated[
        bool, typer.Option("--hindsight", help="Standardise on the finished run, as the paper does.")
    ] = False,
    discover: Annotated[
        bool, typer.Option("--discover", help="Measure storylines and first-story detection instead.")
    ] = False,
    developments: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Measure developments instead. CSV with story_id and development_id."
        ),
    ] = None,
    timelines: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Measure key moments and major alerts instead, against these timelines."
        ),
    ] = None,
    field: FieldsOption = None,
) -> None:
    """Replay labelled stories, and measure how well each run and BORG track the events."""
    from tdtstream.evaluation import evaluate as evaluating
    from tdtstream.evaluation import storylines, tables
    from tdtstream.evaluation.developments import measure as measure_developments
    from tdtstream.evaluation.protocol import Conditions
    from tdtstream.evaluation.report import render
    from tdtstream.evaluation.timelines import measure as measure_timelines

    conditions = Conditions(
        examples=examples,
        titles=titles,
        registration=registration,
        verdicts=verdicts,
        questions=questions,
        negatives=negatives_from(negatives),
        hindsight=hindsight,
    )
    loaded, skipped = load_profile(profile), Skipped()
    (corpus,) = read_corpora([stories, labels], [events] if events else None, field, skipped).values()
    if discover:
        measured = storylines.measure(corpus, loaded)
        _show(measured, measured.notes, measured.tables(), as_json)
    elif timelines:
        compared = measure_timelines(corpus, loaded, conditions, read_references(timelines))
        _show(compared, compared.notes, compared.tables(per_event), as_json)
    elif developments:
        by_story = {each.story_id: each.event_id for each in read_labels(developments, "development_id")}
        grouped = measure_developments(corpus, loaded, conditions, by_story)
        _show(grouped, grouped.notes, grouped.tables(per_event), as_json)
    else:
        if report:
            report.mkdir(parents=True, exist_ok=True)
        with progress_bars() as progress:
            extra = evaluating.BASELINES if baselines else ()
            evaluation = evaluating.evaluate(corpus, loaded, conditions, extra, progress)
            summary = evaluation.summary(profile)
        heading = f"{summary.stories:,} stories, {summary.events:,} events, profile {profile}, {conditions}"
        shown = [heading, *[tables.event_table(summary)] * per_event, *tables.run_tables(summary)]
        _show(summary, summary.notes, shown, as_json)
        if report:
            (report / "index.html").write_text(render(evaluation, summary), encoding="utf-8")
            say(f"wrote {report / 'index.html'}")
    skipped.finish()


def _show(figures: object, notes: list[str], tables: Sequence[object], as_json: bool) -> None:
    for note in notes:
        say(f"note: {note}")
    if as_json:
        emit([figures])
    else:
        print(*tables, sep="\n\n")
