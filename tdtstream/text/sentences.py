"""A story's opening sentences, as it wrote them."""

import re

from tdtstream.core.story import Story

OPENING = 1_500
"""Only this many characters are read: news puts what is new first, and a long text then costs no more."""

_END = re.compile(r"""[。！？।؟][”’」』）"]?|[.!?](?: ?(?:''|["”’)»]))?(?=\s+[^\sa-z,;)])|\n""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|[a-z]\.[a-z]|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gov|Sens?|Reps?|Gen|Adm|Col|Lt|Sgt|Capt|Cmdr|Cpl"
    r"|Maj|Det|Supt|Rev|No|vs?|Inc|Corp|Co|Ltd|Ave|Blvd|Rd|Jan|Feb|Aug|Sept?|Oct|Nov|Dec"
    r"|Ala|Ariz|Calif|Colo|Conn|Fla|Ga|Ill|Ind|Ky|La|Md|Mass|Mich|Minn|Miss|Mo|Okla|Pa|Tenn|Tex|Va|Wash|Wis))\.$"
)
_WRAPPED_LINE = re.compile(r"(?<=[^\n.!?:])\n(?=[a-z])")
_SINGLE_BREAK = re.compile(r"(?<!\n)\n(?![\n \t])")
_DATELINE = re.compile(
    r"^(?:[A-Z][A-Z.' -]{2,30}(?:, [\w. ]{2,20}){0,2} ?(?:\([^()]{1,30}\))?|[^()]{0,40}\([^()]{1,20}\))"
    r" ?(?:--|[—–]| -|:) ?(?=[A-Z0-9“\"])"
)


def opening_sentences(story: Story) -> list[str]:
    """The whole sentences at the start of the text, without a dateline."""
    text = story.text[:OPENING]
    if len(_WRAPPED_LINE.findall(text)) > 1:  # a wire that breaks its lines at a fixed width
        text = _SINGLE_BREAK.sub(" ", text)
    pieces, start = [], 0
    for end in _END.finditer(text):
        if end[0] != "." or not _ABBREVIATION.search(text, max(start, end.end() - 7), end.end()):
            pieces.append(text[start : end.end()])
            start = end.end()
    if len(story.text) <= OPENING:
        pieces.append(text[start:])
    sentences = [sentence for piece in pieces if (sentence := piece.strip())]
    return [_DATELINE.sub("", sentence) for sentence in sentences[:2]] + sentences[2:]
