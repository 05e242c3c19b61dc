"""An event's matches as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from tdtstream.core.decision import iso
from tdtstream.core.story import UNTIL_RELEASED
from tdtstream.desk.matches import Match
from tdtstream.reading.formulas import escape_formula

_FROM_DECISION = ("published", "title", "source", "url", "score", "threshold", "kind", "copy_of")
_IDS = ("story_id", "event_id")
_DERIVED = ("terms", "verdict", "withdrawn", "embargoed", "corrected", "standing")


def as_csv(matches: Sequence[Match]) -> bytes:
    """In UTF-8 with a byte order mark, which spreadsheets need to recognise the encoding."""
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_FROM_DECISION, *_IDS, *_DERIVED])
    writer.writerows(map(escape_formula, _row(match)) for match in matches)
    return output.getvalue().encode("utf-8-sig")


def _row(match: Match) -> list[Any]:
    return [
        *map(match.decision.get, _FROM_DECISION + _IDS),
        " ".join(match.decision["terms"]),
        {True: "yes", False: "no", None: None}[match.verdict],
        "yes" if match.withdrawn else "original" if match.original_withdrawn else None,
        "until released" if match.embargoed == UNTIL_RELEASED else iso(match.embargoed),
        "yes" if match.corrected else None,
        "yes" if match.standing else "no",
    ]
