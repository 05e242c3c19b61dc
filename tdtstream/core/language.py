"""Language tags."""

import re
from functools import lru_cache

_ALIASES = {"no": "nb", "nn": "nb"}
_NO_LANGUAGE = frozenset(["mis", "mul", "und", "unk", "zxx", "na", "nan", "xx"])
_FIRST_WORD = re.compile(r"\s*([^\s\d_\-.,;:/()@]{2,40})")


def primary(tag: str) -> str:
    """The language code in a tag such as `pt-BR` or `en_US`, or an empty string if the tag has none."""
    code = tag.strip().lower().replace("_", "-").partition("-")[0]
    return _ALIASES.get(code, code) if code.isascii() and code.isalpha() and code != "und" else ""


def declared(spelling: str | None) -> str | None:
    """The code of a language written as `es`, `es-MX`, `spa`, `Spanish` or `Español`, or None if it is unknown."""
    word = _FIRST_WORD.match(spelling or "")
    return _code(word[1].lower()) if word else None


def name_of(code: str) -> str:
    """The language's English name."""
    from language_data.names import code_to_names  # type: ignore[import-untyped]

    return str(code_to_names(code).get("en", code))


@lru_cache(maxsize=512)
def _code(word: str) -> str | None:
    if word == "en":
        return word
    import langcodes

    try:
        found = langcodes.get(word) if len(word) <= 3 and word.isascii() else langcodes.find(word)
    except (LookupError, ValueError):
        return None
    code = found.prefer_macrolanguage().language
    return primary(code) if code and found.is_valid() and code not in _NO_LANGUAGE else None
