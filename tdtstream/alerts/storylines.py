"""Alerts of storylines that nobody has registered."""

import re
from collections.abc import Iterable, Sequence

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint, StorylineWatch
from tdtstream.alerts.routing import delivery_of
from tdtstream.core.decision import FORMAT, Decision, decision_id
from tdtstream.core.normalising import normalised
from tdtstream.core.storyline import Placement, has_reached
from tdtstream.stores.outbox import Change, Note, Outbox

_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u9fff]"
"""Of the scripts that put spaces between words."""


def enqueue_storylines(
    outbox: Outbox, endpoints: Iterable[Endpoint], placements: Sequence[Placement], now: float
) -> None:
    """Put in each endpoint's outbox the stories of the storylines that it asks for, until it has got one.

    Safe to repeat.
    """
    names = {name for each in placements for name in (each["storyline"], *each["merged"])}
    keys = [key(name) for name in names for key in (notes.storyline_told, notes.storyline_mentions)]
    for endpoint in endpoints:
        if endpoint.storylines and placements:
            change = _change(endpoint.storylines, placements, outbox.notes(endpoint.name, keys), now)
            if change.add or change.notes:
                outbox.apply(endpoint.name, change)


def _change(
    watch: StorylineWatch, placements: Sequence[Placement], known: dict[str, Note], now: float
) -> Change:
    change = Change(now=now)

    def has(key: str) -> bool:
        return key in known or key in change.notes

    for placement in placements:
        name, alert, note = placement["storyline"], _alert(placement), Note(placement["seq"])
        for key in (notes.storyline_told, notes.storyline_mentions):
            if any(has(key(absorbed)) for absorbed in placement["merged"]):
                change.notes[key(name)] = note
        if placement["kind"] != "live":
            change.notes[notes.latest(alert)] = note
        if placement["kind"] == "retraction" or has(notes.storyline_told(name)):
            continue
        if watch.words and _mentions(f"{placement['title']}\n{placement['text']}", watch.words):
            change.notes[notes.storyline_mentions(name)] = note
        is_wanted = not watch.words or has(notes.storyline_mentions(name))
        if (
            is_wanted
            and not placement["backlog"]
            and has_reached(placement, watch.sources, watch.within_seconds)
        ):
            change.add.append(delivery_of(alert, now))
    return change


def _mentions(text: str, phrases: Sequence[str]) -> bool:
    """As whole words, in any case."""
    text = normalised("NFKC", text).casefold()
    spelt = (r"\s+".join(map(re.escape, normalised("NFKC", each).casefold().split())) for each in phrases)
    return any(re.search(rf"(?<!{_LETTER}){phrase}(?!{_LETTER})", text) for phrase in spelt)


def _alert(placement: Placement) -> Decision:
    """It has the form of a decision, so that it takes the same way out."""
    return Decision(
        format=FORMAT,
        id=decision_id("", placement["story_id"], placement["id"], "storyline"),
        kind="storyline",
        story_id=placement["story_id"],
        seq=placement["seq"],
        event_id=None,
        event_version=None,
        event_name=None,
        tags=[],
        decision="YES",
        score=None,
        threshold=None,
        scores={},
        terms=[],
        ruled_out=None,
        title=placement["title"],
        url=placement["url"],
        source=placement["source"],
        published=placement["published"],
        embargoed=placement["embargoed"],
        copy_of=placement["copy_of"],
        arrived_at=placement["arrived_at"],
        decided_at=None,
        storyline=placement["storyline"],
        outlets=placement["outlets"],
    )
