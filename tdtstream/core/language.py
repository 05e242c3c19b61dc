"""Language tags."""

_ALIASES = {"no": "nb", "nn": "nb"}


def primary(tag: str) -> str:
    """The language of a tag such as `pt-BR` or `en_US`; empty where the tag names none."""
    code = tag.strip().lower().replace("_", "-").partition("-")[0]
    return _ALIASES.get(code, code) if code.isascii() and code.isalpha() and code != "und" else ""
