"""Map the keys of an input item to the fields of a story."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tdtstream.core.errors import BadInput
from tdtstream.reading.problems import quoted

Fields = Mapping[str, str]
"""For each story field, the path to it in the user's items. Dots lead into nested objects and lists."""

_KNOWN_KEYS = {
    "id": "id story_id uri guid uuid article_id doc_id document_id stories_id",
    "title": "headline headlines title web_title",
    "text": "full_text full_content full_body full_article text body body_text bodies maintext"
    " content_text content_html article_body content"
    " article story raw_text full_description description descriptions summary abstract lead_paragraph snippet excerpt"
    " opening_text content_snippet",
    "published": "published published_at date_published date_publish publish_date published_date pub_date"
    " publication_date web_publication_date version_created first_created date_time date timestamp"
    " created_at seendate time",
    "updated": "updated updated_at date_updated date_modified date_modify modified_gmt modified"
    " modified_at last_modified last_updated",
    "version": "version revision",
    "source": "source source_name publisher media_name outlet outlet_name media_outlet publication"
    " publication_name source_title source_domain sitename hostname domain domain_name info_sources"
    " info_source copyright_holder feed_title origin",
    "url": "url link web_url canonical_link permalink canonical_url canonical alternate",
    "lang": "lang language meta_lang",
    "status": "pub_status status",
    "embargoed": "embargoed embargoed_until embargo embargo_until embargo_date_time embargo_date embargo_end"
    " embargo_ends embargo_lifts embargo_expires embargo_at embargo_time",
}
"""The keys that fill each field, best first."""
_PREFIX = re.compile("^(?:story|article|item|entry|post|news|document)")
_RENDITION = re.compile(r"(headline|body|description)_(?!.*(?:count|length|type|id)$)", re.IGNORECASE)
_WRAPPER_KEYS = (
    "value",
    "main",
    "rendered",
    "text",
    "name",
    "title",
    "content",
    "plain",
    "html",
    "href",
    "$date",
    "$oid",
)
_RENDITION_KEYS = ("role", "contenttype", "lang", "language", "locale", "format")
_BLOCK_TYPES = ("paragraph", "p", "heading", "header")
_MAIN_ROLES = ("main", "text", None)


def normalise_name(name: object) -> str:
    """Drop case, spaces and punctuation, so that "Story ID" and "storyId" are the same name."""
    return "".join(filter(str.isalnum, str(name).lower()))


_RANKS = {
    normalise_name(name): (field, float(rank))
    for field, names in _KNOWN_KEYS.items()
    for rank, name in enumerate(names.split())
}


def parse_fields(settings: Iterable[str] | None) -> dict[str, str]:
    """Parse `--field` settings such as "title=headline.main". Raises BadInput."""
    fields = {}
    for setting in settings or ():
        field, _, key = (part.strip() for part in setting.partition("="))
        if not key:
            raise BadInput(f"--field {quoted(setting)} is not OURS=YOURS, as in title=headline.main")
        fields[_checked_field(field.lower())] = key
    return fields


def story_field_for(name: object) -> tuple[str, float] | None:
    """The story field that a key of this name fills, and the key's rank. The lowest rank wins."""
    if usual := _RANKS.get(normalise_name(name)):
        return usual
    if rendition := _RENDITION.match(str(name)):
        field, rank = _RANKS[rendition[1].lower()]
        return field, rank + (0.25 if str(name).lower().endswith(("_main", "_text")) else 0.5)
    if usual := _RANKS.get(_PREFIX.sub("", normalise_name(name))):
        return usual[0], usual[1] + 0.75
    return None


def story_fields(item: Mapping[str, Any], fields: Fields | None) -> dict[str, Any]:
    """The item's values by story field. Each comes from the best-ranked key that is not blank."""
    parts = {}
    for key, field in _ranked_keys(tuple(item)):
        if field not in parts:
            value = item[key]
            if type(value) is not str and value is not None:
                value = "yes" if value is True and field == "embargoed" else _flatten(value, field)
            if value is not None and (type(value) is not str or (value and not value.isspace())):
                parts[field] = value
    for field, path in fields.items() if fields else ():
        _checked_field(field)
        if (value := _flatten(value_at_path(item, path), field)) not in (None, ""):
            parts[field] = value
    return parts


