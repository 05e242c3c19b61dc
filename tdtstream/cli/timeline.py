"""`tdtstream timeline`: print the key moments of one event's stories, with no server."""

import textwrap
from datetime import UTC, datetime
from enum import StrEnum
from itertools import groupby
from typing import Annotated

import typer

from tdtstream.cli.common import ProfileOption, StoriesArgument, emit, printable, say
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.days import day_from, zone_from
from tdtstream.core.profile import load_profile
from tdtstream.reading import parse_fields, read_stories


class TimelineFormat(StrEnum):
    text = "text"
    json = "json"


def timeline(
    stories: StoriesArgument,
    days: Annotated[int, typer.Option(min=1, metavar="N", help="The most days to choose.")] = 20,
    sentences: Annotated[int, typer.Option(min=1, metavar="K", help="The most sentences for a day.")] = 1,
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The earliest day to choose.")] = "",
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="The latest day to choose.")] = "",
    time_zone: Annotated[
        str, typer.Option(metavar="NAME", help="The zone in which days begin and end.")
    ] = "UTC",
    format: Annotated[TimelineFormat, typer.Option(case_sensitive=False)] = TimelineFormat.text,
    profile: ProfileOption = "default",
    field: FieldsOption = None,
) -> None:
    """Take every story as a match of one event, and print the event's key moments."""
    from tdtstream.engine.timeline import current_synopses
    from tdtstream.scoring.moments import key_moments

    start, end, zone, skipped = day_from(first), day_from(last), zone_from(time_zone), Skipped()
    read = read_stories(stories, parse_fields(field), skipped)
    synopses = current_synopses(read, load_profile(profile).analyser, datetime.now(UTC))
    moments = key_moments(synopses, days, sentences, start, end, zone)
    if format is TimelineFormat.json:
        emit(moments)
    else:
        sources = {synopsis.story_id: synopsis.outlet or synopsis.story_id for synopsis in synopses}
        for day, its_moments in groupby(moments, lambda moment: moment.date):
            print(f"{day.day} {day:%B %Y}" if day else "Undated")
            for moment in its_moments:
                line = printable(f"{moment.sentence} ({sources[moment.story_id]})")
                print(textwrap.fill(line, 100, initial_indent="  - ", subsequent_indent="    "))
    if not moments:
        say("no story tells of a day in this range" if synopses else "there are no stories that may be shown")
    skipped.finish()
