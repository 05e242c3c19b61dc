"""Verdicts that teach an event its breadth, and the stories whose verdicts would teach it most."""

from tdtstream.core.definition import Definition
from tdtstream.engine.registry import Registry
from tdtstream.engine.rescoring import Rescorer


def judge(
    registry: Registry,
    rescorer: Rescorer,
    event_id: str,
    story_id: str,
    yes: bool,
    version: int | None = None,
) -> Definition:
    """Give a verdict, together with where the story stood against the threshold without it."""
    return registry.feedback(event_id, story_id, yes, version)
