"""Where each alert stands, given its story's current state."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from tdtstream.alerts.routing import blank_alert, seconds
from tdtstream.core.decision import Decision
from tdtstream.database import decisions
from tdtstream.database.base import Database
from tdtstream.database.decisions import Filed
from tdtstream.database.deliveries import Entry, Gist
from tdtstream.database.story_state import story_states

Withdrawn = Callable[[Sequence[str]], Container[str]]
"""Given some story ids, returns those that ingest knows to be withdrawn. It may be ahead of the database."""


class Standing(NamedTuple):
    withdrawn: bool
    overtaken: bool
    """The story has a later version."""
    embargo_end: float
    """The later of the ends of this version's embargo and of the latest version's, in Unix seconds."""
    original_withdrawn: bool
    original_corrected: bool
    """It is a copy of a story that has changed since."""

    def marked(self, decision: Decision) -> Decision:
        return {**decision, "original_corrected": True} if self.original_corrected else decision


def standings_of(
    database: Database, alerts: Sequence[Decision], entries: Iterable[Entry], withdrawn: Withdrawn
) -> dict[str, Standing]:
    """Return each alert's standing, by its id.

    The archive worker may be behind, so the alerts and the outbox's `entries` stand in for versions not yet on file.
    """
    story_ids = list({name for each in alerts for name in (each["story_id"], each["copy_of"]) if name})
    decided = decisions.by_story(database, story_ids)
    for alert in [*alerts, *(_as_decision(each.gist) for each in entries)]:
        decided.setdefault(alert["story_id"], []).append(Filed(0, alert))
    states, gone = story_states(database, story_ids, decided), withdrawn(story_ids)

    def standing(alert: Decision) -> Standing:
        state = states[alert["story_id"]]
        return Standing(
            withdrawn=state.withdrawn or alert["story_id"] in gone,
            overtaken=state.overtakes(alert["seq"]),
            embargo_end=max(
                seconds(alert["embargoed"]), state.embargoed.timestamp() if state.embargoed else 0
            ),
            original_withdrawn=state.original_withdrawn or (alert["copy_of"] or "") in gone,
            original_corrected=state.original_corrected,
        )

    return {each["id"]: standing(each) for each in alerts}


def _as_decision(gist: Gist) -> Decision:
    return {
        **blank_alert("", gist.kind, gist.story_id, gist.seq),
        "title": gist.title,
        "copy_of": gist.copy_of,
    }
