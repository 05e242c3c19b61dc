"""Explains why a story did or did not match an event."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from tdtstream.core.decision import Decision, Marks
from tdtstream.core.definition import Definition
from tdtstream.core.vectors import Weighed, is_after
from tdtstream.database.match import Match
from tdtstream.desk.desk import Desk
from tdtstream.engine.rescore.evidence import Word, evidence
from tdtstream.scoring.rules import Rules
from tdtstream.scoring.watches import Watch
from tdtstream.text.analyser import Analyser

AFFECTS_DECISIONS = {
    "examples": "the examples",
    "counter_examples": "the counter-examples",
    "verdicts": "the verdicts",
    "query": "the query",
    "sensitivity": "the sensitivity",
    "require": "the required words",
    "exclude": "the excluded words",
    "sources": "the sources",
    "exclude_sources": "the excluded sources",
    "follow": "whether it follows the story",
    "expires": "the end date",
}
"""The parts of an event that affect its decisions, each with its name in a sentence."""


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    """The reasons why a story did or did not match an event.

    `decision`, the scores and the words are for the event as it is now. `matched` says whether the story is
    one of the event's matches, and `filed` is the archived decision on it.

    `sensitivity` is the lowest at which the score reaches the threshold. `changes` lists how the event has changed
    since the story arrived. Each word in `words_for` adds its weight to the story's cosine with the examples.
    `words_against` are in the story but in no example, and `words_missing` are in the examples but not in the story.
    In those two lists, a weight is the word's share of its vector.

    For a watch, the three lists hold the query's phrases: those found, those excluded but found, and those not found.
    `sentence` and `marks` show the mention, as in a decision.
    """

    event_id: str
    story_id: str
    title: str
    summary: str
    matched: bool
    decision: str
    score: float
    threshold: float
    scores: dict[str, float]
    sensitivity: int | None
    reasons: list[str]
    changes: list[str]
    words_for: list[Word]
    words_against: list[Word]
    words_missing: list[Word]
    filed: Decision | None
    sentence: str = ""
    marks: Marks = []


def story_of(desk: Desk, event: Definition, story_id: str) -> Weighed:
    """The story's current version, or else the copy that the event holds. Raises NotFound."""
    if desk.store.find(story_id) or desk.archive.story(story_id):
        return desk.story(story_id)
    example = desk.registry.example(event.id, story_id)
    return Weighed(example.story, example.vector, example.seq, event.analyser)


def explain(desk: Desk, event_id: str, story_id: str) -> Explanation:
    event = desk.registry.get(event_id)
    story = story_of(desk, event, story_id)
    analyser = Analyser.of(desk.profile.analyser)
    now = desk.rescorer.decide_in_context(event, story)
    score, threshold = now["score"] or 0.0, now["threshold"] or 0.0
    rules, sensitivity = Rules(analyser, story), None
    if event.is_watch:
        outcome = "It matches the query." if score >= threshold else "It does not match the query."
        objections = Watch.of(event).objections(rules)
    else:
        thresholds = desk.rescorer.thresholds(event)
        sensitivity = min((step for step, bar in thresholds.items() if score >= bar), default=None)
        outcome = _score_reason(score >= threshold, sensitivity)
        objections = rules.objections(desk.rescorer.model(event))
    match = desk.matches.of_stories(event_id, [story_id]).get(story_id)
    filed = (
        match.decision
        if match and match.decision["decision"] == "YES" and match.decision["score"] is not None
        else None
    )
    would_match = now["decision"] == "YES" and not arrived_after_expiry(event, story)
    return Explanation(
        event_id=event_id,
        story_id=story_id,
        title=story.story.headline,
        summary=_summary(event, story_id, match, would_match),
        matched=bool(match and match.standing),
        decision=now["decision"],
        score=score,
        threshold=threshold,
        scores=now["scores"],
        sensitivity=sensitivity,
        reasons=[
            outcome,
            *(f"It is ruled out: {objection}." for objection in objections),
            *_timing_reasons(event, story, filed, would_match),
            *_other_reasons(desk, event, story, match),
        ],
        changes=list(_changes(event, story)),
        filed=filed,
        sentence=now.get("sentence", ""),
        marks=now.get("marks", []),
        **evidence(analyser, event, desk.rescorer, story),
    )


