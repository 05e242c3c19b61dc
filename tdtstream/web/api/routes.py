"""All of the API's routes."""

from fastapi import APIRouter

from tdtstream.web.api import (
    briefings,
    bulk,
    channels,
    decisions,
    drafts,
    events,
    feeds,
    health,
    history,
    mailing_lists,
    matches,
    people,
    stories,
    stream,
    subscriptions,
    watches,
)
from tdtstream.web.roles import READ_OR_EDIT

router = APIRouter(dependencies=READ_OR_EDIT)
for module in (
    events,
    bulk,
    matches,
    decisions,
    stories,
    stream,
    briefings,
    drafts,
    mailing_lists,
    feeds,
    people,
    history,
    watches,
    subscriptions,
    channels,
    health,
):
    router.include_router(module.router)
