"""Scores to decisions."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from tdtstream.decision import FORMAT, Decision, decision_id, iso
from tdtstream.profile import Profile
from tdtstream.scoring.base import Scores
from tdtstream.scoring.rules import Rules
from tdtstream.vectors import Weighed

_DECIMALS = 6


def decide(
    profile: Profile, stories: Sequence[Weighed], scores: Scores, everything: bool, now: datetime | None
) -> list[Decision]:
    """In story order, and for one story in the order of the events' ids. NO is left out unless `everything`."""
    names = [run.name for run in profile.runs]
    reached = (scores.score >= scores.threshold).tolist()
    runs, score, threshold = (
        np.round(column, _DECIMALS).tolist() for column in (scores.runs, scores.score, scores.threshold)
    )
    terms, models = scores.terms.tolist(), scores.models
    pairs: list[list[int]] = [[] for _ in stories]
    for pair, story in enumerate(scores.story.tolist()):
        pairs[story].append(pair)

    decisions: list[Decision] = []
    for weighed, own in zip(stories, pairs, strict=True):
        if weighed.kind == "retraction":
            decisions.append(_blank(weighed, now))
        if not own or weighed.kind == "retraction":
            continue
        blank, rules = _blank(weighed, now), Rules(profile.analyser, weighed)
        story_id, content, kind = weighed.story.id, weighed.story.content, weighed.kind
        spell = profile.analyser.spellings(weighed.story).get
        for pair in sorted(own, key=lambda pair: models[pair].id):
            model = models[pair]
            settings = model.settings
            if not rules.is_due(model):
                continue
            objection = rules.objection(model) if reached[pair] else None
            yes = reached[pair] and not objection
            if yes or everything:
                decision = blank.copy()
                decision["id"] = decision_id(model.id, story_id, content, kind)
                decision["event_id"] = model.id
                decision["event_version"] = model.version
                decision["event_name"] = settings.name or model.id
                decision["tags"] = list(settings.tags)
                decision["decision"] = "YES" if yes else "NO"
                decision["score"] = score[pair]
                decision["threshold"] = threshold[pair]
                decision["scores"] = dict(zip(names, runs[pair], strict=False))
                decision["terms"] = [word for term in terms[pair] if term and (word := spell(term))]
                decision["ruled_out"] = objection
                decisions.append(decision)
    return decisions


def said_yes(profile: Profile, stories: Sequence[Weighed], scores: Scores) -> NDArray[np.bool_]:
    """For each pair, whether `decide` gives it a YES."""
    yes = scores.score >= scores.threshold
    for pair in np.flatnonzero(yes).tolist():
        rules, model = Rules(profile.analyser, stories[scores.story[pair]]), scores.models[pair]
        yes[pair] = rules.is_due(model) and not rules.objection(model)
    return yes


def _blank(weighed: Weighed, now: datetime | None) -> Decision:
    """A NO with no event, which is also what a retraction is."""
    story = weighed.story
    kind = weighed.kind
    return {
        "format": FORMAT,
        "id": decision_id("", story.id, story.content, kind),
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
        "title": story.title,
        "url": story.url,
        "source": story.source,
        "published": iso(story.published),
        "embargoed": iso(story.embargoed),
        "copy_of": weighed.copy_of,
        "arrived_at": iso(weighed.arrived),
        "decided_at": iso(now),
    }
