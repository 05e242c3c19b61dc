"""Recognise cookie, paywall and sign-in notices that stand where an article should be."""

import re

NOTICE_WORDS = re.compile(
    r"cookie|subscri|\b(?:sign|log)(?:ged|ed)?[ -]?(?:in|up)\b|(?:continue|keep) reading|paywall|javascript|ad ?block"
    r"|your (?:device|browser|consent|privacy|region)|accept all|our (?:\d+ )?partners|access denied|captcha"
    r"|paid plans|datenschutz|nos (?:\d+ )?partenaires|tout accepter|not a robot|from loading"
    r"|why did this happen|part of this site|browser (?:extension|settings)|different browser|your connection"
    r"|\babb?on+[aenéo]|\babo\b|suscri|inicia sesión|assinante|assine|anmelden|подпис|订阅|有料会員",
    re.IGNORECASE,
)
LONGEST_NOTICE, _LONGEST_WITHOUT_NOTICE_WORDS = 3_000, 1_000
_UNRELATED = 0.2
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[。\n]")
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"  # Thai, Lao, Japanese, Chinese and Korean
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0dff])"  # the range adds the vowel signs of Indic scripts
_STEM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|({_LETTER}{{4,5}}){_LETTER}*+")


def word_overlap(summary: str, text: str, if_no_words: float = 0) -> float:
    """The share of the summary's words that the text has too, by crude stems that work in any language."""
    wanted, found = (set(_STEM.findall(each.casefold())) for each in (summary, text))
    return len(wanted & found) / len(wanted) if wanted else if_no_words


def is_notice(text: str, title: str, description: str) -> bool:
    """Whether an item's text is boilerplate that has nothing to do with its title and its description.

    The text must consist mostly of a notice's usual words, or be short while the description fits the title.
    """
    if len(text) > LONGEST_NOTICE or not (title or description):
        return False
    news = " ".join(part for part in _SENTENCE_END.split(text) if not NOTICE_WORDS.search(part))
    if len(news) < len(text) / 2 and not NOTICE_WORDS.search(f"{title} {description}"):
        repeats_summary = word_overlap(description or title, text) > (0.5 if description else _UNRELATED)
        return not repeats_summary and max(word_overlap(title, news), word_overlap(description, news)) < 0.5
    if len(text) > _LONGEST_WITHOUT_NOTICE_WORDS or word_overlap(title, description) <= _UNRELATED:
        return False
    return max(word_overlap(title, text), word_overlap(description, text)) <= _UNRELATED
