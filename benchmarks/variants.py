"""Wires that are derived from the corpora. Nothing is fitted on them, so they show whether a method carries over."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus
from tdtstream.reading import Labelled

LEAD_WORDS = 12
"""A story without a title is cut to this many words."""


def variants(corpora: Mapping[str, Corpus]) -> Iterator[tuple[str, str, Corpus]]:
    """Yield each variant's kind, the names of the corpora that it is made of, and the wire itself."""
    for name in ("incidents", "headlines", "timelines", "groundfull"):
        yield "Undated", name, undated(corpora[name])
    for name in ("incidents", "chinese", "groundfull", "ecbplus"):
        yield "Titles alone", name, titles_alone(corpora[name])
    for name in ("groundfull", "ecbplus"):
        yield "One event is half", name, half_filled(corpora[name])
    for first, second in (("groundfull", "ecbplus"), ("headlines", "timelines")):
        yield "Two mixed", f"{first}+{second}", mixed(corpora[first], corpora[second])


def undated(corpus: Corpus) -> Corpus:
    stories = [replace(story, published=None) for story in corpus.stories]
    return dataclasses.replace(corpus, stories=stories, analysed={})


def titles_alone(corpus: Corpus) -> Corpus:
    stories = [
        replace(story, title=story.title or " ".join(story.text.split()[:LEAD_WORDS]), text="")
        for story in corpus.stories
    ]
    return dataclasses.replace(corpus, stories=stories, analysed={})


def half_filled(corpus: Corpus) -> Corpus:
    """While the largest event lasts, the other stories are thinned out evenly to as many as that event has."""
    own = max((corpus.yes[event.id] for event in corpus.events or ()), key=len)
    others = sorted(set(range(own[0], own[-1])) - set(own))
    count = min(len(own), len(others))
    dropped = set(others) - {others[at * len(others) // count] for at in range(count)}
    return _relabelled((story for at, story in enumerate(corpus.stories) if at not in dropped), corpus)


def mixed(*corpora: Corpus) -> Corpus:
    """The corpora are interleaved evenly, and each keeps its order and its dates."""
    placed = [(at / len(each.stories), story) for each in corpora for at, story in enumerate(each.stories)]
    return _relabelled((story for _, story in sorted(placed, key=lambda pair: pair[0])), *corpora)


def _relabelled(stories: Iterable[Story], *sources: Corpus) -> Corpus:
    """Keep the labels of the sources' events. Each event's examples are its first four stories that remain."""
    labels = [
        Labelled(story_id=source.stories[at].id, event_id=event.id)
        for source in sources
        for event in source.events or ()
        for at in source.yes[event.id]
    ]
    return Corpus.of(stories, labels)
