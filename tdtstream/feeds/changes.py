"""Compare a feed's items with earlier polls, to find the new and the corrected stories and give them stable ids."""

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
from tdtstream.reading.id_collisions import IdCollisions, with_unique_id
from tdtstream.reading.limits import MAX_ID_CHARACTERS

FORMAT = 2
"""The version of `PollState`. Format 1 has no `items`."""
MAX_OLD_DIGESTS = 5_000
"""How many items that the feed no longer lists are still recognised if they return unchanged."""
MAX_OLD_ITEMS = 200
"""How many of those items also keep their ids if they return corrected."""

_GLOBAL_ID = re.compile(r"://|^urn:|^tag:|[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_SITE = re.compile(r"^\w+://[^/?#]*")
_SERIAL_NUMBER = re.compile(r"(?<![0-9])(?!(?:19|20)[0-9]{2}(?![0-9]))[0-9]{3}|[0-9a-f]{8}-", re.IGNORECASE)
_REACTIONS = "(?:comment|coment|kommentar|repl(?:y|ies)|like|view)(?:s|i|e|o|aires?|arios?|ários?)?"
_VOTES = "(?:point|vote|share)[seio]?"
_COUNTER = re.compile(
    rf"\b[0-9]{{1,7}} {_REACTIONS}\s*(?:[])|,·]|$)|\b(?:{_REACTIONS}|{_VOTES})(?:: | \()[0-9]{{1,7}}\b"
    rf"|(?:^|(?<=[\[(|·•])|(?<=[-–—|·•,.:] ))[0-9]{{1,7}} {_VOTES}\s*(?:[]),]|$)|\b[0-9]{{1,7}} {_VOTES}\s*[|·]",
    re.IGNORECASE | re.MULTILINE,
)
"""Points, votes and shares are counters only if punctuation sets them off, since "Dow falls 900 points" is news."""
_VOTES_IN_TEXT = re.compile(rf"\b[0-9]{{1,7}} {_VOTES}\s*(?:[])]|$)", re.IGNORECASE | re.MULTILINE)
"""Unlike a headline, a sentence ends in a full stop. So in a text, votes at the end of a line are a counter."""


class Fingerprint(msgspec.Struct, frozen=True, array_like=True):
    """Digests of an item's parts as the feed gave them. An empty part is 0."""

    guid: int
    link: int
    title: int
    text: int
    status: int
    backlog: bool = False

    @property
    def version_key(self) -> tuple[int, ...]:
        return self.guid, self.title, self.text, self.status

    @property
    def match_keys(self) -> list[tuple[int, int, int]]:
        """The guid paired with each other part. Two items that share a pair may be versions of one story."""
        return [(self.guid, at, part) for at, part in enumerate((self.link, self.title, self.text)) if part]


class PollState(msgspec.Struct):
    """What is stored about one feed between polls. Times are Unix seconds."""

    format: int = FORMAT
    etag: str = ""
    modified: str = ""
    location: str = ""
    """The address that gave `etag` and `modified`. They mean nothing at any other address."""
    body: int = 0
    """A digest of the last complete response, or 0 before the first."""
    not_before: float = 0
    """The end of the server's Retry-After."""
    moved_at: float = 0
    recheck_move_at: float = 0
    seen: list[int] = []
    items: dict[str, Fingerprint] = {}
    """The latest version of each story, by its id."""


class Change(NamedTuple):
    """A new or corrected story, and what to store once it has been published."""

    story: Story
    item: Fingerprint
    digest: int
    corrected: bool


class ChangeSet:
    """The changes in one response of a feed. On the first poll, stories dated before `old` are marked as backlog."""

    def __init__(
        self, url: str, stories: Iterable[Story], state: PollState, collisions: IdCollisions, old: datetime
    ) -> None:
        self.state, self.changes = state, list[Change]()
        self._host, self._collisions = urlsplit(url).hostname or "", collisions
        listed = list({_fingerprint(story).version_key: story for story in stories}.values())
        items, seen = [_fingerprint(story) for story in listed], set(state.seen)
        self._ids, self._digests = set[str](), set[int]()
        unique = {_digest(each.id) for each in listed if _is_unique(each.id)}
        for story, item, story_id in zip(listed, items, _known_ids(items, state.items, unique), strict=True):
            digest = _digest(f"{self._format_1_id(story)}\0{story.content}")
            known = state.items[story_id] if story_id else None
            story = replace(story, id=story_id or self._new_id(story, seen_before=digest in seen))
            self._ids.add(story.id)
            self._digests.add(digest)
            if known:
                item = replace(item, backlog=known.backlog)
            elif story.published and story.published < old and (not state.body or digest in seen):
                item = replace(item, backlog=True)
            if known.version_key == item.version_key if known else digest in seen:
                state.items[story.id] = item
            else:
                self.changes.append(
                    Change(replace(story, backlog=item.backlog), item, digest, known is not None)
                )
        state.format = FORMAT

    def mark_published(self, changes: Sequence[Change]) -> None:
        for each in changes:
            self.state.items[each.story.id] = each.item
            self.state.seen.append(each.digest)

    def prune(self) -> None:
        """Forget the oldest of the items that the feed no longer lists."""
        state = self.state
        if self._ids:
            unlisted = [story_id for story_id in state.items if story_id not in self._ids][-MAX_OLD_ITEMS:]
            state.items = {story_id: state.items[story_id] for story_id in (*unlisted, *self._ids)}
            state.seen = [each for each in state.seen if each not in self._digests][-MAX_OLD_DIGESTS:]
            state.seen += self._digests

    def _format_1_id(self, story: Story) -> str:
        local = story.id.isdecimal() or story.id.startswith("/")
        return f"{self._host}/{story.id.lstrip('/')}" if local else story.id

    def _new_id(self, story: Story, seen_before: bool) -> str:
        """The id of a new story. A guid such as "post-1" is unique only on its site, so it gets the host as a prefix.

        While the state is still in format 1, a listed story may already be stored, so it keeps its format 1 id.
        """
        if self.state.format < FORMAT or _GLOBAL_ID.search(story.id):
            story = replace(story, id=self._format_1_id(story))
        else:
            host = urlsplit(story.url or "").hostname or self._host
            story = replace(story, id=f"{host}/{story.id.lstrip('/')}"[:MAX_ID_CHARACTERS])
        if story.id in self.state.items or story.id in self._ids:
            return with_unique_id(story).id
        return story.id if seen_before else self._collisions.resolve(story).id


def _known_ids(
    listed: Sequence[Fingerprint], known: dict[str, Fingerprint], unique: set[int]
) -> list[str | None]:
    """For each listed item, the id of the known story that it is a version of, or None if the item is new.

    Some feeds give one guid to many articles. So a guid alone identifies a story only if no other listed item has
    that guid, and either there is no link to compare, or the guid is one of those that look `unique`.
    """
    unchanged = {item.version_key: story_id for story_id, item in known.items()}
    found = [unchanged.get(item.version_key) for item in listed]
    taken = set(found)
    guids = Counter(item.guid for item in listed)
    match_keys = Counter(match_key for item in listed for match_key in item.match_keys)
    holders: defaultdict[object, list[str]] = defaultdict(list)
    for story_id, item in known.items():
        for key in (item.guid, *item.match_keys):
            holders[key].append(story_id)
    for at, item in enumerate(listed):
        candidates = [holders[match_key] for match_key in item.match_keys if match_keys[match_key] == 1]
        has_links = item.link and all(known[each].link for each in holders[item.guid])
        if guids[item.guid] == 1 and (item.guid in unique or not has_links):
            candidates.append(holders[item.guid])
        if found[at] is None:
            found[at] = next((ids[0] for ids in candidates if len(ids) == 1 and ids[0] not in taken), None)
            taken.add(found[at])
    return found


def _is_unique(guid: str) -> bool:
    """Whether a guid is an address or a URN with a serial number or a UUID. A year is no serial number."""
    return bool(_GLOBAL_ID.search(guid) and _SERIAL_NUMBER.search(_SITE.sub("", guid)))


def _fingerprint(story: Story) -> Fingerprint:
    """Counts of comments and votes are left out, because they change at every poll without being corrections."""
    parts = story.title, _VOTES_IN_TEXT.sub("", story.text)
    title, text = (_digest(_COUNTER.sub("", part)) for part in parts)
    status = _digest(f"{story.status} {story.embargoed}") if story.withdrawn or story.embargoed else 0
    return Fingerprint(_digest(story.id), _digest(story.url or ""), title, text, status)


def _digest(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) if text else 0
