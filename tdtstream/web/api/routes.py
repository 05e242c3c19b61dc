"""All of the API's routes."""

from fastapi import APIRouter

from tdtstream.web.api import briefings, decisions, events, feeds, health, losses, stories, storylines, stream

router = APIRouter()
for module in events, decisions, stories, stream, briefings, storylines, feeds, health, losses:
    router.include_router(module.router)
