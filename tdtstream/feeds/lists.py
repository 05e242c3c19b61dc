"""Read and write lists of feeds: OPML, and plain text with one address on each line."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import cast
from xml.sax.saxutils import escape

from lxml import etree
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.feed import FeedSettings
from tdtstream.core.language import declared
from tdtstream.feeds.addresses import checked_url, typed_url
from tdtstream.reading.markup import BAD_BYTES, refuse_entities
from tdtstream.reading.plain_text import to_plain_text, unescape
from tdtstream.reading.problems import OnProblem, Unreadable, not_utf8, quoted, refuse, with_location
from tdtstream.reading.streams import decode_markup, is_markup, lines_in, opened

log = logging.getLogger(__name__)

_NAMESPACE = "{urn:tdtstream:opml:1}"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_AMPERSAND = re.compile(r"&(?:#?\w+;)?")
_FEED_OR_SITE = re.compile(r"rss|atom|feed|\.(?:xml|rdf|json)\b|^\w+://[^/]+/?$", re.IGNORECASE)
_COMMENT = re.compile(r"<!--(?s:.*?)(?:-->|\Z)|^[ \t]*(?:--|REM\b).*", re.MULTILINE)
_CELL_BREAK = re.compile(
    r"(?<=\S)[,;](?=https?://)|(?:(?<=rss)|(?<=feed)|(?<=atom)|(?<=\.xml)|(?<=/))[,;](?=[A-Z\"][^=]*$)"
)
"""A comma or a semicolon between two cells. Addresses have those too, so only the sure cases count."""
_TRUE, _FALSE = ("true", "yes", "1"), ("false", "no", "0")

_Entry = tuple[int, str, FeedSettings]


def named_feeds(given: Iterable[str]) -> dict[str, FeedSettings]:
    """The feeds that `--feed` names, by address. Each entry is an address or a file of feeds. Raises BadInput."""
    feeds = {}
    for entry in given:
        if "://" in entry:
            feeds[checked_url(entry)] = FeedSettings()
        elif Path(entry).exists():
            with opened(entry) as lines:
                listed = feeds_in(lines.whole(), entry)
            if not listed:
                log.warning("%s lists no feed", entry)
            feeds |= listed
        else:
            raise BadInput(f"{quoted(entry)} is neither a file of feeds nor an http:// or https:// address")
    return feeds


def feeds_in(data: bytes, name: str, on_problem: OnProblem = refuse) -> dict[str, FeedSettings]:
    """The feeds in a list, by address. Every OPML folder that holds a feed becomes its tag. Raises BadInput."""
    feeds: dict[str, FeedSettings] = {}
    try:
        data = lines_in(data).whole()
        entries = list(_outlines(data, name) if is_markup(data) else _lines(data))
    except Unreadable as error:
        raise BadInput(with_location(name, "", error)) from None
    for line, address, settings in entries:
        try:
            url = typed_url(address)
        except BadInput as error:
            on_problem(with_location(name, f"line {line}", error))
            continue
        first = feeds.get(url, settings)
        feeds[url] = replace(first, tags=tuple(dict.fromkeys(first.tags + settings.tags))[:50])
    return feeds


def opml(feeds: Mapping[str, FeedSettings]) -> bytes:
    """Write OPML. A feed's first tag is its folder. Settings that OPML lacks go in the `tdt` namespace."""
    root = etree.Element("opml", version="2.0", nsmap={"tdt": _NAMESPACE.strip("{}")})
    etree.SubElement(etree.SubElement(root, "head"), "title").text = "tdtstream feeds"
    folders = {"": etree.SubElement(root, "body")}
    for url, settings in feeds.items():
        folder = next(iter(settings.tags), "")
        if folder not in folders:
            folders[folder] = etree.SubElement(folders[""], "outline", text=_NOT_XML.sub("", folder))
        attributes = {"type": "rss", "text": settings.title or url, "xmlUrl": url}
        attributes["category"] = ",".join(settings.tags[1:])
        attributes[f"{_NAMESPACE}paused"] = "true" if settings.paused else ""
        attributes[f"{_NAMESPACE}articles"] = "" if settings.articles == "auto" else settings.articles
        attributes[f"{_NAMESPACE}language"] = settings.language
        given = {key: _NOT_XML.sub("", value) for key, value in attributes.items() if value}
        etree.SubElement(folders[folder], "outline", given)
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)


