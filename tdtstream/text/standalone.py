"""Judge whether a sentence can be shown on its own, as an alert or a key moment. Sentences are never reworded."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from tdtstream.core.story import Story
from tdtstream.text.dates import has_past_tense
from tdtstream.text.sentences import OPENING, sentences, trimmed, word_set

LONGEST_SENTENCE = 400


class Fitness(IntEnum):
    """How well a sentence serves on its own, worst first."""

    FURNITURE = 0
    """Boilerplate that is not part of the report: a caption, a credit, a web page's own text, or a fragment."""
    DEPENDENT = 1
    """Part of the report, but it needs the sentences around it, or it is too long or has a heading run into it."""
    STANDALONE = 2


_TRIMMED = 8
"""A dateline is looked for in this many sentences, since headings and captions may come before it."""
_FULL_STOPS = (".", "。", "।", "！")
_CREDIT = re.compile(
    r"\W{0,5}(?:LRB- )?(?:(?:REUTERS|Reuters|AFP|AP|EPA)\\?/|Getty|(?:File |AP |AFP )?"
    r"(?:Photo(?:graph)?|Picture|Image|Credit)s?(?: credit| source)? ?(?::|by |\\?/))"
)
"""The start of a photo credit. The sentence before a credit is its caption."""
_FURNITURE_WORDS = word_set(
    "Photo photo: Video Getty Click Subscri subscribe cookies newsletter Newsletter Copyright REUTERS http | ©"
    " /AP /AFP /EPA /Reuters JavaScript SOUNDBITE www."
)
_HAN_FURNITURE = re.compile(
    "[▲↑]|图片|[图圖][为為]|资料图|供图|(?:来源|编辑)[：:]|原标题|点击|版权|转载|扫码|公众号|小编|如下|[本全一]文|时间线"
    "|摄）|本网|免责|稿件"
)
_FURNITURE = re.compile(
    r" (?:all rights reserved|(?:file|this|undated|handout) (?:photo|picture|image)|pictured|poses? (?:for|with)"
    r"|(?:is|are) (?:seen|shown) (?:in|at|on|during|from|near|outside)|sign up|read (?:more|the full)"
    r"|full (?:article|story)|last (?:updated|modified)|(?:added|posted)(?= ?: )"
    r"|click here|follow (?:us|our|live|the latest)|your browser"
    r"|advertisement|reporting by|contributed to this|(?:live|our) (?:blog|coverage)|welcome to"
    r"|(?:clip|footage|picture|image|photo|video)s? courtesy"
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
_CAPTION_SCENE = re.compile(
    r"(?:(?!said|says|to |will )\S+ ){1,8}"
    r"(?:(?:stand|walk|sit|hold|look|speak|attend|gather|wave|arrive|gesture|react|pray|wait|mourn)s?|passes|watches)"
    r" (?!.*\b(?:said|says|after)\b).*(?:day|20\d\d) ?\.$"
)
"""A scene in the present tense with a day at its end, as in "A man walks past the court on Tuesday."."""
_UNNAMED = re.compile(
    r"^The [a-z]|\bthe (?:company|country|group|firm|district|agency|city|town|bill|man|woman)\b(?! of)"
)
_HEADLINE_PARTS = re.compile(
    r"^(?:UPDATE|WRAPUP) \d+-|\s[-–—|]\s(?=[^-–—|]{2,30}$)|\s?[|｜]\s?|(?<![ -~])_|_(?![ -~])"
)
_LEANS_ON_CONTEXT = re.compile(
    r"[^\w$£€]|[a-z]+\b|(?:He|She|It|They|We|I|You|His|Her|Its|Their|Our|My|This|That|These|Those|Such|Both|Others?"
    r"|But|And|Or|Yet|So|Also|However|Meanwhile|Instead|Still|If|Here|Then|Now|Nor|Even|Another|Separately|Asked"
    r"|Nevertheless|Nonetheless|Moreover|Furthermore|Additionally|Likewise|Similarly|Indeed|Otherwise|Elsewhere"
    r"|Neither|What|Why|How|Later|In (?:view of|addition|response|turn|fact|contrast)|As a result|At the (?:same )?time"
    r"|For (?:example|instance)|The (?:move|latter|former(?= [a-z]+s\b)|comments|remarks|announcement|news|same)"
    r"|On the same day|The (?:[A-Z]\w+ ){1,2}(?:Republican|Democrat|native)(?= (?:was|is|has|had|said|told|[a-z]+ed) )"
    r"|(?:In|On|At|By|For|With|After|Before|During|Under|Since|Despite|From|Among|To|Of|Following)"
    r" (?:that|this|these|those|them|then|it|his|her|their|its)(?! (?:week|month|year|morning|evening)))\b"
    r"|[他她它这這那但而其该該此我你]|对此|對此|随后|隨後|同时|同時|另外|不过|不過|然而|因此|所以|于是|之后|当时|当天|当晚|次日|上述|也|并|还"
    r"|(?:When|After|Before|As|While|On|In|Until|Earlier|\w+day),? (?:(?:[a-z]*|\w+day),? ){0,4}(?:s?he|they|it)\b"
    r"|[A-Z][a-z]+ly(?<!Italy)(?<!July)(?<!Sicily)(?: enough)? ?,|\d+、"
    r"|(?:\S+ ){1,4}(?:also|added|others)\b|By (?:the )?[A-Z]\w+ [A-Z]|[^ -~，。]{2,6}："
)
_REFERS_BACK = re.compile(
    r", (?:s?he|they|the (?:source|official|statement)s?) (?:said|added|told|wrote|says)\b|, however ?,"
)
_RUN_ON_OR_OPINION = re.compile(
    r" (?:(?<=[a-z\d] )(?:(?<! told )(?<! to )(?<! by )(?<! in )(?<! of )(?<! with )(?<! at )The|An?|In|On|As|At"
    r"|This|So|But|He|She|It|By|There|NEW|When|After|With|More"
    r"|(?:Activists|Police|Officials|People|Many|Some|Thousands|Hundreds)(?= [a-z]))"
    r"|\d\d? [A-Z][a-z]+ ?:|(?<![Tt]he )\d\d? [A-Z][a-z]+ 20\d\d [A-Z][a-z]+(?= [a-z])"
    r"|(?<!War )I|we|you|your|our|my) "
)
"""A heading or a caption that has run into the next sentence, or a writer's own voice."""
_HEADING_ENDS = re.compile(
    r" (?!(?:the|an?|of|in|on|at|to|by|for|from|with|and|or|that|as|after|over|against|near|into|said|told|former"
    r"|\w+ed|\w+ern|chief|executive|leader|giant|capital) )(?:[a-z]+|\d{4}|[:'?]) (?!\w+day\b)[A-Z]"
)
"""Where a headline may end, in a text that begins with it and has lost its line break."""
_QUOTATION = re.compile(r"“[^”]*”|\"[^\"]*\"|``.*?''")
_PAIRS = (("(", ")"), ("“", "”"), ("（", "）"), ("「", "」"), ("``", "''"), ("-LRB-", "-RRB-"))


class Sentence(NamedTuple):
    text: str
    """Trimmed, and otherwise as the story has it."""
    at_best: Fitness
    """The best that its surroundings allow. A sentence before a photo credit is a caption, whatever it says."""


def trimmed_sentences(story: Story, characters: int = OPENING) -> Iterator[Sentence]:
    """Each sentence within the first `characters` of the text, other than the title."""
    is_post = len(story.text) <= LONGEST_SENTENCE and "\n" not in story.text
    for place, (whole, following) in enumerate(pairwise(chain(sentences(story.text, characters), [""]))):
        text = trimmed(whole, in_article=not is_post or bool(story.title)) if place < _TRIMMED else whole
        may_hold_title = not (place or story.title or is_post)
        is_statement = text.rstrip("”’\"')」 ").endswith(_FULL_STOPS) or (is_post and not following)
        if not is_statement or _CREDIT.match(following):
            at_best = Fitness.FURNITURE
        elif may_hold_title and text == whole and _HEADING_ENDS.search(text):
            at_best = Fitness.DEPENDENT
        else:
            at_best = Fitness.STANDALONE
        if whole != story.title:
            yield Sentence(text, at_best)


@lru_cache(maxsize=64)
def fitness(sentence: Sentence) -> Fitness:
    text = sentence.text
    if sentence.at_best is Fitness.FURNITURE or text.endswith(("...", "…")) or _is_furniture(text):
        return Fitness.FURNITURE
    if len(text) > LONGEST_SENTENCE or _LEANS_ON_CONTEXT.match(text) or _REFERS_BACK.search(text):
        return Fitness.DEPENDENT
    is_cut = text.count('"') % 2 or any(text.count(opens) != text.count(closes) for opens, closes in _PAIRS)
    if is_cut or _RUN_ON_OR_OPINION.search(_QUOTATION.sub("", text)):
        return Fitness.DEPENDENT
    return sentence.at_best


def has_unnamed_subject(text: str) -> bool:
    """Whether a sentence says "the company" or the like. Unless it is the lead, an earlier sentence gave the name."""
    return _UNNAMED.search(text) is not None


def bare_headline(story: Story) -> str:
    """The longest part of the headline, which drops the name of a site or a section."""
    headline = story.short_headline(LONGEST_SENTENCE)
    return (
        max(_HEADLINE_PARTS.split(headline), key=len) if story.title else trimmed(headline, in_article=False)
    )


def headline_fitness(headline: str) -> Fitness:
    if _is_furniture(headline):
        return Fitness.FURNITURE
    is_teaser = headline.endswith(("…", "...")) or "?" in headline or "？" in headline
    return Fitness.DEPENDENT if is_teaser else Fitness.STANDALONE


def _is_furniture(sentence: str) -> bool:
    """Whether the words are those of a caption, a credit, a web page, or the announcement of what follows."""
    return bool(
        any(map(sentence.__contains__, _FURNITURE_WORDS))
        or (not sentence.isascii() and _HAN_FURNITURE.search(sentence))
        or _FURNITURE.search(f" {sentence.lower()}")
        or (sentence.endswith(".") and _CAPTION_SCENE.match(sentence) and not has_past_tense(sentence))
        or ("20" in sentence and _CAPTION_DATE.search(sentence))
    )
