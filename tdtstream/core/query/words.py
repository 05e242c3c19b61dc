"""Split text into words, in the same way for a query and for a story."""

import regex

PAUSES = "，。、；：！？"
"""Chinese punctuation counts as a word, so that no run of characters is found across it."""

_UNSPACED = (
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    r"\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d\U00020000-\U0003134f"  # kana, Han
    r"\u1100-\u11ff\uac00-\ud7a3]"  # Hangul, whose particles are written onto the word
)
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--[\u02bc]]"
_INVISIBLE = r"[\p{Cf}--[\u200b]]"
_WORD = regex.compile(
    rf"""(
        [A-Za-z](?:\.[A-Za-z])+(?![\p{{M}}{_LETTER}])              # U.S.
        | {_LETTER}[A-Za-z]*+[{_LETTER}\p{{M}}{_INVISIBLE}]*+
        | [&＆{PAUSES}]
        | (?<=\p{{L}})(?:\+\+|[+\#](?!{_LETTER}))                  # C++, C# and Disney+ are two words each
        | [{_UNSPACED}&&[\p{{L}}\p{{N}}]][\p{{M}}\u1160-\u11ff\uff9e\uff9f]*+   # one character
    )""",
    regex.VERBOSE | regex.VERSION1,
)


def pieces(text: str) -> list[str]:
    """Split a text so that the words are at the odd indexes, and what lies around them is at the even ones.

    In a script that has no spaces, each character is a word.
    """
    return _WORD.split(text)
