"""The outlet that published a story, under one name for all of its section feeds."""

import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

_SEPARATOR = re.compile(r"\s[-–—·•»>/:]+\s|:\s|[|｜]|\s\([^()]*\)$")
_SECTION = (
    r"(?:top|latest|breaking|all|local|regional|national|international|world|home|front|business|economy|markets"
    r"|money|politics|sports?|culture|arts|entertainment|lifestyle|science|tech(?:nology)?|health|opinion|uk|us"
    r"|environment|climate|education|travel|weather|finance|energy|media|crime|inland|gesellschaft|panorama|wissen"
    r"|stories|headlines|page|archives|category|rss|feed|politik|wirtschaft|kultur|lokales|schlagzeilen|ausland"
    r"|politique|[ée]conomie|actualit[ée]s|portada|deportes|pol[ií]tica|econom[ií]a|internacional|cronaca)"
)
_ONLY_SECTION = re.compile(rf"(?:(?:{_SECTION}|news|and)\b[\s&,]*)+", re.IGNORECASE)
_SECTION_SUFFIX = re.compile(rf"(?<=\w{{4}})(?: {_SECTION}(?: news)?)+$", re.IGNORECASE)
_LONGEST_NAME = 200


def outlet_of(source: str | None, url: str | None) -> str:
    """The story's source without the name of a section, or else its web site. Empty if it has neither.

    "Courier - Local", "Sport | Courier" and "Courier Business" are all "Courier".
    """
    host = ""
    with suppress(ValueError):
        host = (urlsplit(url or "").hostname or "").removeprefix("www.")
    return _without_section(source[:_LONGEST_NAME], host[:_LONGEST_NAME]) if source else host


@lru_cache(maxsize=4_096)
def _without_section(source: str, host: str) -> str:
    parts = [part.strip() for part in _SEPARATOR.split(source) if part.strip()]
    labels = {_letters(label) for label in host.split(".")[:-1]}
    for part in parts:  # best of all is a name that the web site has too
        words = part.split()
        for name in (" ".join(words[:count]) for count in range(len(words), 0, -1)):
            is_whole = name == part or _ONLY_SECTION.fullmatch(part[len(name) :].strip())
            if is_whole and _letters(name) in labels and not _ONLY_SECTION.fullmatch(name):
                return name
    names = [part for part in parts if not _ONLY_SECTION.fullmatch(part)]
    if not names:
        return host or source
    name = names[-1 if "|" in source else 0]  # by custom, a site's name follows a bar
    return _SECTION_SUFFIX.sub("", name) if host else name


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())).removeprefix("the")
