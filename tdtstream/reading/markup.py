"""Send XML and HTML to the right reader. XML is parsed without DTDs, external entities or the network."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from tdtstream.reading import iptc
from tdtstream.reading.limits import MAX_DEPTH
from tdtstream.reading.pages import article_in
from tdtstream.reading.problems import RawRecord, ReadWarning, ResponseInfo, Unreadable, too_deep
from tdtstream.reading.streams import decode_markup, is_markup
from tdtstream.reading.syndication import records_in_feed

BAD_BYTES = ReadWarning("some bytes are not in the declared encoding, or UTF-8, and are read as \ufffd")

_FEEDS = ("rss", "feed", "rdf")
_PAGES = ("html", "head", "body", "meta", "title", "main", "article", "section", "div", "h1", "p")
_ROOT = re.compile(rb"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([A-Za-z][\w.-]*)", re.DOTALL)
_RISKY_ENTITY = re.compile(rb"""<!ENTITY(?!\s+\w+\s+["'](?:[^"'&%<]|&#\w+;){0,32}["']\s*>)""")
_TOO_DEEP = etree.XPath("boolean(" + "/*" * (MAX_DEPTH + 1) + ")")


def records_in_markup(data: bytes, info: ResponseInfo) -> Iterator[RawRecord]:
    """The items of a feed, a web page, or a NewsML-G2 or NITF document. Raises Unreadable."""
    kind = _root_tag(data)
    if kind in _PAGES:
        yield RawRecord("", article_in(data, info))
    elif kind in _FEEDS:
        refuse_entities(data)
        text = decode_markup(data, info.charset)
        if "\ufffd" in text:
            yield RawRecord("", BAD_BYTES)
        yield from records_in_feed(text, info)
    elif kind == "opml":
        raise Unreadable("OPML lists feeds, not stories: give it to `tdtstream feeds import`, or to --feed")
    else:
        yield from (RawRecord(f"line {line}", item) for line, item in iptc.items_in(_parse(data)))


def single_item(data: bytes) -> dict[str, Any]:
    """The one story of a NewsML-G2 or NITF record. Pictures that accompany a text are ignored."""
    if _root_tag(data) in _PAGES + _FEEDS:
        raise Unreadable("a record holds one story, not a feed or a web page: send it with tdtstream publish")
    items = [item for _, item in iptc.items_in(_parse(data))]
    items = [item for item in items if item.get("class") == "text"] or items
    if len(items) > 1:
        raise Unreadable(f"a record holds one story, not {len(items)}: send it with tdtstream publish")
    return items[0]


def is_web_page(data: bytes) -> bool:
    return is_markup(data) and _root_tag(data) in _PAGES


def _root_tag(data: bytes) -> str:
    names = (tag[1] for tag in _ROOT.finditer(data[: 1 << 16].replace(b"\0", b"")) if tag[1])
    return next(names, b"").decode().lower()


def refuse_entities(data: bytes) -> None:
    if _RISKY_ENTITY.search(data.replace(b"\0", b"")):
        raise Unreadable("the XML declares an entity that is external, nested or long, which is not allowed")


def _parse(data: bytes) -> etree._Element:
    refuse_entities(data)
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise too_deep() from None
        raise Unreadable(f"not well-formed XML: {' '.join(error.msg.split())[:200]}") from None
    if _TOO_DEEP(root):
        raise too_deep()
    return root
