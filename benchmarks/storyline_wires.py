"""The wires on which storylines are measured: the corpora, and variants of them that no constant is fitted on."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.storylines import labels_of
from tdtstream.reading import read_labels, read_stories

Wire = list[tuple[Story, str | None]]
"""Stories in order, each with its event if it has one."""

CORPORA = ("incidents", "headlines", "chinese", "groundfull", "ecbplus", "dtels", "crisistweets")
BROAD_CORPORA = ("timelines", "wikievents")
"""Their labels name subjects that last for years. They take part in the fit, but not in the mean."""

_RELATED = {f"timelines/{event}" for event in ("IraqWar", "EgyptianProtest", "LibyaWar", "SyrianCrisis")}


def read(folder: Path) -> Wire:
    """Ids and events are prefixed with the corpus's name, so that corpora can be mixed."""
    corpus = Corpus.of(read_stories(folder / "stories.jsonl.gz"), read_labels(folder / "labels.csv"))
    events = {at: f"{folder.name}/{event}" for at, event in labels_of(corpus).items()}
    return [
        (replace(story, id=f"{folder.name}/{story.id}"), events.get(at))
        for at, story in enumerate(corpus.stories)
    ]


def variants(corpora: dict[str, Wire]) -> Iterator[tuple[str, tuple[str, ...], Wire]]:
    """Yield each variant's name, the corpora that it is made of, and its stories."""
    for name, wire in corpora.items():
        if any(story.published for story, _ in wire):
            yield "undated", (name,), _undated(wire)
            yield "a second apart", (name,), _a_second_apart(wire)
    for name in ("incidents", "groundfull", "ecbplus", "chinese", "dtels"):
        titles = [(replace(story, title=story.headline, text=""), event) for story, event in corpora[name]]
        yield "titles alone", (name,), titles
    for name in ("headlines", "groundfull", "chinese", "crisistweets", "timelines"):
        yield "one event fills half", (name,), _half_one_event(corpora[name])
    for pair in (("groundfull", "ecbplus"), ("incidents", "headlines")):
        yield "mixed", pair, _mixed(*(corpora[name] for name in pair))
    long = _undated(corpora["timelines"])
    two = ([each for each in long if each[1] == event] for event in _largest(long, 2))
    yield "two very large events", ("timelines",), _mixed(*two)
    related = [each for each in long if each[1] in _RELATED]
    yield "four related large events", ("timelines",), related
    yield "four related large events, shuffled", ("timelines",), _shuffled(related)
    yield "shuffled", ("incidents",), _shuffled(_undated(corpora["incidents"]))


def _undated(wire: Wire) -> Wire:
    return [(replace(story, published=None), event) for story, event in wire]


def _a_second_apart(wire: Wire) -> Wire:
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return [
        (replace(story, published=start + timedelta(seconds=at)), event)
        for at, (story, event) in enumerate(wire)
    ]


def _largest(wire: Wire, count: int) -> list[str]:
    return [event for event, _ in Counter(event for _, event in wire if event).most_common(count)]


def _half_one_event(wire: Wire) -> Wire:
    """The largest event, and as many of the other stories."""
    (largest,) = _largest(wire, 1)
    others = [at for at, (_, event) in enumerate(wire) if event != largest]
    kept = {others[place] for place in np.linspace(0, len(others) - 1, len(wire) - len(others), dtype=int)}
    return [each for at, each in enumerate(wire) if each[1] == largest or at in kept]


def _mixed(*wires: Wire) -> Wire:
    """Interleave the wires evenly. Each keeps its order and its dates."""
    placed = [(at / len(wire), each) for wire in wires for at, each in enumerate(wire)]
    return [each for _, each in sorted(placed, key=lambda pair: pair[0])]


def _shuffled(wire: Wire) -> Wire:
    return [wire[at] for at in np.random.default_rng(0).permutation(len(wire))]
