"""Convert a title or a text, which may hold HTML or entities, to plain text."""

import html
import re
from html.entities import html5

from tdtstream.reading.limits import MAX_HTML_DEPTH
from tdtstream.reading.problems import too_deep

BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]"
    "|header|hr|html|li|main|nav|ol|p|pre|section|table|tbody|td|th|thead|tr|ul"
)
HIDDEN = "head|iframe|noscript|script|style|svg|template"
_TAGS = f"{BLOCKS}|{HIDDEN}|a|abbr|b|cite|code|em|font|i|img|mark|q|s|small|span|strong|sub|sup|time|u|video"

# A bare opening tag in capitals does not prove HTML, because <B>, <P> and <BR> are also stock tickers.
_SURELY_HTML = re.compile(rf"<(?:(?i:/(?:{_TAGS})\s*>|(?:{_TAGS})\s+[\w:-]+=[^<>]*>|br\s*/>)|(?:br|p|li)>)")
_NOT_A_TAG = re.compile(rf"<(?![/!?]|(?:(?i:{_TAGS})|[a-z][a-z0-9-]*(?::[a-z]+)?)(?:\s[^<>]*)?/?>)")
_BLOCK = re.compile(rf"(?=</?(?:{BLOCKS})[\s/>])", re.IGNORECASE)
# A tag whose attribute lacks its closing quotation mark. A parser would swallow the text that follows it.
_BROKEN_TAG = re.compile(r"""<([a-zA-Z]+)\s(?:[^<>"]++|"[^<>"]*+")*+"[^<>"]*+>(?![^<"]*+"[\s/>])""")
_FRAME = re.compile(r"<iframe[^<>]*>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|([A-Za-z][A-Za-z0-9]{1,31}));")
_TRUNCATION_MARK = re.compile(r"\[\+[0-9]+ chars\]\Z")
_BREAK = "\u2029"
_MAX_UNESCAPES = 4
_CHUNK_BYTES = 1 << 14


def to_plain_text(text: str) -> str:
    """The text without markup, entities or a news API's "[+2219 chars]". Applying it again changes nothing.

    Text is parsed as HTML only if it clearly is HTML, so "<TMS>" and "a < b" stay as they are. Raises Unreadable
    for HTML that is nested too deeply.
    """
    text = fix_surrogates(text)
    if not ("<" in text or "&" in text or "\r" in text or "]" in text):
        return text.strip()
    for _ in range(_MAX_UNESCAPES):
        cleaner = _clean(text)
        if cleaner == text:
            return text
        text = cleaner
    # Still changing: break up what remains of the markup, so that a second call has nothing to do.
    return _clean(text.translate({ord("<"): "< ", ord("&"): "& ", ord("["): "[ "}))


def fix_surrogates(text: str) -> str:
    """Replace each lone surrogate with U+FFFD. One is left behind where a program cuts an emoji in two."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _html_to_text(markup: str) -> str:
    """The words that a browser would show, one line for each paragraph."""
    from lxml import etree

    markup = _BROKEN_TAG.sub(r"<\1>", markup)
    markup = markup if "</iframe" in markup.lower() else _FRAME.sub("", markup)
    markup = _BLOCK.sub(_BREAK, _NOT_A_TAG.sub("&lt;", fix_surrogates(markup).replace("\0", " ")))
    parser = etree.HTMLParser(encoding="utf-8", target=_TextCollector(), huge_tree=True)  # type: ignore[arg-type]
    data = f"<body>{markup}".encode()
    for start in range(0, len(data), _CHUNK_BYTES):  # lxml stops on an error only between chunks
        parser.feed(data[start : start + _CHUNK_BYTES])
    return paragraphs(str(parser.close()).split(_BREAK))


def paragraphs(parts: list[str]) -> str:
    return "\n".join(filter(None, (" ".join(part.split()) for part in parts)))


class _TextCollector:
    """An lxml parser target that keeps visible text. It limits depth, as each stray end tag costs O(depth)."""

    _hidden_tags = frozenset([*HIDDEN.split("|"), "title"])

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._hidden = self._depth = 0

    def start(self, tag: str, attributes: object) -> None:
        self._hidden += tag in self._hidden_tags
        self._depth += 1
        if self._depth > MAX_HTML_DEPTH:
            raise too_deep(MAX_HTML_DEPTH)

    def end(self, tag: str) -> None:
        self._hidden -= tag in self._hidden_tags
        self._depth -= 1

    def data(self, text: str) -> None:
        if not self._hidden:
            self._parts.append(text)

    def close(self) -> str:
        return "".join(self._parts)


def _clean(text: str) -> str:
    if "<" in text and _SURELY_HTML.search(text):
        text = _html_to_text(text)
    elif "&" in text:
        text = unescape(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.strip()
    if text.endswith(" chars]"):
        text = _TRUNCATION_MARK.sub("", text).rstrip()
    return text


def unescape(text: str) -> str:
    """Decode complete HTML entities only. `html.unescape` would also change "&copy=2" in an address."""
    return _ENTITY.sub(lambda m: html5.get(f"{m[1]};", m[0]) if m[1] else html.unescape(m[0]), text)