def _lines(data: bytes) -> Iterator[_Entry]:
    if b"\0" in data:
        raise not_utf8()
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), data.decode(errors="replace"))
    for number, line in enumerate(text.splitlines(), 1):
        before, mark, query = line.partition("?")
        cells = _CELL_BREAK.sub(" ", before) + mark + query
        words = list(takewhile(lambda word: not word.startswith(("#", ";", "//")), cells.split()))
        for address in [word for word in words if "://" in word] or words[:1]:
            yield number, address.strip("\"',;<>"), FeedSettings()


def _outlines(data: bytes, name: str) -> Iterator[_Entry]:
    for outline in _parse_opml(data, name).iter("{*}outline"):
        path = [_attributes(each) for each in (*reversed(list(outline.iterancestors("{*}outline"))), outline)]
        given, line = path[-1], cast(int, outline.sourceline)
        address = given.get("xmlurl") or (not len(outline) and (given.get("htmlurl") or given.get("url")))
        if not address or any(each.get("iscomment", "").lower() in _TRUE for each in path):
            continue
        is_link = not given.get("xmlurl") and given.get("type", "").lower() in ("link", "include")
        if is_link and (".opml" in address or not _FEED_OR_SITE.search(address)):
            log.warning(
                "%s, line %d: %s is a link, not a feed, and is left out", name, line, quoted(_title(given))
            )
            continue
        tags = [*map(_title, path[:-1]), *(tag.strip("/ ") for tag in given.get("category", "").split(","))]
        articles = given.get("articles")
        settings = FeedSettings(
            title="" if _title(given) == address else _title(given)[:300],
            tags=tuple(tag[:100] for tag in tags if tag),
            paused=any(map(_is_switched_off, path)),
            articles="always" if articles == "always" else "never" if articles == "never" else "auto",
            language=declared(outline.get(f"{_NAMESPACE}language")) or "",
        )
        yield line, address, settings


def _parse_opml(data: bytes, name: str) -> etree._Element:
    """Feed readers write HTML entities and bare "&" in OPML. An XML parser would drop both, so they are fixed first."""
    refuse_entities(data)
    xml = decode_markup(data)
    if "\ufffd" in xml:
        log.warning("%s: %s", name, BAD_BYTES)
    xml = _AMPERSAND.sub(lambda found: escape(unescape(found[0]), {'"': "&quot;", "'": "&apos;"}), xml)
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(xml.encode(), parser)
    except etree.XMLSyntaxError:
        root = None
    if root is None or not str(root.tag).lower().endswith("opml"):
        raise Unreadable("it is not OPML, nor a list with one address on each line")
    if error := next(iter(parser.error_log.filter_from_fatals()), None):
        raise Unreadable(f"the OPML is broken at line {error.line}: {error.message.strip()[:200]}")
    return root


def _attributes(outline: etree._Element) -> dict[str, str]:
    """An outline's attributes, named in lower case and without their namespace."""
    return {re.split("[}:]", str(name))[-1].lower(): str(value).strip() for name, value in outline.items()}


def _is_switched_off(attributes: Mapping[str, str]) -> bool:
    """OPML has no attribute for a paused feed, so each feed reader has made up its own."""
    off = (
        attributes.get(name, "").lower() in _TRUE
        for name in ("paused", "disabled", "isdisabled", "isswitchedoff", "muted")
    )
    return any(off) or any(attributes.get(name, "").lower() in _FALSE for name in ("enabled", "active"))


def _title(attributes: Mapping[str, str]) -> str:
    return to_plain_text(attributes.get("text") or attributes.get("title") or "")
