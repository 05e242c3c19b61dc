"""Unicode normalisation in linear time."""

import re
import unicodedata
from typing import Literal

MOST_MARKS = 30
"""The most combining marks in a row, as in Unicode's stream-safe text format. No language needs as many."""
_JOINER = "\u034f"
"""The combining grapheme joiner: an invisible character that normalisation moves no mark across."""
_LONG_RUN = re.compile(rf"[\W\uff9e\uff9f]{{{MOST_MARKS + 1},}}")
"""Every character that normalises to a combining mark matches \\W, except two half-width kana sound marks."""


def normalised(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """`unicodedata.normalize` sorts each run of combining marks in quadratic time, so long runs are broken first."""
    if unicodedata.is_normalized(form, text):
        return text
    return unicodedata.normalize(form, _LONG_RUN.sub(_broken, text))


def _broken(match: re.Match[str]) -> str:
    run = match[0]
    if not any(unicodedata.combining(unicodedata.normalize("NFKD", char)[0]) for char in set(run)):
        return run
    return _JOINER.join(run[start : start + MOST_MARKS] for start in range(0, len(run), MOST_MARKS))
