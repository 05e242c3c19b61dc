"""A small random newswire whose events share some of their words, so that tracking makes mistakes."""

import random
from datetime import UTC, datetime, timedelta
from itertools import product

import msgspec

from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus
from tdtstream.reading import Labelled

WORDS = ["".join(letters) + "k" for letters in product("bdfgmnpr", "aou", "lmnrtv", "aou")]


def wire(seed=0, size=400):
    """Stories, and their labels. Four events break one after another."""
    draw = random.Random(seed)
    topics = {f"event-{n}": WORDS[15 * n : 15 * n + 25] for n in range(4)}
    stories, labels = [], []
    for at in range(size):
        event = draw.choice(list(topics))
        on = at > 60 + 20 * int(event[-1]) and draw.random() < 0.3
        words = draw.choices(WORDS, k=30) + draw.choices(topics[event], k=draw.randint(3, 16) if on else 2)
        draw.shuffle(words)
        published = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=at)
        stories.append(Story(f"s{at}", " ".join(words[:6]), " ".join(words[6:]), published))
        labels += [Labelled(f"s{at}", event)] * on
    return stories, labels


def corpus(seed=0):
    return Corpus.of(*wire(seed))


def write(folder, stories, labels):
    """The two files, as arguments of a command."""
    folder.mkdir(exist_ok=True)
    (folder / "stories.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(stories))
    rows = ["story_id,event_id", *(f"{label.story_id},{label.event_id}" for label in labels)]
    (folder / "labels.csv").write_text("\n".join(rows))
    return [str(folder / "stories.jsonl"), str(folder / "labels.csv")]
