"""An editor's changes to a draft: apply them, and merge them with those that a colleague saved meanwhile."""

import re
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import msgspec
from more_itertools import flatten
from msgspec.structs import replace

from tdtstream.briefing.draft import MOST_ITEMS, Draft, DraftItem, by_event
from tdtstream.briefing.model import BriefingItem
from tdtstream.briefing.writing import one_line
from tdtstream.core.errors import BadInput

LONGEST = {"title": 200, "introduction": 10_000, "headline": 1_000, "comment": 2_000}
"""In characters."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

T = TypeVar("T")


class ItemEdit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    headline: str = ""
    """Empty to keep the story's own headline."""
    comment: str = ""
    top: bool = False
    reviewed: int = 0
    """To accept a correction, set this to `current.seq` of the item's flag."""


class Edits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that an editor can change. An unlisted item is dropped, and a dropped one that is listed comes back."""

    title: str
    items: list[ItemEdit]
    introduction: str = ""

    @classmethod
    def of(cls, draft: Draft) -> "Edits":
        return cls(draft.title, [edit_of(item) for item in draft.items], draft.introduction)


def edit_of(item: DraftItem) -> ItemEdit:
    return ItemEdit(item.id, item.headline, item.comment, item.top)


def tidied(edits: Edits) -> Edits:
    """Put titles and headlines on one line, and give other texts plain line breaks."""

    def text(typed: str) -> str:
        return _CONTROLS.sub("", "\n".join(typed.splitlines())).strip()

    def line(typed: str) -> str:
        return one_line(text(typed), len(typed))

    items = [replace(each, headline=line(each.headline), comment=text(each.comment)) for each in edits.items]
    return Edits(line(edits.title), items, text(edits.introduction))


def applied(draft: Draft, edits: Edits, corrected: Mapping[str, BriefingItem]) -> Draft:
    """Return the draft with the edits applied. An edit to an unknown item is skipped.

    `corrected` has the current report of each item whose story has changed, by item id.
    """
    unused, items = {item.id: item for item in (*draft.items, *draft.dropped)}, []
    for edit in edits.items:
        if item := unused.pop(edit.id, None):
            current = corrected.get(edit.id)
            report = current if current and current.seq == edit.reviewed else item.report
            items.append(
                replace(item, report=report, headline=edit.headline, comment=edit.comment, top=edit.top)
            )
    items, dropped = list(flatten(by_event(items))), list(unused.values())[:MOST_ITEMS]
    return replace(draft, title=edits.title, introduction=edits.introduction, items=items, dropped=dropped)


def require_within_limits(draft: Draft) -> None:
    if not draft.title:
        raise BadInput("a briefing needs a title")
    if len(draft.items) > MOST_ITEMS:
        raise BadInput(f"a briefing to send holds up to {MOST_ITEMS} items")
    texts = [("title", draft.title), ("introduction", draft.introduction)]
    texts += [(name, getattr(item, name)) for item in draft.items for name in ("headline", "comment")]
    for name, text in texts:
        if len(text) > LONGEST[name]:
            raise BadInput(f"the {name} that begins {text[:30]!r} has more than {LONGEST[name]:,} characters")


class Merged(NamedTuple):
    edits: Edits
    overruled: dict[str, str]
    """The colleague's value for each field that both changed, under `FIELD` or `FIELD-ITEM_ID`.

    An item that stays although one editor dropped it is listed as `dropped-ITEM_ID`.
    """


def merged(base: Edits, mine: Edits, theirs: Edits) -> Merged:
    """Combine two sets of changes to `base`. Where both changed a field or the order, `mine` wins.

    An item that one editor dropped stays if the other editor changed it.
    """
    overruled = {}

    def field(name: str, old: T, my: T, their: T, suffix: str = "") -> object:
        was, my_value, their_value = (getattr(each, name) for each in (old, my, their))
        if was != my_value != their_value != was:
            overruled[name + suffix] = their_value
        return their_value if my_value == was else my_value

    old, my, their = ({item.id: item for item in each.items} for each in (base, mine, theirs))
    is_reordered = [key for key in my if key in old] != [key for key in old if key in my]
    items = []
    for key in (my | their) if is_reordered else (their | my):
        if key in my and key in their:
            versions = old.get(key, ItemEdit(key)), my[key], their[key]
            fields = {name: field(name, *versions, f"-{key}") for name in ("headline", "comment", "top")}
            items.append(replace(my[key], **fields))
        elif (only := my.get(key) or their[key]) != old.get(key):
            items.append(only)
            if key in old:
                overruled[f"dropped-{key}"] = ""
    texts = {name: field(name, base, mine, theirs) for name in ("title", "introduction")}
    return Merged(replace(mine, items=items, **texts), overruled)


def moved(draft: Draft, item_id: str, step: int, *, whole_event: bool) -> Draft:
    """Move an item among its event's items, or its event among the events. A `step` of -1 is upwards."""

    def shift(members: list[T], at: int) -> None:
        members.insert(max(at + step, 0), members.pop(at))

    groups = by_event(draft.items)
    for place, group in enumerate(groups):
        if item_id in (ids := [item.id for item in group]):
            if whole_event:
                shift(groups, place)
            else:
                shift(group, ids.index(item_id))
            break
    return replace(draft, items=list(flatten(groups)))


def without(draft: Draft, item_id: str) -> Draft:
    gone = [item for item in draft.items if item.id == item_id]
    kept = [item for item in draft.items if item.id != item_id]
    return replace(draft, items=kept, dropped=[*gone, *draft.dropped][:MOST_ITEMS])


def with_item(draft: Draft, item: DraftItem) -> Draft:
    """Add a new item, or put back a dropped one, after the other items of its event."""
    dropped = [each for each in draft.dropped if each.report.story_id != item.report.story_id]
    return replace(draft, items=list(flatten(by_event([*draft.items, item]))), dropped=dropped)
