"""Queue an alert when enough independent sources report a storyline, which needs no registered event."""

import re
from collections.abc import Iterable, Sequence

from tdtstream.alerts import notes
from tdtstream.alerts.endpoints import Endpoint, StorylineWatch
from tdtstream.alerts.routing import blank_alert, delivery_of
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.normalising import normalised
from tdtstream.core.storyline import Placement, has_reached
from tdtstream.stores.outbox import Change, Note, Outbox

_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u9fff]"
"""A letter or digit of a script that puts spaces between words, so not Thai, Lao, Japanese or Chinese."""


def enqueue_storylines(
    outbox: Outbox, endpoints: Iterable[Endpoint], placements: Sequence[Placement], now: float
) -> None:
    """Queue each story of a storyline that an endpoint watches, until one has been delivered. Safe to repeat."""
    names = {name for each in placements for name in (each["storyline"], *each["merged"])}
    keys = [key(name) for name in names for key in (notes.storyline_delivered, notes.storyline_mentions)]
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
        for key in (notes.storyline_delivered, notes.storyline_mentions):
            if any(has(key(absorbed)) for absorbed in placement["merged"]):
                change.notes[key(name)] = note
        if placement["kind"] != "live":
            change.notes[notes.latest(alert)] = note
        if placement["kind"] == "retraction" or has(notes.storyline_delivered(name)):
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
    """Whether the text has one of the phrases as whole words, ignoring case."""
    text = normalised("NFKC", text).casefold()
    patterns = (r"\s+".join(map(re.escape, normalised("NFKC", each).casefold().split())) for each in phrases)
    return any(re.search(rf"(?<!{_LETTER}){phrase}(?!{_LETTER})", text) for phrase in patterns)


def _alert(placement: Placement) -> Decision:
    """A storyline alert has the form of a decision, so that it is queued and sent like any other alert."""
    alert_id = decision_id("", placement["story_id"], placement["id"], "storyline")
    return {
        **blank_alert(alert_id, "storyline", placement["story_id"], placement["seq"]),
        "title": placement["title"],
        "url": placement["url"],
        "source": placement["source"],
        "published": placement["published"],
        "embargoed": placement["embargoed"],
        "copy_of": placement["copy_of"],
        "arrived_at": placement["arrived_at"],
        "storyline": placement["storyline"],
        "outlets": placement["outlets"],
    }
