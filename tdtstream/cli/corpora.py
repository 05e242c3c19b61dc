"""What `evaluate`, `tune` and `cross` share: their flags, reading labelled corpora, and showing progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tdtstream.cli.common import say
from tdtstream.cli.inputs import Skipped
from tdtstream.core.errors import BadInput
from tdtstream.reading import parse_fields, read_events, read_labels, read_stories

if TYPE_CHECKING:
    from tdtstream.evaluation.corpus import Corpus


ExamplesOption = Annotated[
    int | None,
    typer.Option(min=1, max=100, help="Examples for each event (Nt). [default: 4, or those in --events]"),
]
NegativesOption = Annotated[
    str | None,
    typer.Option(
        metavar="N|all", help="Use the stories before each event as its negatives, as the paper does."
    ),
]


def negatives_from(text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text.lower() == "all":
        return "all"
    if not text.isdecimal() or not int(text):
        raise BadInput(f"--negatives {text!r} is neither a number of stories, such as 2000, nor all")
    return int(text)


def read_corpora(
    files: list[str], events: list[str] | None, field: list[str] | None, skipped: Skipped
) -> "dict[str, Corpus]":
    """Read pairs of files. Corpora are named by their story files or, if those names clash, by their folders."""
    from tdtstream.evaluation.corpus import Corpus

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


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """Give a progress callback that draws bars on a terminal, and elsewhere prints a line for each step."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    steps: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bars:

        def show(step: str, share: float) -> None:
            if step not in steps:
                steps[step] = bars.add_task(escape(step), total=1)
                if bars.disable:
                    say(f"{step}…")
            bars.update(steps[step], completed=share)

        yield show
