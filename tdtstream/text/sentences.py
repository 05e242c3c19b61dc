"""Split the start of a story into sentences."""

import re

from tdtstream.core.story import Story

OPENING = 1_500
"""Only this many characters are read. News puts what is new first, and the limit bounds the cost of long texts."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_END = re.compile(  # starting with a single character class keeps the search fast
    r"""[.!?。！？।؟\n](?:(?<![.!?])[”’」』）"]?|(?: ?(?:''|["”’)»]))?(?=\s+[^\sa-z,;)]))"""
)
_ABBREVIATIONS = word_set(
    "Mr Mrs Ms Dr Prof St Mt Ft Jr Sr Gov Sen Sens Rep Reps Gen Adm Col Lt Sgt Capt Cmdr Cpl Maj Det Supt"
    " Rev No v vs Inc Corp Co Ltd Ave Blvd Rd Jan Feb Aug Sep Sept Oct Nov Dec a.m p.m Calif Fla Ga La Md Pa"
    " Va"
)
_WRAPPED_LINE = re.compile(r"\n(?<=[^\n.!?:]\n)[a-z]")
_SINGLE_BREAK = re.compile(r"\n(?<!\n\n)(?![\n \t])")
_PREAMBLE_HINT = re.compile(r"[-—–:.日](?:(?<=[-—–]) |\d\d|[电電讯訊])")
_PREAMBLE_END = re.compile(
    r"(?:\)|-RRB-|[A-Z]{3}|[A-Z]{3} ?, [\w. ]{2,20}?) ?(?:--?|[—–]) (?=[A-Z0-9“\"])"  # PARIS, May 5 (Agency) -
    r"|\d[:.]\d\d(?: ?[AaPp][Mm](?: [A-Z]{2,4}T)?| [A-Z]{1,3}T) (?=[A-Z])"  # 5 May 2010 16.20 BST
    r"|\d日[电電讯訊] ?(?:[（(][^（()）]{1,30}[）)])? ?"  # 新华社北京5月5日电（记者……）
)


def opening_sentences(story: Story, limit: int) -> list[str]:
    """Return up to `limit` whole sentences from the start of the text, without any leading dateline or time stamp."""
    text = story.text[:OPENING]
    if len(_WRAPPED_LINE.findall(text)) > 1:  # a wire that breaks its lines at a fixed width
        text = _SINGLE_BREAK.sub(" ", text)
    sentences: list[str] = []
    start = 0
    for end in _END.finditer(text):
        if end[0] == "." and _is_abbreviation(text[max(start, end.start() - 6) : end.start()]):
            continue
        if sentence := text[start : end.end()].strip():
            sentences.append(sentence)
        start = end.end()
        if len(sentences) == limit:
            break
    else:
        if len(story.text) <= OPENING and (rest := text[start:].strip()):
            sentences.append(rest)
    return [_without_preamble(sentence) if at < 4 else sentence for at, sentence in enumerate(sentences)]


def _is_abbreviation(ending: str) -> bool:
    word = ending.rpartition(" ")[2]
    return word in _ABBREVIATIONS or (word[-1:].isupper() and not word[-2:-1].isalpha())


def _without_preamble(sentence: str) -> str:
    """Strip a leading dateline, recognised by having few lower-case words, or time stamp, recognised by its year."""
    start = 0
    for end in _PREAMBLE_END.finditer(sentence) if _PREAMBLE_HINT.search(sentence) else ():
        before = sentence[start : end.start()]
        is_stamp = end[0][0].isdigit() and (not end[0].isascii() or re.search(r"20\d\d\W*\d?$", before))
        if is_stamp or sum(word.islower() for word in before.split()[-6:]) < 2:
            start = end.end()
    return sentence[start:] or sentence
