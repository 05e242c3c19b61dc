"""All of the API's routes."""

from fastapi import APIRouter

from tdtstream.web.api import briefings, decisions, events, feeds, health, history, people, stories, stream
from tdtstream.web.roles import READ_OR_EDIT

router = APIRouter(dependencies=READ_OR_EDIT)
for module in events, decisions, stories, stream, briefings, feeds, people, history, health:
    router.include_router(module.router)
