"""All of the pages' routes."""

from fastapi import APIRouter, Depends

from . import (
    account,
    briefings,
    channels,
    drafts,
    event,
    examples,
    feeds,
    history,
    home,
    mailing_lists,
    new_event,
    oidc,
    people,
    refresh,
    sending,
    settings,
    sign_in,
    stories,
    subscriptions,
    time_zone,
    timeline,
    watches,
)

router = APIRouter(include_in_schema=False, dependencies=[Depends(refresh.note_counters)])
for module in (
    home,
    feeds,
    stories,
    time_zone,
    timeline,
    briefings,
    drafts,
    sending,
    mailing_lists,
    new_event,
    watches,
    event,
    settings,
    examples,
    refresh,
    sign_in,
    oidc,
    account,
    people,
    subscriptions,
    channels,
    history,
):
    router.include_router(module.router)
