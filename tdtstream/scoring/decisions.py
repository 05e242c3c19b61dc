"""Scores to decisions."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, pairwise, repeat

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.decision import FORMAT, Decision, decision_id, iso
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed, offsets
from tdtstream.scoring.base import Scores
from tdtstream.scoring.formulas import Indices
from tdtstream.scoring.model import Model
from tdtstream.scoring.rules import Rules
from tdtstream.text.analyser import Analyser, plain
from tdtstream.text.scanner import Terms

_DECIMALS = 6


@contextmanager
def _without_collection() -> Iterator[None]:
    """Decisions hold no cycles, yet making thousands would have Python search every model for some, again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_collection()
def decide(
    profile: Profile, stories: Sequence[Weighed], scores: Scores, everything: bool, now: datetime | None
) -> list[Decision]:
    """In story order, and for one story in the order of the events' ids. NO is left out unless `everything`."""
    order = np.argsort(scores.story, kind="stable")
    starts = scores.story[order].searchsorted(np.arange(len(stories) + 1)).tolist()
    names = [run.name for run in profile.runs]
    pairs = list(
        zip(
            map(scores.models.__getitem__, order.tolist()),
            (scores.score >= scores.threshold)[order].tolist(),
            scores.score[order].round(_DECIMALS).tolist(),
            scores.threshold[order].round(_DECIMALS).tolist(),
            map(dict, map(zip, repeat(names), scores.runs[order].round(_DECIMALS).tolist())),
            _words(Analyser.of(profile.analyser), stories, scores.story[order], scores.terms[order]),
            strict=True,
        )
    )
    decisions: list[Decision] = []
    for weighed, start, end in zip(stories, starts, starts[1:], strict=False):
        if weighed.kind == "retraction":
            decisions.append(blank_decision(weighed, now))
        if start == end or weighed.kind == "retraction":
            continue
        blank, rules = blank_decision(weighed, now), Rules(Analyser.of(profile.analyser), weighed)
        story_id, content, kind = weighed.story.id, weighed.edition or weighed.story.content, weighed.kind
        for model, reached, score, threshold, runs, words in sorted(pairs[start:end], key=_event_id):
            if not rules.is_due(model):
                continue
            objection = rules.objection(model) if reached else None
            yes = reached and not objection
            if yes or everything:
                decision = blank.copy()
                decision["id"] = decision_id(model.id, story_id, content, kind)
                decision["event_id"] = model.id
                decision["event_version"] = model.version
                decision["event_name"] = model.settings.name or model.id
                decision["tags"] = [*model.settings.tags]
                decision["decision"] = "YES" if yes else "NO"
                decision["score"] = score
                decision["threshold"] = threshold
                decision["scores"] = runs
                decision["terms"] = words
                decision["ruled_out"] = objection
                decisions.append(decision)
    return decisions


def _event_id(pair: tuple[Model, *tuple[object, ...]]) -> str:
    return pair[0].id


def _words(analyser: Analyser, stories: Sequence[Weighed], owners: Indices, terms: Terms) -> list[list[str]]:
    """Each row of terms, as the story that owns the row last spells them."""
    if not len(owners):
        return []
    spellers = np.unique(owners)
    marked, spelt = zip(*[analyser.spelt(stories[at].story) for at in spellers.tolist()], strict=True)
    keys = np.repeat(spellers << 32, [len(own) for own in marked]) | plain(np.concatenate(marked))
    order = np.argsort(keys, kind="stable")
    keys, wanted = np.append(-1, keys[order]), owners[:, None] << 32 | terms
    at = keys.searchsorted(wanted, side="right") - 1
    known = keys[at] == wanted
    every_word = list(chain.from_iterable(spelt))
    words = list(map(every_word.__getitem__, order[at[known] - 1].tolist()))
    return [words[start:end] for start, end in pairwise(offsets(known.sum(axis=1)).tolist())]


def said_yes(profile: Profile, stories: Sequence[Weighed], scores: Scores) -> NDArray[np.bool_]:
    """For each pair, whether `decide` gives it a YES."""
    yes = scores.score >= scores.threshold
    for pair in np.flatnonzero(yes).tolist():
        rules, model = Rules(Analyser.of(profile.analyser), stories[scores.story[pair]]), scores.models[pair]
        yes[pair] = rules.is_due(model) and not rules.objection(model)
    return yes


def blank_decision(weighed: Weighed, now: datetime | None) -> Decision:
    """A NO with no event, which is also what a retraction is."""
    story = weighed.story
    kind = weighed.kind
    return {
        "format": FORMAT,
        "id": decision_id("", story.id, weighed.edition or story.content, kind),
        "kind": kind,
        "story_id": story.id,
        "seq": weighed.seq,
        "event_id": None,
        "event_version": None,
        "event_name": None,
        "tags": [],
        "decision": "NO",
        "score": None,
        "threshold": None,
        "scores": {},
        "terms": [],
        "ruled_out": None,
        "title": story.headline,
        "url": story.url,
        "source": story.source,
        "published": iso(story.published),
        "embargoed": iso(story.embargoed),
        "copy_of": weighed.copy_of,
        "arrived_at": iso(weighed.arrived),
        "decided_at": iso(now),
    }
