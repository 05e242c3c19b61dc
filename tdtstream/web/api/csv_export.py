"""An event's matches as CSV."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from more_itertools import chunked

from tdtstream.core.decision import iso
from tdtstream.core.story import UNTIL_RELEASED
from tdtstream.database.match import Match
from tdtstream.reading.formulas import escape_formula

_FROM_DECISION = ("published", "title", "source", "url", "score", "threshold", "kind", "copy_of")
_IDS = ("story_id", "event_id")
_DERIVED = ("terms", "verdict", "withdrawn", "embargoed", "corrected", "standing", "sentence")


def as_csv(matches: Iterable[Match]) -> Iterator[bytes]:
    """Yield the file in parts. It is UTF-8 with a byte order mark, which spreadsheets need to recognise that."""
    yield codecs.BOM_UTF8
    rows = (map(escape_formula, _row(match)) for match in matches)
    for part in chunked(chain([_FROM_DECISION + _IDS + _DERIVED], rows), 1_000):
        output = io.StringIO()
        csv.writer(output, quoting=csv.QUOTE_NONNUMERIC).writerows(part)
        yield output.getvalue().encode()


def _row(match: Match) -> list[Any]:
    return [
        *map(match.decision.get, _FROM_DECISION + _IDS),
        " ".join(match.decision["terms"]),
        {True: "yes", False: "no", None: None}[match.verdict],
        "yes" if match.withdrawn else "original" if match.original_withdrawn else None,
        "until released" if match.embargoed == UNTIL_RELEASED else iso(match.embargoed),
        "original" if match.original_corrected else "yes" if match.corrected else None,
        "yes" if match.standing else "no",
        match.decision.get("sentence"),
    ]
