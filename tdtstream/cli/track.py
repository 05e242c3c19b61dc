"""`tdtstream track`: replay stories against events, with no server."""

from typing import Annotated

import typer

from tdtstream.cli.common import ProfileOption, StoriesArgument, WarmOption, emit, say
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.errors import BadInput, TdtError
from tdtstream.reading import parse_fields, read_events, read_stories


def track(
    stories: StoriesArgument,
    events: Annotated[str, typer.Option(help="A file of events.")],
    everything: Annotated[bool, typer.Option("--all", help="Print each NO too.")] = False,
    developments: Annotated[
        bool, typer.Option("--developments", help="Group the matches, and mark those that are new.")
    ] = False,
    warm: WarmOption = None,
    profile: ProfileOption = "default",
    field: FieldsOption = None,
) -> None:
    """Decide each story against the events, and print one JSON decision a line."""
    from tdtstream.engine.events.schedule import Schedule
    from tdtstream.engine.pipeline import BATCH
    from tdtstream.engine.tracker import BaseTracker

    if stories == events == "-":
        raise BadInput("the stories and the events cannot both come from standard input")
    fields, skipped = parse_fields(field), Skipped()
    schedule = Schedule(read_events(events, fields))
    tracker = BaseTracker(profile)
    for archive in warm or ():
        tracker.warm(schedule.watch(read_stories(archive, fields, skipped)))
    refused = []
    # A pipe may be a live wire, where a story must not wait for a batch to fill.
    batch_size = 1 if stories == "-" else BATCH // 16 if everything else BATCH
    for batch, due in schedule.steps(read_stories(stories, fields, skipped), batch_size):
        emit(tracker.process(batch, all=everything, developments=developments))
        for event in due:
            try:
                tracker.add_event(event)
            except TdtError as error:
                refused.append(str(error))
    if tracker.duplicates:
        say(f"repeated stories dropped: {tracker.duplicates}")
    if problems := refused + schedule.never_started():
        raise BadInput("\nerror: ".join(problems))
    skipped.finish()
