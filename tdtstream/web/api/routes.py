"""All of the API's routes."""

from fastapi import APIRouter

from tdtstream.web.api import (
    briefings,
    bulk,
    decisions,
    events,
    feeds,
    health,
    history,
    matches,
    people,
    stories,
    stream,
)
from tdtstream.web.roles import READ_OR_EDIT

router = APIRouter(dependencies=READ_OR_EDIT)
for module in events, bulk, matches, decisions, stories, stream, briefings, feeds, people, history, health:
    router.include_router(module.router)
