"""Finding the words behind a match's terms, which are hashes. Only the wanted words are made into strings."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.vectors import Weighed, offsets
from tdtstream.scoring.formulas import Indices
from tdtstream.text.analyser import Analyser
from tdtstream.text.jit import compiled
from tdtstream.text.languages import CAPITAL
from tdtstream.text.scanner import Terms
from tdtstream.text.words import fold

_SPACE = ord(" ")
_NOT_FOUND = -1


def spell(
    analyser: Analyser, stories: Sequence[Weighed], row_stories: Indices, terms: Terms
) -> list[list[str]]:
    """Return the words for each row of terms. `row_stories` gives each row's story, and must ascend."""
    if not len(row_stories):
        return []
    matched, firsts = np.unique(row_stories, return_index=True)
    if analyser.pairs:
        spellings = {at: analyser.spellings(stories[at].story) for at in matched.tolist()}
        rows = zip(map(spellings.__getitem__, row_stories.tolist()), terms.tolist(), strict=True)
        return [[words[term] for term in row if term in words] for words, row in rows]
    texts = (stories[at].story for at in matched.tolist())
    story_terms, letters = zip(
        *[analyser.language_of(one).scan(f"{one.text} {one.title}") for one in texts], strict=True
    )
    every_letter = np.concatenate(letters)
    numbers, picked = np.empty(terms.shape, np.int64), np.empty_like(every_letter)
    size = _pick(
        np.concatenate(story_terms),
        offsets([len(own) for own in story_terms]),
        every_letter,
        np.append(0, np.flatnonzero(every_letter == _SPACE) + 1),
        np.ascontiguousarray(terms),
        np.append(firsts, len(row_stories)),
        np.full(sum(map(len, story_terms)), _NOT_FOUND),
        numbers,
        picked,
    )
    found = numbers != _NOT_FOUND
    words = np.array(fold(picked[:size].tobytes().decode()).split(), object)[numbers[found]].tolist()
    return [words[start:end] for start, end in pairwise(offsets(found.sum(axis=1)).tolist())]


@compiled
def _pick(
    story_terms: Terms,
    term_starts: NDArray[np.int64],
    letters: NDArray[np.uint8],
    word_starts: NDArray[np.int64],
    wanted: Terms,
    wanted_starts: NDArray[np.int64],
    number_of: NDArray[np.int64],
    numbers: NDArray[np.int64],
    picked: NDArray[np.uint8],
) -> int:
    """Copy each wanted word to `picked`, once for each story, and put its index there in `numbers`. Return the size."""
    size = count = 0
    for story in range(len(term_starts) - 1):
        first, last = term_starts[story], term_starts[story + 1] - 1
        for row in range(wanted_starts[story], wanted_starts[story + 1]):
            for column in range(wanted.shape[1]):
                term = wanted[row, column] | CAPITAL
                at = last if wanted[row, column] else first - 1  # 0 pads a row
                while at >= first and story_terms[at] | CAPITAL != term:
                    at -= 1
                if at >= first and number_of[at] == _NOT_FOUND:
                    number_of[at], count = count, count + 1
                    for letter in range(word_starts[at], word_starts[at + 1]):
                        picked[size], size = letters[letter], size + 1
                numbers[row, column] = number_of[at] if at >= first else _NOT_FOUND
    return size
