"""Fuzz the readers and the scanner. Each input must be read or refused, at not much more cost than prose."""

import argparse
import gzip
import json
import logging
import random
import sys
import textwrap
import time
import tracemalloc
from contextlib import suppress

from tdtstream import Tracker
from tdtstream.core.errors import TdtError
from tdtstream.feeds.lists import feeds_in
from tdtstream.reading import stories_from_bytes
from tdtstream.text.languages import language
from tdtstream.text.search.tokens import Tokens
from tests.dam import BURST

SLOWER, LARGER = 20, 20
"""How many times the time and the memory of prose, in its costliest format, an input may take."""

PIECES = [
    *(
        "\u0301\u0316",
        "\u0e49",
        "\u0e48\u0e38",
        "\u0f73",
        "\uff9e\u0316",
        "\u0301\u200d\u0316",
        "\ufdfa",
        "\u1100\u1161",
        "\u0e01\u0e49",
        "虎",
        "\u200d",
        "\x00",
        "\r",
        " ",
        "\n",
        "\t",
        "\\",
    ),
    *(
        "<",
        "<a ",
        "<b>",
        "<fulltext>",
        "</p><div><p>",
        "<!--",
        "<![CDATA[",
        "&",
        "&#",
        "&amp;",
        '"',
        "'",
        ",",
        ";",
        "[",
        "[],",
        '{"a":',
        "(",
    ),
    *(
        "1",
        "1,",
        "1.",
        "a",
        "A",
        "A. ",
        "Ab ",
        "a-",
        "…",
        "[+",
        "http://",
        "dead ",
        "suspect Ab ",
        "12 comments ",
    ),
]
FORMS = {
    "text": lambda text: json.dumps({"id": "a", "title": "Orvale dam", "text": text}),
    "title": lambda text: json.dumps({"id": "a", "title": text}),
    "date": lambda text: json.dumps({"id": "a", "text": "Orvale dam", "published": text, "lang": text}),
    "csv": lambda text: f'id,text\na,"{text}"\n',
    "rss": lambda text: f"<rss><channel><item><description>{text}</description></item></channel></rss>",
    "page": lambda text: f"<!doctype html><html><body><article><p>{text}</p></article></body></html>",
    "opml": lambda text: f'<opml><body><outline xmlUrl="http://a.example/" text="{text}"/></body></opml>',
    "bare": str,
}


def inputs(rng, count, size):
    """Each piece as a story's text, then `count` mixtures. Each is a form's name, a description, and the bytes."""

    def filled(form, unit):
        return FORMS[form]("a" + unit * (size // len(unit.encode()))).encode()

    for piece in PIECES:
        yield "text", f"text of {piece!a}", filled("text", piece)
    for _ in range(count):
        form, unit = rng.choice(list(FORMS)), "".join(rng.choices(PIECES, k=rng.randint(1, 3)))
        data = filled(form, unit)
        damage = rng.choice(["", "", "", "cut", "flipped", "gzipped"])
        if damage == "cut":
            data = data[: rng.randrange(len(data))]
        elif damage == "flipped":
            at = rng.randrange(min(len(data), 80))
            data = data[:at] + rng.randbytes(2) + data[at + 2 :]
        elif damage == "gzipped":
            data = gzip.compress(data)
        yield form, f"{form} of {unit!a} {damage}", data


def new_tracker():
    tracker = Tracker()
    tracker.add_event({"id": "dam", "examples": [BURST], "sensitivity": 9})
    return tracker


def take(tracker, form, data):
    """Through every stage. Only a TdtError counts as a refusal."""
    with suppress(TdtError):
        if form == "opml":
            feeds_in(data, "the list", lambda problem: None)
        else:
            stories = list(stories_from_bytes(data, None, lambda problem: None))[:100]
            tracker.discover(stories, developments=True)
            for story in stories:
                Tokens(story, language(story.lang, "en")).for_database()


def cost(form, data):
    seconds, tracker = time.process_time(), new_tracker()
    take(tracker, form, data)
    seconds, tracker = time.process_time() - seconds, new_tracker()
    tracemalloc.start()
    take(tracker, form, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inputs", type=int, default=400)
    parser.add_argument("--bytes", type=int, default=250_000)
    arguments = parser.parse_args()
    logging.disable()
    rng = random.Random(arguments.seed)
    words = [
        f"{word}{rng.randrange(300)}" if rng.random() < 0.3 else word
        for word in BURST["text"].split() * 10**4
    ]
    prose = " ".join(words)[: arguments.bytes]
    for _ in range(2):  # the first round loads and compiles
        usual = {form: cost(form, make(prose).encode()) for form, make in FORMS.items()}
    seconds, memory = (max(each) for each in zip(*usual.values(), strict=True))
    # Each tag costs the readers of feeds and pages as much as many words do, so their measure is a feed of headlines.
    items = (f"<item><title>{line}</title></item>" for line in textwrap.wrap(prose, 70))
    feed = f"<rss><channel>{''.join(items)}</channel></rss>"
    tagged = cost("rss", feed.encode())[0] * len(prose) / len(feed)
    ratios = []
    for form, what, data in inputs(rng, arguments.inputs, arguments.bytes):
        its_seconds, its_memory = cost(form, data)
        ratios.append(
            (its_seconds / (tagged if form in ("rss", "page") else seconds), its_memory / memory, what)
        )
        if ratios[-1][0] > SLOWER or ratios[-1][1] > LARGER:
            print("{2}: {0:.0f} times the time, and {1:.0f} times the memory".format(*ratios[-1]), flush=True)
    slowest, largest = max(ratios), max(ratios, key=lambda each: each[1])
    print(
        f"Beside prose in its costliest format, {seconds:.2f} s and {memory / 2**20:.0f} MiB; a feed, {tagged:.2f} s:"
    )
    print(f"the slowest took {slowest[0]:.1f} times as long ({slowest[2]})")
    print(f"the largest took {largest[1]:.1f} times the memory ({largest[2]})")
    sys.exit(slowest[0] > SLOWER or largest[1] > LARGER)


if __name__ == "__main__":
    main()
