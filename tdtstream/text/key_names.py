"""Find the names that the stories of a storyline have in common, to label the storyline."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tdtstream.core.story import Story
from tdtstream.text.analyser import Analyser
from tdtstream.text.words import fold, is_unspaced

_OPENING = 300
_LONGEST, _LONGEST_UNSPACED = 3, 4
_WEIGHED = 80
_LEAST_SHARE = 0.25
"""A name must appear in at least this share of the stories."""
_LEAST_CAPITALS = 0.9
"""A word that is capitalised less often than this is not a name; its capitals come from headlines."""

_WORD = r"\w+(?:[-.&]\w+)*"
_RUN = re.compile(rf"{_WORD}(?: {_WORD})*")
_HAN = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")


def key_names(
    analyser: Analyser, stories: Sequence[Story], weights: Mapping[int, float], most: int
) -> list[str]:
    """Return up to `most` names from the stories' openings, ranked by frequency and term weight. No two share a term.

    In a script that has no capitals, any phrase may be a name.
    """
    texts = [f"{story.title}\n{story.text[:_OPENING]}" for story in stories]
    spellings = Counter(word for text in texts for word in re.findall(_WORD, text))
    counts = Counter(name for text in texts for name in dict.fromkeys(_candidates(text, spellings)))
    least = min(max(_LEAST_SHARE * len(stories), 2), len(stories))
    terms = {
        name: set(analyser.terms(name, stories[0]))
        for name, count in counts.most_common(_WEIGHED)
        if count >= least and all(analyser.terms(end, stories[0]) for end in _ends(name))
    }
    merit = {name: counts[name] * sum(weights.get(term, 0) for term in terms[name]) for name in terms}
    names: list[str] = []
    for name in sorted(merit, key=merit.__getitem__, reverse=True):
        if merit[name] and not any(terms[name] & terms[other] or _overlap(name, other) for other in names):
            names.append(name)
    return names[:most]


def _candidates(text: str, spellings: Mapping[str, int]) -> Iterator[str]:
    def is_name(word: str) -> bool:
        if word == word.lower():
            return word.isalpha() and word == word.upper()
        return spellings[word] >= _LEAST_CAPITALS * (spellings[word] + spellings.get(fold(word), 0))

    for run in _HAN.findall(text):
        for length in range(2, _LONGEST_UNSPACED + 1):
            yield from (run[at : at + length] for at in range(len(run) - length + 1))
    for run in _RUN.findall(_HAN.sub("\n", text)):
        words = run.split()
        for start in range(len(words)):
            for end in range(start, min(start + _LONGEST, len(words))):
                if not (
                    words[end] in spellings
                    and (is_name(words[end]) or (end > start and words[end].isdigit()))
                ):
                    break
                yield " ".join(words[start : end + 1])


def _ends(name: str) -> set[str]:
    """A name's first and last words, which must not be stop words."""
    words = name.split()
    return {words[0], words[-1]}


def _overlap(name: str, other: str) -> bool:
    """Whether two runs of characters may be pieces of one longer run."""
    return is_unspaced(name) and (name[-1] == other[0] or name[0] == other[-1])
