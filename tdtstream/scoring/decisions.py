"""Turning scores into decisions."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import repeat
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.profile import Profile
from tdtstream.core.vectors import Weighed
from tdtstream.scoring.base import Scores
from tdtstream.scoring.rules import Rules
from tdtstream.scoring.spelling import spell
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.mentions import Mention

_DECIMALS = 6
_BY_EVENT = itemgetter(0)


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the garbage collector. Decisions hold no cycles, but making thousands would trigger it many times."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@without_collection()
def decide(
    profile: Profile, stories: Sequence[Weighed], scores: Scores, everything: bool, now: datetime | None
) -> list[Decision]:
    """Return the decisions, ordered by story and then by event id. Each NO is left out unless `everything`."""
    order = np.argsort(scores.story, kind="stable")
    starts = scores.story[order].searchsorted(np.arange(len(stories) + 1)).tolist()
    names = [run.name for run in profile.runs]
    analyser, models = Analyser.of(profile.analyser), [scores.models[pair] for pair in order.tolist()]
    pairs = list(
        zip(
            [model.id for model in models],
            models,
            (scores.score >= scores.threshold)[order].tolist(),
            scores.score[order].round(_DECIMALS).tolist(),
            scores.threshold[order].round(_DECIMALS).tolist(),
            map(dict, map(zip, repeat(names), scores.runs[order].round(_DECIMALS).tolist())),
            spell(analyser, stories, scores.story[order], scores.terms[order]),
            strict=True,
        )
    )
    decisions: list[Decision] = []
    for weighed, start, end in zip(stories, starts, starts[1:], strict=False):
        if weighed.kind == "retraction":
            decisions.append(blank_decision(weighed, now))
        if start == end or weighed.kind == "retraction":
            continue
        blank, rules = blank_decision(weighed, now), Rules(analyser, weighed)
        story_id, content, kind = weighed.story.id, weighed.edition or weighed.story.content, weighed.kind
        for event_id, model, reached, score, threshold, runs, words in sorted(
            pairs[start:end], key=_BY_EVENT
        ):
            if not rules.is_due(model):
                continue
            objection = rules.objection(model) if reached else None
            yes = reached and not objection
            if yes or everything:
                decision = blank.copy()
                decision["id"] = decision_id(event_id, story_id, content, kind)
                decision["event_id"] = event_id
                decision["event_version"] = model.version
                decision["event_name"] = model.settings.name or event_id
                decision["tags"] = [*model.settings.tags]
                decision["decision"] = "YES" if yes else "NO"
                decision["score"] = score
                decision["threshold"] = threshold
                decision["scores"] = runs
                decision["terms"] = words
                decision["ruled_out"] = objection
                if yes and model.settings.query and (mention := rules.mention(model.settings.query)):
                    show_mention(decision, mention)
                decisions.append(decision)
    return decisions


def show_mention(decision: Decision, mention: Mention) -> None:
    if mention.sentence:
        decision["sentence"], decision["marks"] = mention.sentence, list(map(list, mention.marks))


def said_yes(profile: Profile, stories: Sequence[Weighed], scores: Scores) -> NDArray[np.bool_]:
    """For each pair, whether `decide` gives it a YES."""
    yes = scores.score >= scores.threshold
    for pair in np.flatnonzero(yes).tolist():
        rules = Rules(Analyser.of(profile.analyser), stories[scores.story[pair]])
        yes[pair] = rules.allows(scores.models[pair])
    return yes
