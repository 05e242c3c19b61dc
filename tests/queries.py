"""Random stories and queries, with a plain matcher that shares no code with the product but the stemmers."""

import random
from itertools import product

import Stemmer

from tdtstream.core.story import Story

STEMMERS = {"en": Stemmer.Stemmer("en"), "de": Stemmer.Stemmer("de")}
FORMS = {"Ørsted": "orsted", "Häuser": "hauser", "España": "espana"}
WORDS = [
    *"bank banks banking run runs universe universal university happy haus kinder kind the of who WHO".split(),  # noqa: SIM905
    *FORMS,
    "Banks",
    "orsted",
    "espana",
]
ACCENTED_FORMS = [
    ("pt", "inundação", "inundações"),
    ("pt", "inundação", "inundacao"),
    ("fr", "blessé", "blessées"),
    ("es", "dimitir", "dimitió"),
    ("ro", "inundație", "inundațiile"),
]
SOURCES = ["Courier", "Evening Courier", "Herald"]


def stories(count, seed):
    rng = random.Random(seed)

    def words(most):
        return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))

    return [
        Story(f"s{at}", words(4), words(14), source=rng.choice(SOURCES), lang=rng.choice(["en", "en", "de"]))
        for at in range(count)
    ]


def queries(count, seed, depth=3):
    """Pairs of a query as it is typed and a function that says whether a story matches it."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        typed, holds = _query(rng, depth)
        if not holds(Story("empty", source="", lang="")):
            found.append((typed, holds))
    return found


def _query(rng, depth):
    kind = rng.choice(["phrase", "near", "field", *["AND", " ", "OR", "NOT"] * 2 * (depth > 0)])
    if kind == "phrase":
        typed, spans = _phrase(rng)
        return typed, lambda story: bool(spans(story, story.title) or spans(story, story.text))
    if kind == "near":
        (left, lefts), (right, rights), distance = _phrase(rng), _phrase(rng), rng.randrange(4)
        return f"{left} NEAR/{distance} {right}", lambda story: any(
            0 <= max(one[0], other[0]) - min(one[1], other[1]) <= distance
            for text in (story.title, story.text)
            for one, other in product(lefts(story, text), rights(story, text))
        )
    if kind == "field":
        typed, spans = _phrase(rng)
        source, lang = rng.choice(SOURCES), rng.choice(["en", "de"])
        return rng.choice(
            [
                (f"title:{typed}", lambda story: bool(spans(story, story.title))),
                (f'source:"{source}"', lambda story: source in story.source),
                (f"lang:{lang}", lambda story: story.lang == lang),
            ]
        )
    if kind == "NOT":
        typed, holds = _query(rng, depth - 1)
        return f"({rng.choice(['-', 'NOT '])}({typed}))", lambda story: not holds(story)
    typed, parts = zip(*(_query(rng, depth - 1) for _ in range(rng.randint(2, 3))), strict=True)
    combine = any if kind == "OR" else all
    return f"({f' {kind} '.join(typed)})", lambda story: combine(holds(story) for holds in parts)


def _phrase(rng):
    asked = [
        f"{word[: rng.randint(2, 9)].lower()}*" if rng.random() < 0.2 else word
        for word in rng.choices(WORDS, k=rng.choice([1, 1, 2]))
    ]
    is_quoted = len(asked) > 1 or rng.random() < 0.2

    def is_same(word, written, lang):
        stem, plain = STEMMERS[lang].stemWord, FORMS.get(written, written.lower())
        if word.endswith("*"):
            prefix = word[:-1].translate(str.maketrans("øäñ", "oan"))
            return plain.startswith(prefix)
        if (word == "WHO" and set(asked) != {"WHO"}) or asked == ["WHO"]:
            return written == word
        form = str if is_quoted and not asked[1:] and word[0].isupper() and lang == "en" else stem
        return form(plain) == form(FORMS.get(word, word.lower()))

    def spans(story, text):
        words = text.split()
        return [
            (at, at + len(asked))
            for at in range(len(words) - len(asked) + 1)
            if all(is_same(word, words[at + offset], story.lang) for offset, word in enumerate(asked))
        ]

    return f'"{" ".join(asked)}"' if is_quoted else asked[0], spans
