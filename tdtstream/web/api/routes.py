"""All of the API's routes."""

from fastapi import APIRouter

from tdtstream.web.api import briefings, decisions, events, feeds, health, stories, stream

router = APIRouter()
for module in events, decisions, stories, stream, briefings, feeds, health:
    router.include_router(module.router)
