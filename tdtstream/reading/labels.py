"""Read labels, which say which stories are about which events or developments."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

import msgspec

from tdtstream.core.errors import BadInput
from tdtstream.reading import tables
from tdtstream.reading.fields import normalise_name
from tdtstream.reading.formulas import unescape_formula
from tdtstream.reading.problems import Unreadable, quoted, with_location
from tdtstream.reading.streams import name_of, opened

Relevance = Literal["YES", "BRIEF", "NO"]

_COLUMNS = {
    "story_id": ("storyid", "story", "docid", "docno", "articleid", "id"),
    "event_id": ("eventid", "event", "topicid", "topic"),
    "development_id": ("developmentid", "development"),
    "level": (
        "level",
        "label",
        "judgment",
        "judgement",
        "relevance",
        "relevant",
        "isrelevant",
        "verdict",
        "decision",
    ),
}
_LEVELS: dict[str, Relevance] = {
    **dict.fromkeys(["yes", "y", "true", "1"], "YES"),
    **dict.fromkeys(["no", "n", "false", "0"], "NO"),
    "brief": "BRIEF",
}


class Labelled(msgspec.Struct, frozen=True):
    """One label: how relevant a story is to an event, and the line of the file that says so."""

    story_id: str
    event_id: str
    level: Relevance = "YES"
    line: int = 0


def read_labels(
    path: str | Path, group: Literal["event_id", "development_id"] = "event_id"
) -> list[Labelled]:
    """The labels in a CSV file, each pair of story and event once. Raises BadInput at the first fault.

    A row with no event is skipped, and a row with no level is a YES. The column named by `group` is read
    into `event_id`.
    """
    labels: dict[tuple[str, str], Labelled] = {}
    other_columns, place = defaultdict[str, set[Relevance | None]](set), ""
    try:
        with opened(path) as lines:
            header = tables.find_header(
                lines, lambda name: any(normalise_name(name) in c for c in _COLUMNS.values())
            )
            columns = _columns(header.names) if header else {}
            if not header or not {"story_id", group} <= columns.keys():
                raise tables.no_header(lines, f"story_id and {group}")
            for line, row in tables.rows(lines, header):
                place = f"line {line}"
                if isinstance(row, Unreadable):
                    raise row
                for name in row.keys() - columns.values():
                    other_columns[name].add(_LEVELS.get(row[name].lower()))
                if columns[group] in row:
                    cells = {field: row.get(name, "") for field, name in columns.items()}
                    _add(labels, _label(cells | {"event_id": cells[group]}, line))
            place = ""
            if "level" not in columns:
                _refuse_unnamed_level(other_columns)
    except Unreadable as error:
        raise BadInput(with_location(name_of(path), place, error)) from None
    if not labels:
        raise BadInput(f"{name_of(path)} holds no label: no row has both its story_id and its {group}")
    return list(labels.values())


def _columns(names: list[str]) -> dict[str, str]:
    given = {normalise_name(name): name for name in names}
    return {field: given[name] for field, usual in _COLUMNS.items() for name in usual[::-1] if name in given}


def _refuse_unnamed_level(columns: dict[str, set[Relevance | None]]) -> None:
    """With no column for the level, every row is a YES. That would be wrong if another column holds the answers."""
    for name, levels in columns.items():
        if levels >= {"YES", "NO"} and None not in levels:
            raise Unreadable(
                f"the column {quoted(name)} has only YES and NO: name it level if it holds the labels, or remove it"
            )


def _label(cells: dict[str, str], line: int) -> Labelled:
    if not cells["story_id"]:
        raise Unreadable("the story_id is empty")
    level = _LEVELS.get((cells.get("level") or "yes").lower())
    if level is None:
        raise Unreadable(f"the level {quoted(cells['level'])} is not YES, BRIEF or NO")
    return Labelled(unescape_formula(cells["story_id"]), unescape_formula(cells["event_id"]), level, line)


def _add(labels: dict[tuple[str, str], Labelled], label: Labelled) -> None:
    first = labels.setdefault((label.story_id, label.event_id), label)
    if first.level != label.level:
        raise Unreadable(
            f"this story and event are {label.level} here and {first.level} on line {first.line}"
        )
