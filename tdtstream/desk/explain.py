"""Why a story did or did not match an event."""

from collections.abc import Mapping

import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.definition import Definition
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.desk.desk import Desk
from tdtstream.text.analyser import Analyser

WORDS = 8


class Word(msgspec.Struct, frozen=True):
    word: str
    weight: float


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    """A story decided against an event as the event is now.

    `filed` is the match that was published at the time, if there was one. `sensitivity` is the lowest at which
    the score reaches the threshold. A word in `words_for` adds its weight to the story's cosine with the
    examples. `words_against` are the story's that no example has, and `words_missing` the examples' that the
    story lacks, each with its share of its own vector.
    """

    event_id: str
    story_id: str
    title: str
    decision: str
    score: float
    threshold: float
    scores: dict[str, float]
    sensitivity: int | None
    reasons: list[str]
    words_for: list[Word]
    words_against: list[Word]
    words_missing: list[Word]
    filed: Decision | None


def explain(desk: Desk, event_id: str, story_id: str) -> Explanation:
    event, story = desk.registry.get(event_id), desk.recent.get(story_id)
    (decision,) = desk.rescorer.decide(event, [story])
    score = decision["score"] or 0.0
    matches = (each.decision for each in desk.archive.of(event_id))
    filed = next((match for match in matches if match["story_id"] == story_id), None)
    reached = [step for step, threshold in desk.rescorer.thresholds(event).items() if score >= threshold]

    spellings: dict[int, str] = {}
    for each in (*(example.story for example in event.positives), story.story):
        spellings |= Analyser.of(desk.profile.analyser).spellings(each)
    own, centroid = _weights(story.vector), _weights(desk.rescorer.model(event).centroid)
    return Explanation(
        event_id=event_id,
        story_id=story_id,
        title=story.story.title,
        decision=decision["decision"],
        score=score,
        threshold=decision["threshold"] or 0.0,
        scores=decision["scores"],
        sensitivity=min(reached, default=None),
        reasons=_reasons(event, story, decision, filed, min(reached, default=None)),
        words_for=_heaviest(
            {term: own[term] * centroid[term] for term in own if term in centroid}, spellings
        ),
        words_against=_heaviest(_shares(own, without=centroid), spellings),
        words_missing=_heaviest(_shares(centroid, without=own), spellings),
        filed=filed,
    )


def _reasons(
    event: Definition, story: Weighed, decision: Decision, filed: Decision | None, sensitivity: int | None
) -> list[str]:
    settings, yes, reasons = event.settings, decision["decision"] == "YES", []
    if decision["ruled_out"]:
        reasons.append(f"Its score is enough, but {decision['ruled_out']}.")
    elif yes:
        reasons.append("Its score reaches the threshold.")
    elif sensitivity:
        reasons.append(
            f"Its score is below the threshold, which it would reach at sensitivity {sensitivity}."
        )
    else:
        reasons.append("Its score is below the threshold at every sensitivity.")

    verdicts = {verdict.example.story.id: verdict.yes for verdict in event.verdicts}
    if any(example.story.id == story.story.id for example in (*event.examples, *event.counter_examples)):
        reasons.append("It is one of the stories that define the event, and those raise no alert.")
    elif filed:
        how = "by a backfill, which alerts nobody" if filed["kind"] == "backfill" else "when it arrived"
        reasons.append(f"It was matched {how}, with {filed['score']:.2f} against {filed['threshold']:.2f}.")
    elif story.seq <= (event.registered or 0):
        reasons.append(
            "It came before the event was registered" + (": a backfill would find it." if yes else ".")
        )
    elif settings.expires and story.arrived and story.arrived > settings.expires:
        reasons.append("It came after the event had expired.")
    elif yes:
        reasons.append("No match is on file: when it arrived, the event was paused or not as it is now.")
    if story.story.id in verdicts:
        reasons.append(f"It has been judged {'on' if verdicts[story.story.id] else 'not on'} the event.")
    if story.copy_of:
        reasons.append(f"It is a copy of {story.copy_of}.")
    if settings.paused:
        reasons.append("The event is paused.")
    return reasons


def _weights(vector: Vector) -> dict[int, float]:
    return dict(zip(vector.terms.tolist(), vector.weights.tolist(), strict=True))


def _shares(weights: Mapping[int, float], without: Mapping[int, float]) -> dict[int, float]:
    total = sum(weight**2 for weight in weights.values())
    return {term: weight**2 / total for term, weight in weights.items() if weight and term not in without}


def _heaviest(weights: Mapping[int, float], spellings: Mapping[int, str]) -> list[Word]:
    terms = sorted(weights.keys() & spellings.keys(), key=lambda term: (-weights[term], term))
    return [Word(spellings[term], round(weights[term], 4)) for term in terms[:WORDS]]
