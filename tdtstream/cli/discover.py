"""Storylines on the command line: `tdtstream discover` and `tdtstream breaking`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import ProfileOption, WarmOption, emit, printable, say
from tdtstream.cli.desk import with_backend
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.storyline import MOST_LISTED

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend
    from tdtstream.desk.breaking import Storyline


def discover(
    stories: Annotated[str, typer.Argument(help="A file or a folder of stories, or - for standard input.")],
    warm: WarmOption = None,
    profile: ProfileOption = "default",
    field: FieldsOption = None,
) -> None:
    """Give each story a storyline as it arrives, and print one JSON line a story."""
    from itertools import islice

    from tdtstream.engine.pipeline import BATCH
    from tdtstream.engine.tracker import Tracker
    from tdtstream.reading import parse_fields, read_stories

    fields, skipped, tracker = parse_fields(field), Skipped(), Tracker(profile)
    for archive in warm or ():
        tracker.warm(read_stories(archive, fields, skipped))
    # A pipe may be a live wire, where a story must not wait for a batch to fill.
    wire, batch_size = iter(read_stories(stories, fields, skipped)), 1 if stories == "-" else BATCH
    while batch := list(islice(wire, batch_size)):
        placements = tracker.discover(batch)
        for placement in placements:
            del placement["decisions"], placement["text"]
        emit(placements)
    if tracker.duplicates:
        say(f"repeated stories dropped: {tracker.duplicates}")
    skipped.finish()


@with_backend
def breaking(
    backend: "Backend",
    limit: Annotated[int, typer.Option(min=1, max=MOST_LISTED, help="List so many storylines.")] = 10,
    follow: Annotated[
        str | None,
        typer.Option(metavar="STORYLINE", help="Make an event of this storyline, and list nothing."),
    ] = None,
    name: Annotated[str, typer.Option(help="A name for that event. [default: its headline]")] = "",
) -> None:
    """List the storylines that independent sources are taking up fastest: as JSON lines, unless this is a terminal."""
    from tdtstream.desk.breaking import Breaking
    from tdtstream.desk.desk import Desk

    board = Breaking(Desk(backend))
    if follow is not None:
        emit([board.follow(follow, name)])
        return
    storylines = board.ranked(limit).storylines
    if not storylines:
        say("no storyline has a second story yet")
    elif sys.stdout.isatty():
        print("\n\n".join(map(_lines, storylines)))
    else:
        emit(storylines)


def _lines(each: "Storyline") -> str:
    counts = f"{each.sources} independent of {len(each.outlets)} outlets, {each.stories} stories"
    lines = [
        f"{each.storyline}  {each.headline.title[:200]}",
        f"{counts}, since {each.first_report.time:%Y-%m-%d %H:%M} UTC",
        ", ".join(each.names),
        *(f"followed by {event.id}" for event in each.followed_by),
    ]
    return "\n    ".join(printable(line) for line in lines if line)
