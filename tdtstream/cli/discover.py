"""Storylines on the command line: `tdtstream discover` and `tdtstream breaking`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from more_itertools import chunked

from tdtstream.cli.common import ProfileOption, StoriesArgument, WarmOption, emit, printable, say
from tdtstream.cli.desk import with_desk
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.storyline import MOST_LISTED
from tdtstream.reading import parse_fields, read_stories

if TYPE_CHECKING:
    from tdtstream.desk.breaking import Storyline
    from tdtstream.desk.desk import Desk


def discover(
    stories: StoriesArgument,
    warm: WarmOption = None,
    profile: ProfileOption = "default",
    field: FieldsOption = None,
) -> None:
    """Give each story a storyline as it arrives, and print one JSON line a story."""
    from tdtstream.engine.pipeline import BATCH
    from tdtstream.engine.tracker import BaseTracker

    fields, skipped, tracker = parse_fields(field), Skipped(), BaseTracker(profile)
    for archive in warm or ():
        tracker.warm(read_stories(archive, fields, skipped))
    # A pipe may be a live wire, where a story must not wait for a batch to fill.
    for batch in chunked(read_stories(stories, fields, skipped), 1 if stories == "-" else BATCH):
        placements = tracker.discover(batch)
        for placement in placements:
            del placement["decisions"], placement["text"]
        emit(placements)
    if tracker.duplicates:
        say(f"repeated stories dropped: {tracker.duplicates}")
    skipped.finish()


@with_desk
def breaking(
    desk: "Desk",
    limit: Annotated[int, typer.Option(min=1, max=MOST_LISTED, help="How many to list.")] = 10,
    follow: Annotated[
        str | None,
        typer.Option(metavar="STORYLINE", help="Register this storyline as an event instead."),
    ] = None,
    name: Annotated[str, typer.Option(help="A name for that event. [default: its headline]")] = "",
) -> None:
    """List the storylines that are spreading fastest among independent sources. Prints JSON Lines if piped."""
    from tdtstream.desk.breaking import Breaking

    board = Breaking(desk)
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
