"""The fields of a decision that come from its story alone."""

from datetime import datetime

from tdtstream.core.decision import FORMAT, Decision, decision_id, iso
from tdtstream.core.vectors import Weighed


def blank_decision(weighed: Weighed, now: datetime | None) -> Decision:
    """Make a NO for the story with no event. A retraction is published as just that."""
    story = weighed.story
    kind = weighed.kind
    blank: Decision = {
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
    if story.backlog:
        blank["backlog"] = True
    return blank
