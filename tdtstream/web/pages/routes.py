"""All of the pages' routes."""

from fastapi import APIRouter, Depends

from tdtstream.web.pages import (
    atom,
    breaking,
    briefing,
    examples,
    feeds,
    home,
    matches,
    new_event,
    refresh,
    settings,
    sign_in,
    stories,
    timeline,
)

router = APIRouter(include_in_schema=False, dependencies=[Depends(refresh.note_pulse)])
for module in (
    home,
    feeds,
    stories,
    breaking,
    briefing,
    atom,
    new_event,
    timeline,
    matches,
    settings,
    examples,
    refresh,
    sign_in,
):
    router.include_router(module.router)
