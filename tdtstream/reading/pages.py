"""Extract the article from a web page with trafilatura, and find the feeds that a page links to."""

import re
import warnings
from contextlib import suppress
from typing import Any

from tdtstream.reading.limits import MAX_PAGE_TAGS
from tdtstream.reading.notices import word_overlap
from tdtstream.reading.problems import ResponseInfo, Unreadable
from tdtstream.reading.streams import decode_markup
from tdtstream.reading.times import time_from

_STATED_DATES_ONLY = {"extensive_search": False, "original_date": True, "outputformat": "%Y-%m-%dT%H:%M:%S%z"}
_TIMES = "//meta[@property='article:published_time' or @itemprop='datePublished']/@content | //time/@datetime"
_LINKED_DATA_TIME = re.compile(rb'"datePublished"\s*:\s*"([^"]{1,40})"')
_LANGUAGES = (
    "/html/@lang | /html/@*[name()='xml:lang'] | //meta[@property='og:locale']/@content"
    " | //meta[translate(@http-equiv, 'CL', 'cl')='content-language']/@content"
)
_FEED_TYPES = re.compile(r"rss|atom|rdf|feed\+json", re.IGNORECASE)
_PARAGRAPHS = (
    "//*[self::p or self::div or self::section][(text() | span/text())[string-length(normalize-space()) > 40]]"
    "[not(ancestor::aside or ancestor::nav or ancestor::footer or ancestor::figure or ancestor::blockquote)]"
)
_OWN_ARTICLE = "ancestor-or-self::article[.//h1 or .//h2][1]"
_OWN_HEADINGS = ".//h1 | .//h2 | .//h3 | .//h4"
_NOT_ARTICLE = re.compile(
    "comment|related|promo|newsletter|author|bio|teaser|cookie|consent|footer", re.IGNORECASE
)
_SITE_NAMES = (
    "//meta[@property='og:site_name' or @name='application-name']/@content | //h1[.//a/@href='/' or ../@href='/'"
    " or (. | ..)/@*[contains(., 'logo') or contains(., 'site-title') or contains(., 'site-name')]]"
)
_HEADINGS = "preceding::*[self::h1 or self::h2 or self::h3 or contains(@class, 'headline')][position() < 6]"
_TITLE_SEPARATOR = re.compile(r"\s[-–—|·•»:]+\s|[|｜]")
_MAX_BLOCKS = 300
_MAX_SITE_NAME_WORDS = 6
_SLOGAN_OVERLAP = 0.2
"""A long title that has no more than this share of its words in the text may be the site's slogan."""


def article_in(page: bytes, info: ResponseInfo) -> dict[str, Any]:
    """The story fields of a web page, without its menus, comments and advertisements. Raises Unreadable."""
    tree = _parse(page, info)
    language = next(iter(tree.xpath(_LANGUAGES)), None)
    times = [time.decode(errors="replace") for time in _LINKED_DATA_TIME.findall(page)] + tree.xpath(_TIMES)
    # Metadata and text are extracted separately. A single call would also make trafilatura guess the language,
    # which is slow, and takes quadratic time on some texts.
    metadata = _trafilatura().extract_metadata(tree, date_config=dict(_STATED_DATES_ONLY))
    blocks = _article_blocks(tree)
    title = _headline(
        tree, metadata.title or "", [paragraph for each in blocks.values() for paragraph in each]
    )
    if len(blocks) > 1:
        _wrap_as_body(list(blocks))
    found = _trafilatura().bare_extraction(tree, include_comments=False)
    if found is None or not found.text:
        raise Unreadable("no article was found in the web page", "no_text")
    return {
        "title": title,
        "text": found.text.removeprefix(f"{metadata.title}\n").removeprefix(f"{title}\n"),
        "url": metadata.url or info.url,
        "date": _with_time_of_day(metadata.date, times),
        "source": metadata.sitename,
        "lang": language and str(language),
    }


def feed_links(page: bytes, info: ResponseInfo) -> list[str]:
    """The addresses of the feeds that a page links to. Comment feeds come last."""
    with suppress(Unreadable):
        tree = _parse(page, info)
        links = [link for link in tree.xpath("//link[@href]") if _FEED_TYPES.search(link.get("type", ""))]
        links.sort(key=lambda link: "comment" in f"{link.get('title')} {link.get('href')}".lower())
        base = ResponseInfo(info.absolute(next(iter(tree.xpath("//base/@href")), "")) or info.url)
        return [url for link in links if (url := base.absolute(link.get("href")))]
    return []


