"""A draft: an editor's version of a briefing. It stays stored after it has been sent."""

import secrets
from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal

import msgspec
from more_itertools import map_reduce
from msgspec.structs import replace

from tdtstream.briefing.model import Briefing, BriefingItem, BriefingSection

FORMAT = 1
MOST_ITEMS = 100
OTHER_NEWS = "Other news"
"""The heading of the items that belong to no event."""

DraftState = Literal["draft", "scheduled", "sent", "discarded"]
"""A draft is `sent` from the moment when its mails are queued."""


class DraftItem(msgspec.Struct, frozen=True, kw_only=True):
    """An item of a draft. `report` is what the story says, and the fields after it are set by the editor."""

    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    event_name: str
    report: BriefingItem
    headline: str = ""
    """If it is not empty, it replaces the story's headline."""
    comment: str = ""
    top: bool = False
    """Whether it is also listed among the top stories."""

    @property
    def shown(self) -> BriefingItem:
        item = replace(self.report, comment=self.comment)
        return replace(item, headline=self.headline, key_moment=False) if self.headline else item


class Sending(msgspec.Struct, frozen=True, kw_only=True):
    """An editor's order to send a draft."""

    list_id: str
    list_name: str
    at: datetime
    by: str
    desk_url: str
    """The address at which recipients reach the desk to unsubscribe."""


class Draft(msgspec.Struct, frozen=True, kw_only=True):
    """An editor's version of a briefing. `version` rises with every change.

    `event` or `tag` says which automatic briefing the draft started from.
    """

    format: int = FORMAT
    id: str
    version: int = 0
    state: DraftState = "draft"
    changed: datetime
    changed_by: str
    title: str
    introduction: str = ""
    event: str = ""
    tag: str = ""
    first_day: date
    last_day: date
    time_zone: str
    items: list[DraftItem]
    """Items of the same event are adjacent."""
    dropped: list[DraftItem] = []
    """The items that were dropped last, which can be put back with their headlines and comments."""
    sending: Sending | None = None
    problem: str = ""
    """Why it was not sent at its set time."""

    @property
    def is_open(self) -> bool:
        """Whether it can still be changed."""
        return self.state in ("draft", "scheduled")

    def as_briefing(self, items: list[DraftItem]) -> Briefing:
        """Build a briefing from the given items. Its period is widened to include every item's day."""
        sections = [
            BriefingSection(own[0].report.event_id, own[0].event_name, [item.shown for item in own])
            for own in by_event(items)
        ]
        days = [self.first_day, self.last_day, *(item.report.day for item in items)]
        top = [item.shown for item in items if item.top]
        return Briefing(self.title, min(days), max(days), self.time_zone, sections, 0, top, self.introduction)


def by_event(items: Iterable[DraftItem]) -> list[list[DraftItem]]:
    """Group the items by event. The groups are in the order of their first items."""
    return list(map_reduce(items, lambda item: item.report.event_id).values())
