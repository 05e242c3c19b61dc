"""Read reference timelines: those that editors wrote, against which key moments are measured."""

from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from tdtstream.core.errors import BadInput
from tdtstream.reading.json_records import records_in_json
from tdtstream.reading.problems import Unreadable, with_location
from tdtstream.reading.streams import name_of, opened


class Entry(msgspec.Struct, frozen=True):
    date: date
    text: Annotated[str, msgspec.Meta(pattern=r"\S")]
    """One sentence a line."""


class Reference(msgspec.Struct, frozen=True, dict=True):
    event: str
    entries: Annotated[list[Entry], msgspec.Meta(min_length=1)]

    @cached_property
    def timeline(self) -> dict[date, list[str]]:
        days: dict[date, list[str]] = {}
        for entry in self.entries:
            days.setdefault(entry.date, []).extend(filter(str.strip, entry.text.splitlines()))
        return days

    @property
    def sentences_a_day(self) -> int:
        return round(sum(map(len, self.timeline.values())) / len(self.timeline))


def read_references(path: str | Path) -> list[Reference]:
    """The references in JSON Lines or JSON. Raises BadInput at the first fault, with its line."""
    references, place = [], ""
    try:
        with opened(path) as lines:
            for place, item in records_in_json(lines) or ():  # noqa: B007  (the error names the place)
                if isinstance(item, Unreadable):
                    raise item
                references.append(msgspec.convert(item, Reference))
    except (Unreadable, msgspec.ValidationError) as error:
        raise BadInput(with_location(name_of(path), place, error)) from None
    if not references:
        raise BadInput(f"{name_of(path)} holds no timeline: give JSON Lines, each with `event` and `entries`")
    return references