def _parse(page: bytes, info: ResponseInfo) -> Any:
    if page.count(b"<") > MAX_PAGE_TAGS:
        raise Unreadable(f"the web page is past the limit of {MAX_PAGE_TAGS:,} tags", "too_big")
    html = decode_markup(page, info.charset) if info.charset else page
    if (tree := _trafilatura().load_html(html)) is None:
        raise Unreadable("no article was found in the web page", "no_text")
    return tree


def _article_blocks(tree: Any) -> dict[Any, list[Any]]:
    """The elements that hold the article's prose, each with its paragraphs.

    They are the largest block of prose, the blocks that share a CSS class with it, the rest of its <article>, and
    the blocks beside it that have several paragraphs and no heading.
    """
    blocks: dict[Any, list[Any]] = {}
    for paragraph in tree.xpath(_PARAGRAPHS):
        block = paragraph.getparent() if paragraph.tag == "p" else paragraph
        if block.tag == "article" or not _NOT_ARTICLE.search(block.get("class", "")):
            blocks.setdefault(block, []).append(paragraph)
    if not 1 < len(blocks) <= _MAX_BLOCKS:
        return dict(list(blocks.items())[:1])
    sizes = {block: sum(len(_text(each)) for each in paragraphs) for block, paragraphs in blocks.items()}
    main = max(sizes, key=sizes.__getitem__)
    article = main.xpath(_OWN_ARTICLE)

    def belongs(block: Any) -> bool:
        is_continuation = (
            block.getparent() is main.getparent() and blocks[block][1:] and not block.xpath(_OWN_HEADINGS)
        )
        is_alike = block is main or set(block.classes) & set(main.classes) or (article and sizes[block] > 120)
        return block.xpath(_OWN_ARTICLE) == article and bool(is_alike or is_continuation)

    return {block: paragraphs for block, paragraphs in blocks.items() if belongs(block)}


def _wrap_as_body(blocks: list[Any]) -> None:
    """Mark the blocks as one body. Where advertisements split an article, trafilatura reads only the first part."""
    first, last = ([block, *block.iterancestors()] for block in (blocks[0], blocks[-1]))
    parent = next(each for each in first if each in last)
    if parent in (first[0], last[0]):
        parent.set("itemprop", "articleBody")
        return
    start, end = (parent.index(path[path.index(parent) - 1]) for path in (first, last))
    body, holders = parent.makeelement("div", itemprop="articleBody"), set(blocks)
    body.extend(
        [each for each in parent[start : end + 1] if each.tag != "div" or not holders.isdisjoint(each.iter())]
    )
    parent.insert(start, body)


def _headline(tree: Any, title: str, paragraphs: list[Any]) -> str:
    """The article's headline. trafilatura's `title` may be the name of the site or of a section instead.

    A short title is replaced if a part of <title>, or a heading above the text, has more words of the text.
    """
    site_names = {_text(each) for each in tree.xpath(_SITE_NAMES)}
    text = " ".join(map(_text, paragraphs[:20]))[:5_000]
    is_long = len(title.split()) > _MAX_SITE_NAME_WORDS and not _TITLE_SEPARATOR.search(title)
    is_said_twice = title in map(_text, tree.xpath("//h1")) and title in _text(
        tree.findtext(".//title") or ""
    )
    is_long = is_long and (is_said_twice or word_overlap(title, text) > _SLOGAN_OVERLAP)
    is_trusted = title not in site_names and (is_long or title in map(_text, tree.xpath("//article//h1")))
    if is_trusted or not paragraphs:
        return title
    candidates = _TITLE_SEPARATOR.split(_text(tree.findtext(".//title") or ""))[:4]
    if title in site_names or candidates[0] != title or len(candidates) == 1:
        candidates += map(_text, paragraphs[0].xpath(_HEADINGS))
    overlap = {
        each: word_overlap(each, text) for each in (title, *candidates) if each and each not in site_names
    }
    best = max(overlap, key=lambda each: overlap[each] * len(each), default=title)
    keeps_title = title in overlap and (
        overlap[best] < 1 / 3 or (overlap[title] > 0.5 and 3 * len(title) > len(best))
    )
    return title if keeps_title else best


def _text(node: Any) -> str:
    return " ".join((node if isinstance(node, str) else node.text_content()).split())


def _with_time_of_day(date: str | None, stated_times: list[str]) -> str | None:
    """Prefer a full time that the page states. trafilatura prefers the bare date in the page's address."""
    for time in stated_times[:10]:
        with suppress(ValueError):
            if date and time.startswith(date[:10]) and len(time) > 10 and time_from(time):
                return str(time)
    return date


def _trafilatura() -> Any:
    with warnings.catch_warnings(action="ignore"):  # it warns about proxies, though it downloads nothing here
        import trafilatura

    return trafilatura