def arrived_after_expiry(event: Definition, story: Weighed) -> bool:
    """A story from before the event was registered never counts as late, since a backfill ignores the expiry."""
    return is_after(story, event.settings.expires) and story.seq > (event.registered or 0)


def _summary(event: Definition, story_id: str, match: Match | None, would_match: bool) -> str:
    for role, examples in ("examples", event.examples), ("counter-examples", event.counter_examples):
        if any(example.story.id == story_id for example in examples):
            return f"This story is one of the {role}"
    verdicts = {verdict.example.story.id: verdict.yes for verdict in event.verdicts}
    if (verdict := match.verdict if match else verdicts.get(story_id)) is not None:
        return "This story is confirmed" if verdict else "This story is rejected"
    if match is None:
        return "This story did not match, but would now" if would_match else "This story does not match"
    if match.original_withdrawn:
        return "This story matched, but its original is withdrawn"
    if match.original_corrected:
        return "This story matched, but its original has been corrected"
    if not match.standing:
        return "An earlier version matched, but this one did not"
    return "This story matches" if would_match else "This story matched, but would not now"


def _score_reason(reached: bool, sensitivity: int | None) -> str:
    if reached:
        return "Its score reaches the threshold."
    if sensitivity:
        return f"Its score is below the threshold, which it would reach at sensitivity {sensitivity}."
    return "Its score is below the threshold at every sensitivity."


def _timing_reasons(
    event: Definition, story: Weighed, filed: Decision | None, would_match: bool
) -> Iterator[str]:
    if any(example.story.id == story.story.id for example in (*event.examples, *event.counter_examples)):
        yield "It is one of the stories that define the event, and those raise no alert."
        return
    if filed:
        how = "by a backfill, which alerts nobody" if filed["kind"] == "backfill" else "when it arrived"
        scored = f", with {filed['score']:.2f} against {filed['threshold']:.2f}" if filed["scores"] else ""
        yield f"It was matched {how}{scored}."
        return
    early, late = story.seq <= (event.registered or 0), arrived_after_expiry(event, story)
    paused = not early and _was_paused(event, story.seq)
    if early:
        yield "It came before the event was registered" + (
            ": a backfill would find it." if would_match else "."
        )
    if paused:
        yield "It came while the event was paused."
    if late:
        yield "It came after the event had expired."
    if would_match and not (early or paused):
        yield "No match is on file: the event has changed since the story arrived."


def _was_paused(event: Definition, seq: int) -> bool:
    if earlier := [edit for edit in event.edits if edit.seq < seq]:
        return earlier[-1].paused
    if event.edits:
        return event.edits[0].paused != ("paused" in event.edits[0].what)
    return event.settings.paused


def _other_reasons(desk: Desk, event: Definition, story: Weighed, match: Match | None) -> Iterator[str]:
    for verdict in event.verdicts:
        if verdict.example.story.id == story.story.id and not event.is_watch:
            yield f"It has been judged {'on' if verdict.yes else 'not on'} the event, and its score reflects that."
    if match and match.judged not in (None, story.story.id):
        yield f"The verdict on {match.judged} holds for it too."
    if story.copy_of:
        yield f"It is a copy of {story.copy_of}."
    if (embargo := story.story.embargoed) and embargo > datetime.now(embargo.tzinfo):
        yield "It is under embargo, which holds back any alert."
    if story.story.backlog:
        yield "It was already old when its feed was first read, so it alerts nobody."
    if match and not desk.matches.stories([match]) and not desk.store.find(story.story.id):
        yield "Its text is not on file, so the score is that of its headline."
    if event.settings.paused:
        yield "The event is paused."


def _changes(event: Definition, story: Weighed) -> Iterator[str]:
    if story.seq <= (event.registered or 0):
        return
    edits = [edit for edit in event.edits if edit.seq >= story.seq]
    if changed := [
        said for name, said in AFFECTS_DECISIONS.items() if any(name in edit.what for edit in edits)
    ]:
        yield f"Someone changed {' and '.join(filter(None, [', '.join(changed[:-1]), changed[-1]]))}."
    if toggles := [edit for edit in edits if "paused" in edit.what]:
        yield f"The event was {'paused' if toggles[-1].paused else 'resumed'}."
    if learned := sum(example.seq > story.seq for example in event.learned):
        yield f"The event has learned from {learned} later {'match' if learned == 1 else 'matches'}."
