"""Detect the language of a story that declares none. Throughout, `default` is the profile's `analyser.language`."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import stop_words
from msgspec.structs import replace

from tdtstream.core.language import declared, name_of, primary
from tdtstream.core.story import Story
from tdtstream.text.stop_lists import stop_list
from tdtstream.text.words import split

log = logging.getLogger(__name__)

SHORTEST = 160
"""Detection is skipped for a text with fewer characters, so that all the headlines of one wire are analysed alike."""
WIRE_SAMPLE = 500
"""The number of recent stories that are sampled to find a wire's languages."""

_SURE = 0.9
_OPENING = 300
_TOGETHER = 20
_PLAINLY_ENGLISH = re.compile(" (?:the|said|with|from) ")
_FEWEST_STOP_WORDS = 3
_LISTED = list(stop_words.LANGUAGE_MAPPING)


def detect(text: str) -> str | None:
    """The language of a text, or None if the text is too short or the detector is unsure."""
    if len(text) < SHORTEST:
        return None
    code, confidence = _identifier().classify(text)
    return declared(code) if confidence >= _SURE else None


def with_language(story: Story, default: str) -> Story:
    """Return the story, with `lang` set if it declares none and is clearly not in the default language.

    The result depends only on the story, so every worker analyses it alike.
    """
    if story.lang and declared(story.lang):
        return story
    if default == "en" and _PLAINLY_ENGLISH.search(story.text, 0, _OPENING):
        return story
    code = _other_language(_opening(story), primary(default))
    if code is None:
        return story
    _warn_once(code, default)
    return replace(story, lang=code)


def example_with_language(story: Story, default: str, wire: Mapping[str, int]) -> Story:
    """Return a pasted example with `lang` set, so that it is analysed like the stories that it should match.

    The order of preference is: the declared language, the detected language, and the language of the `wire` whose
    stop words the example uses most.
    """
    if declared(story.lang):
        return story
    opening = _opening(story)
    code = _other_language(opening, primary(default))
    if code is None and wire:
        words = split(opening)
        likely = {primary(default): 0, **wire}
        code = max(likely, key=lambda code: (sum(word in stop_list(code) for word in words), likely[code]))
    return story if code in (None, primary(default)) else replace(story, lang=code)


def common_language(stories: Sequence[Story]) -> str | None:
    """Detect the language of a feed's items taken together, since each alone may be too short."""
    text = " ".join(map(_opening, stories[-_TOGETHER:]))
    is_english = len(_PLAINLY_ENGLISH.findall(text)) > len(text) / _OPENING and len(text) >= SHORTEST
    return "en" if is_english else detect(text)


def wire_languages(stories: Iterable[Story], default: str) -> Counter[str]:
    """Count the stories by their `lang`, or else the default language."""
    return Counter(declared(story.lang) or primary(default) for story in stories)


def language_warning(examples: Sequence[Story], default: str, wire: Mapping[str, int]) -> str | None:
    """A warning if none of an event's examples is in a language of the `wire`, or else None."""
    theirs = wire_languages(examples, default)
    if not theirs or not wire or theirs.keys() & wire.keys():
        return None
    code = theirs.most_common(1)[0][0]
    commonest = sorted(wire, key=lambda code: -wire[code])[:3]
    return (
        f"its examples are in {name_of(code)}, but the recent stories are read as "
        f"{', '.join(map(name_of, commonest))}, so it will find little. Give it an example from the wire; or, if "
        f'the stories are in {name_of(code)}, set language = "{code}" under [analyser] in the profile'
    )


def _opening(story: Story) -> str:
    return f"{story.title[:_OPENING]} {story.text[:_OPENING]}"


def _other_language(text: str, default: str) -> str | None:
    """The text's language if it is not the default. A check of stop words usually avoids loading the detector."""
    if len(text) < SHORTEST:
        return None
    words = set(text.lower().split())
    foreign = words & _foreign_stop_words(default)
    enough = max(_FEWEST_STOP_WORDS, len(words & stop_list(default)) / 2, len(words) / 12)
    if len(foreign) < enough or all(len(foreign & stop_list(code)) < enough for code in _LISTED):
        return None
    code = detect(text)
    return None if code == default else code


@cache
def _foreign_stop_words(default: str) -> frozenset[str]:
    every = frozenset[str]().union(*map(stop_list, _LISTED))
    return frozenset(word for word in every - stop_list(default) if len(word) > 1 and not word.isdigit())


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def _warn_once(code: str, default: str) -> None:
    log.warning(
        "a story that states no language was detected as %s. Stories too short for detection are read as %s: "
        'if most of the wire is in %s, set language = "%s" under [analyser] in the profile',
        *(name_of(code), name_of(primary(default)), name_of(code), code),
    )
