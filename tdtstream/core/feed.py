"""A feed's stored settings, and its health as the poller records it."""

from datetime import datetime, timedelta
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
import xxhash

FORMAT = 1

FeedState = Literal["ok", "waiting", "paused", "failing", "silent", "gone", "overdue"]
AILING: tuple[FeedState, ...] = ("failing", "gone", "overdue", "silent")
"""The states that need someone's attention."""

_GRACE = timedelta(minutes=10)
_MIN_SILENCE, _MAX_SILENCE = timedelta(days=1), timedelta(days=30)


class FeedSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: Annotated[
        str, msgspec.Meta(max_length=300, description="If empty, the feed's own title is used")
    ] = ""
    tags: Annotated[
        tuple[Annotated[str, msgspec.Meta(max_length=100)], ...], msgspec.Meta(max_length=50)
    ] = ()
    paused: bool = False
    articles: Annotated[
        Literal["auto", "always", "never"],
        msgspec.Meta(description="Whether to fetch the linked pages; auto does if the feed gives teasers"),
    ] = "auto"
    language: Annotated[
        str, msgspec.Meta(max_length=100, description="The stories' language, overriding the feed's")
    ] = ""


class Feed(msgspec.Struct, frozen=True, kw_only=True):
    """A listed feed. Users write it, and the poller only reads it. `url` stays the same if the feed moves."""

    format: int = FORMAT
    url: str
    added: datetime
    settings: FeedSettings = FeedSettings()
    from_flag: bool = False
    """Whether --feed added it. Such a feed is polled only by a process that was given that flag."""
    retries: int = 0
    """How many times a user has asked for an immediate poll, by resuming the feed."""
    retried: datetime | None = None

    @property
    def id(self) -> str:
        return feed_id(self.url)


class FeedHealth(msgspec.Struct, frozen=True, kw_only=True):
    """The results of a feed's polls. Only the feed's poller writes it."""

    format: int = FORMAT
    retries: int = 0
    """The feed's `retries` at its last poll."""
    next_poll: datetime | None = None
    first_good_poll: datetime | None = None
    last_good_poll: datetime | None = None
    failures: int = 0
    """Polls that have failed in a row."""
    error: str | None = None
    warning: str | None = None
    """What was wrong with a response that could still be read."""
    gone: bool = False
    moved_to: str | None = None
    title: str = ""
    last_story: datetime | None = None
    last_headline: str = ""
    longest_gap: float = 0
    """The longest time between two consecutive stories, in seconds."""
    stories: int = 0
    articles: int = 0
    """Stories whose full article was fetched."""
    teasers: int = 0
    """Stories that kept their teaser, because their page gave no article."""
    teaser_cause: str | None = None


def feed_id(url: str) -> str:
    return xxhash.xxh3_64_hexdigest(url.encode())[:12]


def redacted_url(url: str) -> str:
    """The address without its credentials and its query, which may hold an API key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def state_of(feed: Feed, health: FeedHealth, now: datetime) -> FeedState:
    """The feed's state. It is silent after twice its longest gap between stories, clamped to 1 to 30 days."""
    if feed.settings.paused:
        return "paused"
    if health.next_poll is None or health.retries != feed.retries:
        return "overdue" if now > (feed.retried or feed.added) + _GRACE else "waiting"
    if health.gone:
        return "gone"
    if now > health.next_poll + _GRACE:
        return "overdue"
    if health.error:
        return "failing"
    allowed_gap = min(max(timedelta(seconds=2 * health.longest_gap), _MIN_SILENCE), _MAX_SILENCE)
    return "silent" if now > (health.last_story or health.first_good_poll or now) + allowed_gap else "ok"
