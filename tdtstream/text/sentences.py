"""Split a story into sentences, and strip datelines, time stamps and photo credits from them."""

import re
from collections.abc import Iterator

OPENING = 1_500
"""How many characters are a story's opening. News puts what is new first, and the limit bounds the cost of a text."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_END = re.compile(  # starting with a single character class keeps the search fast
    r"""[.!?。！？।؟\n](?:(?<![.!?])[”’」』）"]?|(?: ?(?:''|["”’')»]))?(?=\s+[^\sa-z,;)]))"""
)
_ABBREVIATIONS = word_set(
    "Mr Mrs Ms Dr Prof St Mt Ft Jr Sr Gov Sen Sens Rep Reps Gen Adm Col Lt Sgt Capt Cmdr Cpl Maj Det Supt"
    " Rev No v vs Inc Corp Co Ltd Ave Blvd Rd Jan Feb Aug Sep Sept Oct Nov Dec a.m p.m Calif Fla Ga La Md Pa"
    " Va Mar Apr Jun Jul Brig Pvt Pfc Spc Insp Atty Dept Pres Sec Hon Fr Bros Rs Ala Ariz Ark Colo Conn Ill Ind"
    " Kan Ky Mass Mich Minn Miss Mo Mont Neb Nev Okla Ore Tenn Tex Vt Wash Wis Wyo approx e.g i.e Sra Mme bzw ca"
)
_OPEN_BRACKET = re.compile(r"\([^()\n]{0,40}$")
_OPEN_HAN_QUOTE = re.compile(r"[“「《（][^”」》）\n]{0,120}$")
_WRAPPED_LINE = re.compile(r"\n(?<=[^\n.!?:]\n)[a-z]")
_SINGLE_BREAK = re.compile(r"\n(?<!\n\n)(?![\n \t])")

_PREAMBLE_HINT = re.compile(r"[-—–:.](?:(?<=[-—–:]) |(?<=[—–])|(?<=-)-|\d\d)")
_PREAMBLE_END = re.compile(
    # (Agency) -
    r"(?:\)|-RRB-|(?i:wire)/|[A-Z]{3}|[A-Z]{3} ?, [\w. ]{2,20}?) ?(?:--|[—–]|- |: (?<=\): )) ?(?=[A-Z0-9“\"`‘])"
    r"|\d[:.]\d\d(?: ?[AaPp][Mm](?: [A-Z]{1,4}T)?| [A-Z]{1,3}T) (?:Help )?(?=[A-Z])"  # 5 May 2010 16.20 BST
)
_PLACE = r"[A-Z][\w.'’]+(?:[ /-][A-Z][\w.'’]+){0,2}"
_DATELINE = re.compile(
    rf"(?![A-Z][a-z]+day\b){_PLACE}(?: \[[\w ]+\])?(?: ?, {_PLACE})??"
    r"(?: ?,? [A-Z][a-z]+\.? \d\d?(?: ?, \d{4})?(?P<agency> \(\w+\))?)?(?: ?[(\[][\w ]+[)\]])?"
    r"(?: (?:--?|[—–]) ?|—|(?P<colon> ?: )|(?(agency) |(?!)))(?=[A-Z“\"‘])"  # New Delhi, May 5 (Agency):
    r"|【[^】]{1,30}】 ?|本[报報网網][讯訊] ?(?:[（(][^（()）]{1,30}[）)])? ?|RT @\w+: "
    r"|[^，。：“]{2,24}?(?:(?:\d日|[网網社报報闻聞])(?:[电電讯訊]|消息)|快[讯訊])(?=[ \u3000（(：:，]|(?<=日.))"
    r"[ \u3000：:，]*(?:[（(][^（()）]{1,30}[）)])?[ \u3000：:，]*"  # 新华社北京5月5日电（记者……）
)
_DASH = re.compile(r"--|[—–]| - ")
_CAPITALS = re.compile(r"[A-Z]{3}|[\d(]")
_LEADING_CREDIT = re.compile(
    r"(?:Photo(?:graph)?|Credit|Image) ?: [^/]{2,60}/(?:Getty Images|[\w-]+)(?:\\?/(?:Getty Images|\w+))* (?=[A-Z]\w* )"
)


def sentences(text: str, characters: int = OPENING) -> Iterator[str]:
    """The whole sentences within the first `characters` of a text, as they are written."""
    is_whole, text = len(text) <= characters, _unwrapped(text[:characters])
    start = 0
    for end in _stops(text):
        if sentence := text[start:end].strip():
            yield sentence
        start = end
    if is_whole and (rest := text[start:].strip()):
        yield rest


def sentence_ends(text: str) -> list[int]:
    """The index after each sentence of a whole text. The last is the text's length."""
    return [*_stops(_unwrapped(text)), len(text)]


def _unwrapped(text: str) -> str:
    """Join the lines of a wire that breaks them at a fixed width. The length stays the same."""
    return _SINGLE_BREAK.sub(" ", text) if len(_WRAPPED_LINE.findall(text, 0, OPENING)) > 1 else text


def _stops(text: str) -> Iterator[int]:
    start = 0
    for end in _END.finditer(text):
        if not _continues(text, start, end):
            yield (start := end.end())


def _continues(text: str, start: int, end: re.Match[str]) -> bool:
    """Whether a stop is inside a sentence: in an abbreviation, a ticker symbol such as "(BP. L)", or a quotation."""
    at = end.start()
    if end[0] == ".":
        word = text[max(start, at - 7) : at].rpartition(" ")[2].lstrip("(")
        if word in _ABBREVIATIONS or (word[-1:].isupper() and not word[-2:-1].isalpha()):
            return True
        return (
            text.find(")", at, at + 40) > 0
            and _OPEN_BRACKET.search(text, max(start, at - 41), at) is not None
        )
    if end[0] in "。！？":
        return _OPEN_HAN_QUOTE.search(text, max(start, at - 121), at) is not None
    return False


def trimmed(sentence: str, *, in_article: bool = True) -> str:
    """One of a story's first sentences without its dateline, time stamp or photo credit. The rest is not changed.

    In a post or a headline, as opposed to an article, the name before a colon is a speaker's, and is kept.
    """
    start = credit.end() if (credit := _LEADING_CREDIT.match(sentence)) else 0
    for end in _PREAMBLE_END.finditer(sentence, start) if _PREAMBLE_HINT.search(sentence) else ():
        before = sentence[start : end.start()]
        if end[0][0].isdigit():
            is_preamble = re.search(r"20\d\d\W*(?:Last updated at )?\d?$", before) is not None
        else:  # a dateline has few lower-case words
            is_preamble = sum(word.islower() for word in before.split()[-6:]) < 2 or end[0].endswith(
                "RRB- -- "
            )
        if is_preamble:
            start = end.end()
    while dateline := _DATELINE.match(sentence, start):
        rest = sentence[dateline.end() :]
        is_speaker = dateline["colon"] and not (in_article and rest[:1].isalpha())
        is_aside = _DASH.search(dateline[0]) and _DASH.search(rest) and not _CAPITALS.search(dateline[0])
        if is_speaker or is_aside:  # "Ann Lee — Norland's envoy — resigned"
            break
        start = dateline.end()
    return sentence[start:] or sentence
