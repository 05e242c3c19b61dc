"""Records each change to an event in its history, under the name of whoever made it."""

import logging
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime

from msgspec.structs import asdict

from tdtstream.core.definition import Definition, Example
from tdtstream.core.errors import Unavailable
from tdtstream.core.person import Person
from tdtstream.database.base import Database
from tdtstream.database.history import Action, Change, History

_COMMAND_LINE = Person("", "", "admin", "Command line")
author = ContextVar("author", default=_COMMAND_LINE)
"""Who is making changes. The web server sets it for each request."""

_LONGEST_VALUE = 1_000

log = logging.getLogger("tdtstream.desk")


def record(database: Database, event_id: str, changes: Sequence[Change]) -> None:
    """Add changes to an event's history. If the database is down, they are only logged."""
    if not (changes and database.named):
        return
    try:
        History(database).add(event_id, author.get(), changes)
    except Unavailable as error:
        done = ", ".join(f"{change.action} {change.subject!r}" for change in changes)
        log.warning(
            "the history of event %r lacks a change by %s (%s): %s", event_id, author.get().label, done, error
        )


def record_version(database: Database, old: Definition | None, new: Definition) -> None:
    """Record how a new version differs from the one before, which is None if the event is new."""
    changes = list(_differences(old, new)) if old else [Change("registered")]
    if not old and new.settings.note:
        changes.append(Change("set", "note", "", _as_text(new.settings.note)))
    record(database, new.id, changes)


def _differences(old: Definition, new: Definition) -> Iterator[Change]:
    for name, value in asdict(new.settings).items():
        if value != (before := getattr(old.settings, name)):
            yield Change("set", name, _as_text(before), _as_text(value))
    had, has = _stories(old), _stories(new)
    for story_id, (action, example) in has.items():
        if story_id not in had or (had[story_id][0], had[story_id][1].story) != (action, example.story):
            yield Change(action, story_id, after=example.story.short_headline())
    # Turning off `follow` discards all the learned stories, which the change of that setting already says.
    learned = {each.story.id: ("example", each) for each in old.learned if new.settings.follow}
    kept = has.keys() | {each.story.id for each in new.learned}
    for story_id, (role, example) in (learned | had).items():
        if story_id not in kept:
            undone: Action = "undo" if role in ("yes", "no") else "example-removed"
            yield Change(undone, story_id, after=example.story.short_headline())


def _stories(event: Definition) -> dict[str, tuple[Action, Example]]:
    """Each story that a person gave the event, with the action that gave it."""
    given: list[tuple[Action, Example]] = [("example", each) for each in event.examples]
    given += [("counter-example", each) for each in event.counter_examples]
    given += [("yes" if verdict.yes else "no", verdict.example) for verdict in event.verdicts]
    return {example.story.id: (action, example) for action, example in given}


def _as_text(value: object) -> str:
    match value:
        case None:
            text = ""
        case bool():
            text = "on" if value else "off"
        case float():
            text = f"{value:g}"
        case tuple():
            text = ", ".join(value)
        case datetime():
            text = f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        case _:
            text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
