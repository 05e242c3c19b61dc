"""An event, as a user defines it."""

from datetime import datetime
from typing import Annotated

import msgspec

from tdtstream.core.story import Story

MAX_EXAMPLES = 100
MAX_VERDICTS = 200
MAX_NEGATIVES = MAX_EXAMPLES + MAX_VERDICTS
"""Counter-examples and NO verdicts together, so that an export can hold them all as counter-examples."""

Label = Annotated[str, msgspec.Meta(min_length=1, max_length=500)]
Labels = Annotated[tuple[Label, ...], msgspec.Meta(max_length=100)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that a user can set on an event besides its stories."""

    name: Annotated[str, msgspec.Meta(max_length=500)] = ""
    tags: Labels = ()
    query: Annotated[
        str,
        msgspec.Meta(
            description="A match must satisfy it. With a query and no examples, the event is a watch"
        ),
    ] = ""
    sensitivity: Annotated[
        float,
        msgspec.Meta(ge=1, le=9, description="1 alerts on the surest matches only, 9 on faint ones too"),
    ] = 5
    require: Annotated[Labels, msgspec.Meta(description="Words or phrases that a match must all have")] = ()
    exclude: Annotated[Labels, msgspec.Meta(description="Words or phrases that rule a story out")] = ()
    sources: Annotated[Labels, msgspec.Meta(description="If any are given, only these sources match")] = ()
    exclude_sources: Labels = ()
    follow: Annotated[bool, msgspec.Meta(description="Learn from confident live matches")] = False
    adapt: Annotated[
        bool, msgspec.Meta(description="Let its own matches move the threshold: down if many, up if narrow")
    ] = True
    paused: bool = False
    expires: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    note: Annotated[str, msgspec.Meta(max_length=5_000, description="For the people who follow it")] = ""


class Event(Settings, frozen=True, kw_only=True):
    """One happening, given by example, or a watch, given by a query. An example is a story, or a retained one's id."""

    id: Label
    examples: Annotated[tuple[str | Story, ...], msgspec.Meta(max_length=MAX_EXAMPLES)] = ()
    counter_examples: Annotated[tuple[str | Story, ...], msgspec.Meta(max_length=MAX_NEGATIVES)] = ()
    confirmed: Annotated[
        tuple[str | Story, ...],
        msgspec.Meta(max_length=MAX_VERDICTS, description="Stories with a YES verdict"),
    ] = ()
