"""Text to words, in any script."""

import re
import unicodedata
from itertools import pairwise

from tdtstream.core.normalising import MOST_MARKS, normalised

_UNSPACED = re.compile(
    "["
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"  # kana, Han
    "\uac00-\ud7a3"  # Hangul, whose particles are written onto the word
    "]+"
)
_ZERO_WIDTH_SPACE = 0x200B


class _Separators(dict[int, int | None]):
    """A table for `str.translate`: keep letters, digits and marks, drop invisible characters, and blank the rest."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        variation = 0xFE00 <= code <= 0xFE0F
        if variation or (category == "Cf" and code != _ZERO_WIDTH_SPACE):
            self[code] = None
        else:
            self[code] = code if category[0] in "LNM" else ord(" ")
        return self[code]


_SEPARATORS = _Separators()


def split(text: str) -> list[str]:
    """The words of a text, normalised and case-folded. Unspaced scripts give overlapping character pairs."""
    return fold(spaced(text)).split()


def spaced(text: str) -> str:
    """The words of a text in their own case, with only spaces between them."""
    if text.isascii():
        return text.translate(_SEPARATORS)
    # Symbols go first, or NFKC would spell a trade mark sign onto its word.
    return _UNSPACED.sub(_character_pairs, normalised("NFKC", text.translate(_SEPARATORS)))


def fold(text: str) -> str:
    """Case-fold a text. Turkish İ becomes a plain i, without the combining dot that `casefold` leaves."""
    return text.casefold().replace("i\u0307", "i")


def _character_pairs(run: re.Match[str]) -> str:
    characters: list[str] = []
    for char in run[0]:
        if characters and unicodedata.category(char)[0] == "M" and len(characters[-1]) <= MOST_MARKS:
            characters[-1] += char
        else:
            characters.append(char)
    return f" {' '.join(map(''.join, pairwise(characters))) or run[0]} "


def is_unspaced(word: str) -> bool:
    return _UNSPACED.fullmatch(word) is not None
