"""Plain text from whatever a field holds."""

import html
import re
from html.entities import html5

from tdtstream.reading.limits import MAX_HTML_DEPTH
from tdtstream.reading.problems import too_deep

BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]"
    "|header|hr|html|li|main|nav|ol|p|pre|section|table|tbody|td|th|thead|tr|ul"
)
UNSEEN = "head|iframe|noscript|script|style|svg|template"
_TAGS = f"{BLOCKS}|{UNSEEN}|a|abbr|b|cite|code|em|font|i|img|mark|q|s|small|span|strong|sub|sup|time|u|video"

# A bare opening tag in capitals is no evidence: <B>, <P> and <BR> are also tickers.
_EVIDENCE = re.compile(rf"<(?:(?i:/(?:{_TAGS})\s*>|(?:{_TAGS})\s+[\w:-]+=[^<>]*>|br\s*/>)|(?:br|p|li)>)")
_NOT_A_TAG = re.compile(rf"<(?![/!?]|(?:(?i:{_TAGS})|[a-z][a-z0-9-]*(?::[a-z]+)?)(?:\s[^<>]*)?/?>)")
_BLOCK = re.compile(rf"(?=</?(?:{BLOCKS})[\s/>])", re.IGNORECASE)
# An editor has curled or lost the quotation mark that ends an attribute, which would then swallow the text.
_BROKEN_TAG = re.compile(r"""<([a-zA-Z]+)\s(?:[^<>"]++|"[^<>"]*+")*+"[^<>"]*+>(?![^<"]*+"[\s/>])""")
_FRAME = re.compile(r"<iframe[^<>]*>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|([A-Za-z][A-Za-z0-9]{1,31}));")
_CUT_SHORT = re.compile(r"\[\+[0-9]+ chars\]\Z")
_BREAK = "\u2029"
_ROUNDS = 4
_PIECE = 1 << 14


def plain(text: str) -> str:
    """The text without markup, entities or a news API's "[+2219 chars]". Applying it again changes nothing.

    Text is taken for HTML only on good evidence, so "<TMS>" and "a < b" stay as they are. Raises Unreadable
    for HTML that is nested too deeply.
    """
    text = well_formed(text)
    if not ("<" in text or "&" in text or "\r" in text or "]" in text):
        return text.strip()
    for _ in range(_ROUNDS):
        cleaner = _clean(text)
        if cleaner == text:
            return text
        text = cleaner
    return _clean(text.translate({ord("<"): "< ", ord("&"): "& ", ord("["): "[ "}))


def well_formed(text: str) -> str:
    """The text with U+FFFD for each half of a surrogate pair, as is left where an emoji was cut in two."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def from_html(markup: str) -> str:
    """The words that a browser would show, one line for each paragraph."""
    from lxml import etree

    markup = _BROKEN_TAG.sub(r"<\1>", markup)
    markup = markup if "</iframe" in markup.lower() else _FRAME.sub("", markup)
    markup = _BLOCK.sub(_BREAK, _NOT_A_TAG.sub("&lt;", well_formed(markup).replace("\0", " ")))
    parser = etree.HTMLParser(encoding="utf-8", target=_Words(), huge_tree=True)  # type: ignore[arg-type]
    data = f"<body>{markup}".encode()
    for start in range(0, len(data), _PIECE):  # in pieces, or the parser would run on after a refusal
        parser.feed(data[start : start + _PIECE])
    return paragraphs(str(parser.close()).split(_BREAK))


def paragraphs(parts: list[str]) -> str:
    return "\n".join(filter(None, (" ".join(part.split()) for part in parts)))


class _Words:
    """A parser target that keeps visible text. It bounds depth, because each stray end tag costs that much."""

    _unseen = frozenset([*UNSEEN.split("|"), "title"])

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._hidden = self._depth = 0

    def start(self, tag: str, attributes: object) -> None:
        self._hidden += tag in self._unseen
        self._depth += 1
        if self._depth > MAX_HTML_DEPTH:
            raise too_deep(MAX_HTML_DEPTH)

    def end(self, tag: str) -> None:
        self._hidden -= tag in self._unseen
        self._depth -= 1

    def data(self, text: str) -> None:
        if not self._hidden:
            self._parts.append(text)

    def close(self) -> str:
        return "".join(self._parts)


def _clean(text: str) -> str:
    if "<" in text and _EVIDENCE.search(text):
        text = from_html(text)
    elif "&" in text:
        text = _ENTITY.sub(_character, text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.strip()
    if text.endswith(" chars]"):
        text = _CUT_SHORT.sub("", text).rstrip()
    return text


def _character(entity: re.Match[str]) -> str:
    return html5.get(f"{entity[1]};", entity[0]) if entity[1] else html.unescape(entity[0])
