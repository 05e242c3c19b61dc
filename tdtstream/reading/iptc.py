"""Read the IPTC's XML formats: NewsML-G2, NewsML 1 and NITF, with or without their namespaces."""

from collections.abc import Iterator
from typing import Any

from lxml.etree import _Element as Element

from tdtstream.reading.plain_text import BLOCKS, HIDDEN, paragraphs
from tdtstream.reading.problems import Unreadable, quoted

_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_BLOCKS = frozenset([*BLOCKS.split("|"), "block", "bq", "hl1", "hl2", "h1", "h2", "h3", "h4", "h5", "h6"])
_HIDDEN = frozenset([*HIDDEN.split("|"), "media-object", "media-metadata", "media-producer"])
_BREAK = "\u2029"


def items_in(root: Element) -> list[tuple[object, dict[str, Any]]]:
    """The line number and the fields of each news item. Raises Unreadable if there is no item."""
    items = [(item.sourceline, _newsml_g2(item)) for item in root.iter("{*}newsItem")]
    items = items or [(item.sourceline, _newsml_1(item)) for item in root.iter("{*}NewsItem")]
    items = items or [(item.sourceline, _nitf(item)) for item in root.iter("{*}nitf")]
    if items:
        return [(line, {key: value for key, value in item.items() if value}) for line, item in items]
    if next(root.iter("{*}packageItem"), None) is not None:
        raise Unreadable("a NewsML-G2 package refers to stories but holds none", "no_text")
    raise Unreadable(f"XML that begins with {quoted(_name(root))} is not NewsML-G2, NITF, RSS or Atom")


def _newsml_g2(item: Element) -> dict[str, Any]:
    nitf = _find(item, "contentSet/inlineXML/nitf")
    inner = _nitf(nitf) if nitf is not None else {}
    body = inner.get("text") if inner else _text(item, "contentSet/inlineXML")
    return {
        "id": item.get("guid"),
        "title": _text(item, "contentMeta/headline") or inner.get("title") or _text(item, "itemMeta/title"),
        "text": body or _inline_data(item) or _text(item, "contentMeta/description"),
        "published": _text(item, "itemMeta/versionCreated") or inner.get("published"),
        "updated": _text(item, "itemMeta/versionCreated"),
        "version": item.get("version"),
        "source": _text(item, "itemMeta/provider/name")
        or _code(item, "itemMeta/provider")
        or _text(item, "rightsInfo/copyrightHolder/name"),
        "lang": _attribute(item, "contentMeta/language", "tag") or item.get(_LANG),
        "status": _code(item, "itemMeta/pubStatus"),
        "embargoed": _text(item, "itemMeta/embargoed") or _find(item, "itemMeta/embargoed") is not None,
        "class": _code(item, "itemMeta/itemClass"),
    }


def _newsml_1(item: Element) -> dict[str, Any]:
    def anywhere(name: str) -> Element:
        return next(item.iter("{*}" + name), item.makeelement(name))

    identifier, content = _visible_text(anywhere("PublicIdentifier")), anywhere("DataContent")
    guid, _, revision = identifier.rpartition(":")
    inner, status = _nitf(anywhere("nitf")), anywhere("Status").get("FormalName", "")
    return {
        "id": guid or identifier,
        "version": _visible_text(anywhere("RevisionId")) or revision.rstrip("NUA"),
        "title": _visible_text(anywhere("HeadLine")) or inner["title"],
        "text": inner["text"] or _visible_text(content),
        "published": _visible_text(anywhere("ThisRevisionCreated"))
        or _visible_text(anywhere("FirstCreated")),
        "source": _visible_text(anywhere("ProviderId")),
        "lang": anywhere("Language").get("FormalName"),
        "status": status,
        "embargoed": _text(item, "NewsManagement/StatusWillChange/DateAndTime")
        if status == "Embargoed"
        else None,
    }


def _nitf(nitf: Element) -> dict[str, Any]:
    status = _attribute(nitf, "head/docdata", "management-status")
    released = _attribute(nitf, "head/docdata/date.release", "norm")
    contents = nitf.iterfind("{*}body/{*}body.content")
    return {
        "id": _attribute(nitf, "head/docdata/doc-id", "id-string"),
        "title": _text(nitf, "body/body.head/hedline/hl1") or _text(nitf, "head/title"),
        "text": "\n".join(map(_visible_text, contents)).strip() or _text(nitf, "body/body.head/abstract"),
        "published": _attribute(nitf, "head/docdata/date.issue", "norm")
        or _attribute(nitf, "head/pubdata", "date.publication"),
        "source": _text(nitf, "body/body.head/distributor")
        or _attribute(nitf, "head/docdata/doc.copyright", "holder"),
        "url": _attribute(nitf, "head/pubdata", "ex-ref"),
        "lang": nitf.get(_LANG) or _attribute(nitf, "body", _LANG),
        "status": status,
        "embargoed": released if status.lower() == "embargoed" else None,
    }


def _inline_data(item: Element) -> str:
    data = _find(item, "contentSet/inlineData")
    return "" if data is None or data.get("encoding") else (data.text or "").strip()


def _find(element: Element, path: str) -> Element | None:
    return element.find("/".join("{*}" + step for step in path.split("/")))


def _attribute(element: Element, path: str, name: str) -> str:
    found = _find(element, path)
    return "" if found is None else found.get(name, "")


def _code(element: Element, path: str) -> str:
    """A concept's code without its scheme: "usable" from "stat:usable"."""
    if code := _attribute(element, path, "qcode"):
        return code.rpartition(":")[2]
    uri = _attribute(element, path, "uri")
    return uri.rpartition("/")[2] if "/newscodes/" in uri else _attribute(element, path, "literal")


def _text(element: Element, path: str) -> str:
    found = _find(element, path)
    return "" if found is None else _visible_text(found)


def _visible_text(element: Element) -> str:
    return paragraphs("".join(_pieces(element)).split(_BREAK))


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        name = _name(child)
        if name not in _HIDDEN:
            edge = _BREAK if name in _BLOCKS else ""
            yield from (edge, *_pieces(child), edge)
        yield child.tail or ""


def _name(element: Element) -> str:
    """The tag without its namespace. It is empty for an unresolved entity, such as "&nbsp;"."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