def text_candidates(item: Mapping[str, Any]) -> list[object]:
    """The values of all the keys that could be the item's text, such as its content and its description."""
    return [_flatten(item[key], field) for key, field in _ranked_keys(tuple(item)) if field == "text"]


def has_body(item: Mapping[str, Any]) -> bool:
    """Whether the item has an article's text. A description does not count, because a feed has one too."""
    keys = (key for key, field in _ranked_keys(tuple(item)) if field == "text" and isinstance(item[key], str))
    return any(item[key] and not _is_summary(key) for key in keys)


@lru_cache(maxsize=128)
def _is_summary(key: str) -> bool:
    return (story_field_for(key) or ()) >= _RANKS["description"]


def _checked_field(field: str) -> str:
    if field not in _KNOWN_KEYS:
        raise BadInput(f"a story has no field {quoted(field)}: its fields are {', '.join(_KNOWN_KEYS)}")
    return field


def _ranked_keys(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each known key with its story field, best first. The result is cached unless the keys are huge."""
    try:
        small = len("".join(names)) <= 4096
    except TypeError:
        small = False
    return _ranked(names) if small else _ranked.__wrapped__(names)


@lru_cache(maxsize=128)
def _ranked(names: tuple[str, ...]) -> list[tuple[str, str]]:
    roles = [(role, name) for name in names if (role := story_field_for(name))]
    roles += [(("updated", -1), name) for name in names if normalise_name(name) == "versioncreated"]
    return [(name, field) for (field, _), name in sorted(roles)]


def value_at_path(value: Any, path: str) -> Any:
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
    wanted = normalise_name(name)
    return next((value for key, value in item.items() if normalise_name(key) == wanted), None)


def _flatten(value: Any, field: str = "") -> Any:
    """Reduce to one value a wrapper such as {"name": ...}, a list of ninjs renditions or a list of paragraphs."""
    if isinstance(value, list | tuple):
        if all(isinstance(part, str) for part in value):
            return "\n".join(value)
        if field == "text" and _are_blocks(value):
            return "\n".join(filter(None, map(unwrap, value)))
        if any(isinstance(part, str) for part in value) or all(map(_is_styled, value)):
            return "".join(str(_flatten(part) or "") for part in value if not isinstance(part, list | tuple))
        renditions = [part for part in value if isinstance(part, Mapping) and unwrap(part)]
        value = min(renditions, key=_preference, default=None)
    if isinstance(value, Mapping):
        return unwrap(value)
    return None if isinstance(value, bool) or (isinstance(value, float) and value != value) else value


def _are_blocks(parts: Sequence[object]) -> bool:
    """Whether these are a text's paragraphs, and neither its styled spans nor its renditions in several formats."""
    blocks = [part for part in parts if isinstance(part, Mapping)]
    kinds = {str(block.get("type", "")).lower() for block in blocks}
    has_renditions = any(_member(block, key) for block in blocks for key in _RENDITION_KEYS)
    if (
        len(blocks) < len(parts)
        or has_renditions
        or kinds == {"html", "text"}
        or any("/" in kind for kind in kinds)
    ):
        return False
    return not all(map(_is_styled, blocks)) or not kinds.isdisjoint(_BLOCK_TYPES)


def _is_styled(part: object) -> bool:
    """Whether this is a styled span of a text, as Telegram and Notion export it."""
    return isinstance(part, Mapping) and "type" in part and "text" in part


def unwrap(wrapper: Mapping[str, Any]) -> str | None:
    return next(
        (value for key in _WRAPPER_KEYS if isinstance(value := wrapper.get(key), str) and value), None
    )


def _preference(rendition: Mapping[str, Any]) -> tuple[bool, bool, bool]:
    kind = str(_member(rendition, "contenttype") or "text/plain")
    return rendition.get("role") not in _MAIN_ROLES, kind != "text/plain", "html" not in kind
