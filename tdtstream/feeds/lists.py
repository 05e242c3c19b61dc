"""Lists of feeds: OPML, and plain text with one address a line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import cast

from lxml import etree
from msgspec.structs import replace

from tdtstream.core.errors import BadInput
from tdtstream.core.feed import FeedSettings
from tdtstream.core.language import declared
from tdtstream.feeds.addresses import checked_url, typed_url
from tdtstream.reading.markup import as_utf8, refuse_entities
from tdtstream.reading.plain_text import plain
from tdtstream.reading.problems import OnProblem, Unreadable, located, not_utf8, quoted, refuse
from tdtstream.reading.streams import is_markup, lines_in, opened

_OURS = "{urn:tdtstream:opml:1}"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;)")

_Entry = tuple[int, str, FeedSettings]


def named_feeds(given: Iterable[str]) -> dict[str, FeedSettings]:
    """By address. Each of `given` is an address, or a file that lists some. Raises BadInput."""
    feeds = {}
    for entry in given:
        if "://" in entry:
            feeds[checked_url(entry)] = FeedSettings()
        elif Path(entry).exists():
            with opened(entry) as lines:
                feeds |= feeds_in(lines.whole(), entry)
        else:
            raise BadInput(f"{quoted(entry)} is neither a file of feeds nor an http:// or https:// address")
    return feeds


def feeds_in(data: bytes, name: str, on_problem: OnProblem = refuse) -> dict[str, FeedSettings]:
    """By address. A feed that stands in several folders of an OPML file has them all as tags. Raises BadInput."""
    feeds: dict[str, FeedSettings] = {}
    try:
        data = lines_in(data).whole()
        entries = list(_outlines(data) if is_markup(data) else _lines(data))
    except Unreadable as error:
        raise BadInput(located(name, "", error)) from None
    for line, address, settings in entries:
        try:
            url = typed_url(address)
        except BadInput as error:
            on_problem(located(name, f"line {line}", error))
            continue
        first = feeds.get(url, settings)
        feeds[url] = replace(first, tags=tuple(dict.fromkeys(first.tags + settings.tags))[:50])
    return feeds


def opml(feeds: Mapping[str, FeedSettings]) -> bytes:
    """A feed stands in the folder of its first tag. Settings that OPML lacks are in a namespace of their own."""
    root = etree.Element("opml", version="2.0", nsmap={"tdt": _OURS.strip("{}")})
    etree.SubElement(etree.SubElement(root, "head"), "title").text = "tdtstream feeds"
    folders = {"": etree.SubElement(root, "body")}
    for url, settings in feeds.changes():
        folder = next(iter(settings.tags), "")
        if folder not in folders:
            folders[folder] = etree.SubElement(folders[""], "outline", text=_NOT_XML.sub("", folder))
        attributes = {"type": "rss", "text": settings.title or url, "xmlUrl": url}
        attributes["category"] = ",".join(settings.tags[1:])
        attributes[f"{_OURS}paused"] = "true" if settings.paused else ""
        attributes[f"{_OURS}articles"] = "" if settings.articles == "auto" else settings.articles
        attributes[f"{_OURS}language"] = settings.language
        given = {key: _NOT_XML.sub("", value) for key, value in attributes.items() if value}
        etree.SubElement(folders[folder], "outline", given)
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)


def _lines(data: bytes) -> Iterator[_Entry]:
    if b"\0" in data:
        raise not_utf8()
    for number, line in enumerate(data.decode(errors="replace").splitlines(), 1):
        if (words := line.split()) and not words[0].startswith("#"):
            yield number, words[0].strip("\"',;"), FeedSettings()


def _outlines(data: bytes) -> Iterator[_Entry]:
    """Feed readers often write a bare "&" in an address, which the parser's recovery would drop."""
    refuse_entities(data)
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(_BARE_AMPERSAND.sub(b"&amp;", as_utf8(data)[0]), parser)
    except etree.XMLSyntaxError:
        root = None
    if root is None or not str(root.tag).lower().endswith("opml"):
        raise Unreadable("it is not OPML, nor a list with one address a line")
    if fault := next((each for each in parser.error_log if "entity" not in each.message.lower()), None):
        raise Unreadable(f"the OPML is broken at line {fault.line}: {fault.message.strip()[:200]}")
    for outline in root.iter("{*}outline"):
        given = _attributes(outline)
        if address := given.get("xmlurl") or (
            not len(outline) and (given.get("htmlurl") or given.get("url"))
        ):
            folders = [_title(_attributes(each)) for each in outline.iterancestors("{*}outline")][::-1]
            tags = [*folders, *(tag.strip("/ ") for tag in given.get("category", "").split(","))]
            articles = given.get(f"{_OURS}articles")
            settings = FeedSettings(
                title="" if _title(given) == address else _title(given)[:300],
                tags=tuple(tag[:100] for tag in tags if tag),
                paused=given.get(f"{_OURS}paused") == "true",
                articles="always" if articles == "always" else "never" if articles == "never" else "auto",
                language=declared(given.get(f"{_OURS}language")) or "",
            )
            yield cast(int, outline.sourceline), address, settings


def _attributes(outline: etree._Element) -> dict[str, str]:
    return {str(name).lower(): str(value).strip() for name, value in outline.items()}


def _title(attributes: Mapping[str, str]) -> str:
    return plain(attributes.get("text") or attributes.get("title") or "")
