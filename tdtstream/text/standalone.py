"""Judge whether a sentence can be shown on its own, as an alert or a key moment. Sentences are never reworded."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain, pairwise

from tdtstream.core.story import Story
from tdtstream.text.sentences import OPENING, sentences, trimmed, word_set

LONGEST_SENTENCE = 400


class Fitness(IntEnum):
    """How well a sentence serves on its own, worst first."""

    FURNITURE = 0
    """No part of the report: a caption, a credit, a page's own words, or a fragment."""
    DEPENDENT = 1
    """Part of the report, but it needs the sentences around it, or it is too long or has a heading run into it."""
    STANDALONE = 2


_FULL_STOPS = (".", "。", "।", "！")
_CREDIT = re.compile(
    r"\W{0,5}(?:LRB- )?(?:(?:REUTERS|Reuters|AFP|AP|EPA)\\?/|Getty|(?:File |AP |AFP )?"
    r"(?:Photo(?:graph)?|Picture|Image|Credit)s?(?: credit| source)? ?(?::|by |\\?/))"
)
"""The start of a photo credit. The sentence before a credit is its caption."""
_FURNITURE_WORDS = word_set(
    "Photo photo: Video Getty Click Subscri subscribe cookies newsletter Newsletter Copyright REUTERS http | ©"
    " /AP /AFP /EPA /Reuters JavaScript SOUNDBITE www. ▲ ↑ 图片 图为 圖為 资料图 供图 来源： 来源: 原标题"
    " 点击 编辑： 编辑: 版权 转载 扫码 公众号 小编 如下 本文 全文 一文 时间线 摄）"
)
_FURNITURE = re.compile(
    r" (?:all rights reserved|(?:file|this|undated|handout) (?:photo|picture|image)|pictured|poses? (?:for|with)"
    r"|(?:is|are) (?:seen|shown) (?:in|at|on|during|from|near|outside)|sign up|read (?:more|the full)"
    r"|full (?:article|story)|last (?:updated|modified)|click here|follow (?:us|our|live|the latest)|your browser"
    r"|advertisement|reporting by|contributed to this|(?:live|our) (?:blog|coverage)|welcome to"
    r"|this (?:article|story|page|blog|transcript|video|live|material|content|copy)|good (?:morning|afternoon)"
    r"|(?:here|below|following)(?: is| are| ?[’']s)|(?:rush|a full|is an?|is the|edited) transcript"
    r"|(?:summary|round-?up|timeline|recap) of (?:the|today|key|significant|events)"
    r"|(?<=, )(?:left|right|centre|center)(?= ?,)|(?:\(|-lrb- )(?:[lrc]|left|right|\dnd [lr])(?=\)| -rrb-))\b"
)
"""Searched for in lower case, after a space."""
_CAPTION_DATE = re.compile(
    r"day ?, [A-Z][a-z]+\.? \d\d? ?, 20\d\d"
    r"| (?<! [Oo]n )(?<! since )(?<! of )(?<! until )[A-Z][a-z]+\.? \d\d? ?, 20\d\d ?\.$"
)
"""How agencies date a photograph: "in Cairo, Friday, May 5, 2023" or "in Cairo May 5, 2023."."""
_HEADLINE_PARTS = re.compile(r"\s[-–—|]\s(?=[^-–—|]{2,30}$)|\s?[|｜]\s?|(?<![ -~])_|_(?![ -~])")
_LEANS_ON_CONTEXT = re.compile(
    r"[^\w$£€]|[a-z]+\b|(?:He|She|It|They|We|I|You|His|Her|Its|Their|Our|My|This|That|These|Those|Such|Both|Others?"
    r"|But|And|Or|Yet|So|Also|However|Meanwhile|Instead|Still|If|Here|Then|Now|Nor|Even|Another|Separately|Asked"
    r"|Nevertheless|Nonetheless|Moreover|Furthermore|Additionally|Likewise|Similarly|Indeed|Otherwise|Elsewhere"
    r"|Neither|What|Why|How|Later|In (?:addition|response|turn|fact|contrast)|As a result|At the (?:same )?time"
    r"|For (?:example|instance)|The (?:move|latter|former(?= [a-z]+s\b)|comments|remarks|announcement|news|same)"
    r"|[A-Z][a-z]+ (?:that|this|these|those|them|it)(?! (?:week|month|year|morning|evening)))\b"
    r"|[他她它这這那但而其该該此我你]|对此|對此|随后|隨後|同时|同時|另外|不过|不過|然而|因此|所以|于是|之后|当时|当天|当晚|次日|上述|也|并|还"
)
_REFERS_BACK = re.compile(r", (?:s?he|they) (?:said|added|told|wrote|says)\b|^(?:\S+ ){1,4}(?:also|added)\b")
_OPINION = re.compile(r"\b(?:I|[Ww]e|you|your|our|my)\b")
_RUN_ON = re.compile(
    r" (?<=[a-z] )(?:(?<! told )(?<! to )(?<! by )(?<! in )(?<! of )(?<! with )(?<! at )The|An?|In|On|As|At|This|So|But"
    r"|He|She|It|By|There|NEW|When|After|With|More) "
)
"""A heading or a caption that has run into the next sentence."""
_QUOTATION = re.compile(r"“[^”]*”|\"[^\"]*\"|``.*?''")
_PAIRS = ("()", "“”", "（）", "「」", ("``", "''"), ("-LRB-", "-RRB-"))


