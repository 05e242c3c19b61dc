"""Queue an alert when enough independent sources report a storyline, which needs no registered event."""

import re
from collections.abc import Iterable, Sequence

from tdtstream.alerts.endpoints import Endpoint, StorylineWatch
from tdtstream.alerts.routing import blank_alert, delivery_of
from tdtstream.core.decision import Decision, decision_id
from tdtstream.core.normalising import normalised
from tdtstream.core.storyline import Placement, has_reached
from tdtstream.database.base import Database
from tdtstream.database.outbox import Outbox

_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u9fff]"
"""A letter or digit of a script that puts spaces between words, so not Thai, Lao, Japanese or Chinese."""


def enqueue_storylines(
    database: Database, endpoints: Iterable[Endpoint], placements: Sequence[Placement], now: float
) -> None:
    """Queue each story of a storyline that an endpoint watches, until one has been delivered. Safe to repeat."""
    for endpoint in endpoints:
        if endpoint.storylines and placements:
            with (outbox := Outbox(database, endpoint.name)).changing():
                _add(outbox, endpoint.storylines, placements, now)


def _add(outbox: Outbox, watch: StorylineWatch, placements: Sequence[Placement], now: float) -> None:
    marks = outbox.storyline_marks(
        {name for each in placements for name in (each["storyline"], *each["merged"])}
    )
    alerts = []
    for placement in placements:
        name = placement["storyline"]
        for mark in ("delivered", "mentioned"):
            if any((absorbed, mark) in marks for absorbed in placement["merged"]):
                marks.add((name, mark))
        if placement["kind"] == "retraction" or (name, "delivered") in marks:
            continue
        if watch.words and _mentions(f"{placement['title']}\n{placement['text']}", watch.words):
            marks.add((name, "mentioned"))
        is_wanted = (not watch.words or (name, "mentioned") in marks) and not placement["backlog"]
        if is_wanted and has_reached(placement, watch.sources, watch.within_seconds):
            alerts.append(delivery_of(_alert(placement), now))
    outbox.mark_storylines(marks, now)
    outbox.add(alerts)
    # A later version cancels the alert for an earlier one, even if it leaves the storyline.
    if latest := {each["story_id"]: each["seq"] for each in placements if each["kind"] != "live"}:
        outdated = [
            each
            for each in outbox.waiting_for(latest)
            if each.decision["kind"] == "storyline"
            and each.decision["seq"] < latest[each.decision["story_id"]]
        ]
        outbox.move(outdated, "suppressed", now)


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
