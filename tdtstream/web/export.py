"""An event's matches as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from tdtstream.core.definition import Definition
from tdtstream.desk.matches import Match
from tdtstream.reading.spreadsheets import as_cell

_COLUMNS = (
    "published",
    "title",
    "source",
    "url",
    "score",
    "threshold",
    "kind",
    "copy_of",
    "story_id",
    "event_id",
)


def as_csv(event: Definition, matches: Sequence[Match]) -> bytes:
    """In UTF-8 with the mark that spreadsheets need to recognise it."""
    verdicts = {verdict.example.story.id: "yes" if verdict.yes else "no" for verdict in event.verdicts}
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_COLUMNS, "terms", "verdict", "withdrawn"])
    for match in matches:
        fields: dict[str, Any] = dict(match.decision)
        marks = (
            " ".join(fields["terms"]),
            verdicts.get(fields["story_id"]),
            "yes" if match.withdrawn else None,
        )
        writer.writerow(map(as_cell, [*(fields[column] for column in _COLUMNS), *marks]))
    return output.getvalue().encode("utf-8-sig")