def trimmed_sentences(story: Story, characters: int = OPENING) -> Iterator[tuple[str, bool]]:
    """Each trimmed sentence of the text other than the title, and whether a photo credit follows it."""
    for sentence, following in pairwise(chain(sentences(story.text, characters), [""])):
        if sentence != story.title:
            yield trimmed(sentence), _CREDIT.match(following) is not None


def fitness(sentence: str, story: Story, is_caption: bool = False) -> Fitness:
    """Judge a trimmed sentence of a story. A text that is one line, such as a post, needs no full stop."""
    is_post = len(story.text) <= LONGEST_SENTENCE and "\n" not in story.text and story.text.endswith(sentence)
    is_statement = is_post or sentence.rstrip("”’\"')」 ").endswith(_FULL_STOPS)
    if is_caption or not is_statement or sentence.endswith(("...", "…")) or _is_furniture(sentence):
        return Fitness.FURNITURE
    if len(sentence) > LONGEST_SENTENCE or _LEANS_ON_CONTEXT.match(sentence) or _REFERS_BACK.search(sentence):
        return Fitness.DEPENDENT
    is_cut = sentence.count('"') % 2 or any(sentence.count(a) != sentence.count(b) for a, b in _PAIRS)
    own_words = _QUOTATION.sub("", sentence)
    if is_cut or _RUN_ON.search(own_words) or _OPINION.search(own_words):
        return Fitness.DEPENDENT
    return Fitness.STANDALONE


def bare_headline(story: Story) -> str:
    """The longest part of the headline, which drops the name of a site or a section."""
    headline = story.short_headline(LONGEST_SENTENCE)
    return max(_HEADLINE_PARTS.split(headline), key=len) if story.title else trimmed(headline)


def headline_fitness(headline: str) -> Fitness:
    if _is_furniture(headline):
        return Fitness.FURNITURE
    is_teaser = headline.endswith(("…", "...")) or "?" in headline or "？" in headline
    return Fitness.DEPENDENT if is_teaser else Fitness.STANDALONE


def _is_furniture(sentence: str) -> bool:
    """Whether the words are those of a caption, a credit, a web page, or the announcement of what follows."""
    return bool(
        any(map(sentence.__contains__, _FURNITURE_WORDS))
        or _FURNITURE.search(f" {sentence.lower()}")
        or ("20" in sentence and _CAPTION_DATE.search(sentence))
    )
