"""A feed that people manage, and what its polls have shown."""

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
_LEAST_SILENCE, _MOST_SILENCE = timedelta(days=1), timedelta(days=30)


class FeedSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: Annotated[str, msgspec.Meta(max_length=300, description="The feed's own if empty")] = ""
    tags: Annotated[
        tuple[Annotated[str, msgspec.Meta(max_length=100)], ...], msgspec.Meta(max_length=50)
    ] = ()
    paused: bool = False
    articles: Annotated[
        Literal["auto", "always", "never"],
        msgspec.Meta(description="Whether to fetch the linked pages; auto does if the feed gives teasers"),
    ] = "auto"
    language: Annotated[
        str, msgspec.Meta(max_length=100, description="Of its stories, whatever the feed declares")
    ] = ""


class Feed(msgspec.Struct, frozen=True, kw_only=True):
    """Only people change it. Its `url` stays as it was given, even after the feed has moved."""

    format: int = FORMAT
    url: str
    added: datetime
    settings: FeedSettings = FeedSettings()
    from_flag: bool = False
    """It was named by --feed, and only a process that names it polls it."""
    retries: int = 0
    """How often someone has asked for a poll at once, as by resuming it."""
    retried: datetime | None = None

    @property
    def id(self) -> str:
        return feed_id(self.url)


class FeedHealth(msgspec.Struct, frozen=True, kw_only=True):
    """Only the feed's poller changes it."""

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
    """What was wrong with an answer that could still be read."""
    gone: bool = False
    moved_to: str | None = None
    title: str = ""
    last_story: datetime | None = None
    last_headline: str = ""
    longest_gap: float = 0
    """Seconds between two of its stories."""
    stories: int = 0
    articles: int = 0
    """Stories that were tracked with the article of their page."""
    teasers: int = 0
    """Stories whose page gave no article."""
    teaser_cause: str | None = None


def feed_id(url: str) -> str:
    return xxhash.xxh3_64_hexdigest(url.encode())[:12]


def redacted_url(url: str) -> str:
    """An address without the password or the query, where keys are kept."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def state_of(feed: Feed, health: FeedHealth, now: datetime) -> FeedState:
    """A feed is silent after twice the longest gap that its stories have had, within a day and a month."""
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
    patience = min(max(timedelta(seconds=2 * health.longest_gap), _LEAST_SILENCE), _MOST_SILENCE)
    return "silent" if now > (health.last_story or health.first_good_poll or now) + patience else "ok"
