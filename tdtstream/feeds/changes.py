"""Which of a feed's items are new or corrected, and the id that each keeps."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
import xxhash
from msgspec.structs import replace

from tdtstream.core.story import Story
from tdtstream.reading.id_collisions import Namesakes, set_apart
from tdtstream.reading.limits import MAX_ID_CHARACTERS

FORMAT = 2
"""Format 1 has no `items`."""
REMEMBERED = 5_000
"""Digests of items that the feed no longer lists."""
FOLLOWED = 200
"""Of those, the latest keep their ids too."""

_GLOBAL = re.compile(r"://|^urn:|^tag:|[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_COUNTED = (
    "(?:comment|coment|kommentar|repl(?:y|ies)|point|vote|like|share|view)(?:s|i|e|o|aires?|arios?|ários?)?"
)
_COUNTER = re.compile(
    rf"\b[0-9]{{1,7}} {_COUNTED}\s*(?:[])|,·]|$)|\b{_COUNTED}(?:: | \()[0-9]{{1,7}}\b",
    re.IGNORECASE | re.MULTILINE,
)


class Item(msgspec.Struct, frozen=True, array_like=True):
    """Digests of an item's parts as the feed gave them. An empty part is 0."""

    guid: int
    link: int
    title: int
    text: int
    status: int
    backlog: bool = False

    @property
    def saying(self) -> tuple[int, ...]:
        return self.guid, self.title, self.text, self.status

    @property
    def clues(self) -> list[tuple[int, int, int]]:
        """What may show, together with the guid, that two items are versions of one story."""
        return [(self.guid, at, part) for at, part in enumerate((self.link, self.title, self.text)) if part]


class Memory(msgspec.Struct):
    """What the poller keeps of one feed. `body` is a digest of the last answer that was dealt with in full."""

    format: int = FORMAT
    etag: str = ""
    modified: str = ""
    body: int = 0
    not_before: float = 0
    seen: list[int] = []
    items: dict[str, Item] = {}
    """The latest version of each story, by its id."""


class News(NamedTuple):
    """A story to publish, and what to remember once it is."""

    story: Story
    item: Item
    digest: int
    corrected: bool


class Listing:
    """One answer of a feed, compared with its `memory`. Stories from before `old` are backlog at the first read."""

    def __init__(
        self, url: str, stories: Iterable[Story], memory: Memory, namesakes: Namesakes, old: datetime
    ) -> None:
        self.memory, self.news = memory, list[News]()
        self._host, self._namesakes = urlsplit(url).hostname or "", namesakes
        listed = list({_item(story).saying: story for story in stories}.values())
        items, seen = [_item(story) for story in listed], set(memory.seen)
        self._ids, self._digests = set[str](), set[int]()
        for story, item, story_id in zip(listed, items, _recognised(items, memory.items), strict=True):
            digest = _digest(f"{self._first_id(story)}\0{story.content}")
            known = memory.items[story_id] if story_id else None
            story = replace(story, id=story_id or self._new_id(story, seen_before=digest in seen))
            self._ids.add(story.id)
            self._digests.add(digest)
            if known:
                item = replace(item, backlog=known.backlog)
            elif story.published and story.published < old and (not memory.body or digest in seen):
                item = replace(item, backlog=True)
            if known.saying == item.saying if known else digest in seen:
                memory.items[story.id] = item
            else:
                self.news.append(News(replace(story, backlog=item.backlog), item, digest, known is not None))
        memory.format = FORMAT

    def published(self, news: Sequence[News]) -> None:
        for each in news:
            self.memory.items[each.story.id] = each.item
            self.memory.seen.append(each.digest)

    def finish(self) -> None:
        """Forget the oldest of what the feed no longer lists."""
        memory = self.memory
        if self._ids:
            unlisted = [story_id for story_id in memory.items if story_id not in self._ids][-FOLLOWED:]
            memory.items = {story_id: memory.items[story_id] for story_id in (*unlisted, *self._ids)}
            memory.seen = [each for each in memory.seen if each not in self._digests][-REMEMBERED:]
            memory.seen += self._digests

    def _first_id(self, story: Story) -> str:
        """The id that format 1 gave."""
        local = story.id.isdecimal() or story.id.startswith("/")
        return f"{self._host}/{story.id.lstrip('/')}" if local else story.id

    def _new_id(self, story: Story, seen_before: bool) -> str:
        """A guid such as "1042" or "post-1" means something on its own site alone, and so gets the site's host.

        What a feed lists when its memory is still of format 1 may have been stored already, and keeps that id.
        """
        if self.memory.format < FORMAT or _GLOBAL.search(story.id):
            story = replace(story, id=self._first_id(story))
        else:
            host = urlsplit(story.url or "").hostname or self._host
            story = replace(story, id=f"{host}/{story.id.lstrip('/')}"[:MAX_ID_CHARACTERS])
        if story.id in self.memory.items or story.id in self._ids:
            return set_apart(story).id
        return story.id if seen_before else self._namesakes.told_apart(story).id


def _recognised(listed: Sequence[Item], known: dict[str, Item]) -> list[str | None]:
    """The id of the known story that each item is a version of.

    Some feeds give one guid to many articles. A guid is therefore enough only where it is one item's, and not
    even then if the link, the title and the text are all new.
    """
    unchanged = {item.saying: story_id for story_id, item in known.items()}
    found = [unchanged.get(item.saying) for item in listed]
    taken = set(found)
    guids = Counter(item.guid for item in listed)
    clues = Counter(clue for item in listed for clue in item.clues)
    holders: defaultdict[object, list[str]] = defaultdict(list)
    for story_id, item in known.items():
        for key in (item.guid, *item.clues):
            holders[key].append(story_id)
    for at, item in enumerate(listed):
        candidates = [holders[clue] for clue in item.clues if clues[clue] == 1]
        if guids[item.guid] == 1 and not (item.link and all(known[each].link for each in holders[item.guid])):
            candidates.append(holders[item.guid])
        if found[at] is None:
            found[at] = next((ids[0] for ids in candidates if len(ids) == 1 and ids[0] not in taken), None)
            taken.add(found[at])
    return found


def _item(story: Story) -> Item:
    """A count of comments or votes changes at every poll, and is no correction."""
    title, text = (_digest(_COUNTER.sub("", part)) for part in (story.title, story.text))
    status = _digest(f"{story.status} {story.embargoed}") if story.withdrawn or story.embargoed else 0
    return Item(_digest(story.id), _digest(story.url or ""), title, text, status)


def _digest(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) if text else 0
