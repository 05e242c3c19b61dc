"""Unicode normalisation in linear time."""

import re
import unicodedata
from typing import Literal

MOST_MARKS = 30
"""In a row, as in Unicode's stream-safe text format. No language needs as many."""
_JOINER = "\u034f"
"""An invisible mark that no other is moved across."""
_LONG_RUN = re.compile(rf"[\W\uff9e\uff9f]{{{MOST_MARKS + 1},}}")
"""Whatever normalises to a combining mark is no letter, but for the two half-width sound marks of kana."""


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
