"""Which of an item's fields holds each part of a story."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from tdtstream.core.errors import BadInput
from tdtstream.reading.problems import quoted

Fields = Mapping[str, str]
"""Our name for a field, and the user's. Dots lead into nested objects and lists."""

_USUAL = {
    "id": "id story_id uri guid uuid article_id doc_id document_id",
    "title": "headline headlines title",
    "text": "text body bodies maintext full_text content_text content_html article_body content article story"
    " raw_text description descriptions summary abstract lead_paragraph snippet excerpt",
    "published": "published published_at date_published date_publish publish_date published_date pub_date"
    " publication_date version_created first_created date_time date timestamp created_at seendate time",
    "updated": "updated updated_at date_updated date_modified date_modify modified_gmt modified"
    " modified_at last_modified last_updated",
    "version": "version revision",
    "source": "source source_name publisher source_domain sitename hostname domain info_sources info_source"
    " copyright_holder",
    "url": "url link web_url canonical_link permalink",
    "lang": "lang language meta_lang",
    "status": "pub_status status",
    "embargoed": "embargoed embargoed_until embargo",
}
_RENDITION = re.compile(r"(headline|body|description)_(?!.*(?:count|length|type|id)$)", re.IGNORECASE)
_WITHIN = ("value", "main", "rendered", "text", "name", "title", "$date", "$oid")
_MAIN_ROLES = ("main", "text", None)


def folded(name: object) -> str:
    """A field's name without case, spaces or punctuation: "Story ID" and "storyId" are one name."""
    return "".join(filter(str.isalnum, str(name).lower()))


_RANKS = {
    folded(name): (ours, float(rank))
    for ours, names in _USUAL.items()
    for rank, name in enumerate(names.split())
}


def parse_fields(settings: Iterable[str] | None) -> dict[str, str]:
    """A mapping from settings such as "title=headline.main". Raises BadInput."""
    fields = {}
    for setting in settings or ():
        ours, _, theirs = (part.strip() for part in setting.partition("="))
        if not theirs:
            raise BadInput(f"--field {quoted(setting)} is not OURS=YOURS, as in title=headline.main")
        fields[_known(ours.lower())] = theirs
    return fields


def role_of(name: object) -> tuple[str, float] | None:
    """The part of a story that a field of this name usually holds, and its rank among such names."""
    if usual := _RANKS.get(folded(name)):
        return usual
    if rendition := _RENDITION.match(str(name)):
        ours, rank = _RANKS[rendition[1].lower()]
        return ours, rank + (0.25 if str(name).lower().endswith(("_main", "_text")) else 0.5)
    return None


def parts_of(item: Mapping[str, Any], fields: Fields | None) -> dict[str, Any]:
    """The item's values under our names. Of several candidates, the best that is not blank is taken."""
    parts = {}
    for theirs, ours in _plan(tuple(item)):
        if ours not in parts:
            value = item[theirs]
            if type(value) is not str and value is not None:
                value = "yes" if value is True and ours == "embargoed" else _single(value)
            if value is not None and (type(value) is not str or (value and not value.isspace())):
                parts[ours] = value
    for ours, path in fields.items() if fields else ():
        _known(ours)
        if (value := _single(follow(item, path))) not in (None, ""):
            parts[ours] = value
    return parts


def texts_of(item: Mapping[str, Any]) -> list[str]:
    """Everything that could be the item's text, such as its content and its description."""
    texts = (_single(item[theirs]) for theirs, ours in _plan(tuple(item)) if ours == "text")
    return [text for text in texts if isinstance(text, str)]


def _known(ours: str) -> str:
    if ours not in _USUAL:
        raise BadInput(f"a story has no field {quoted(ours)}: its fields are {', '.join(_USUAL)}")
    return ours


def _plan(names: tuple[str, ...]) -> list[tuple[str, str]]:
    try:
        small = len("".join(names)) <= 4096
    except TypeError:
        small = False
    return _ranked(names) if small else _ranked.__wrapped__(names)


@lru_cache(maxsize=128)
def _ranked(names: tuple[str, ...]) -> list[tuple[str, str]]:
    roles = [(role, name) for name in names if (role := role_of(name))]
    roles += [(("updated", -1), name) for name in names if folded(name) == "versioncreated"]
    return [(name, ours) for (ours, _), name in sorted(roles)]


def follow(value: Any, path: str) -> Any:
    if isinstance(value, Mapping) and (whole := _member(value, path)) is not None:
        return whole
    for step in path.split("."):
        if isinstance(value, list | tuple) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, Mapping):
            value = _member(value, step)
        else:
            return None
    return value


def _member(item: Mapping[str, Any], name: str) -> Any:
    if name in item:
        return item[name]
    wanted = folded(name)
    return next((value for key, value in item.items() if folded(key) == wanted), None)


def _single(value: Any) -> Any:
    """One value from a wrapper such as {"name": ...}, from ninjs renditions, or from a list of paragraphs."""
    if isinstance(value, list | tuple):
        if all(isinstance(part, str) for part in value):
            return "\n".join(value)
        if any(isinstance(part, str) for part in value) or all(map(_is_styled, value)):
            return "".join(str(_single(part) or "") for part in value if not isinstance(part, list | tuple))
        renditions = [part for part in value if isinstance(part, Mapping) and _unwrapped(part)]
        value = min(renditions, key=_preference, default=None)
    if isinstance(value, Mapping):
        return _unwrapped(value)
    return None if isinstance(value, bool) or (isinstance(value, float) and value != value) else value


def _is_styled(part: object) -> bool:
    """A run of a text that is given in pieces, as Telegram and Notion give it."""
    return isinstance(part, Mapping) and "type" in part and "text" in part


def _unwrapped(wrapper: Mapping[str, Any]) -> str | None:
    return next((value for key in _WITHIN if isinstance(value := wrapper.get(key), str) and value), None)


def _preference(rendition: Mapping[str, Any]) -> tuple[bool, bool, bool]:
    kind = str(_member(rendition, "contenttype") or "text/plain")
    return rendition.get("role") not in _MAIN_ROLES, kind != "text/plain", "html" not in kind
