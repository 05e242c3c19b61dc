"""A name and an id for an event that a person has not named."""

import re
from itertools import count

from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.text.words import fold

_LONGEST_NAME = 80
_LONGEST_ID = 60


def suggested_name(story: Story) -> str:
    words = " ".join((story.headline or story.id).split())
    if len(words) <= _LONGEST_NAME:
        return words
    space = words.rfind(" ", _LONGEST_NAME // 2, _LONGEST_NAME)
    return words[: space if space > 0 else _LONGEST_NAME] + "…"


def free_id(desk: Desk, name: str) -> str:
    stem = "-".join(re.findall(r"[^\W_]+", fold(name)))[:_LONGEST_ID].strip("-") or "event"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(event_id for event_id in candidates if desk.store.event(event_id) is None)
