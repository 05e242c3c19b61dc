"""The list of feeds, and each feed's health. Both are stored as documents."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, cast

import msgspec
from msgspec.structs import asdict, replace

from tdtstream.core.errors import BadInput, Conflict, NotFound
from tdtstream.core.feed import (
    AILING,
    FORMAT,
    Feed,
    FeedHealth,
    FeedSettings,
    FeedState,
    feed_id,
    redacted_url,
    state_of,
)
from tdtstream.core.formats import unpack
from tdtstream.core.language import declared
from tdtstream.core.problem import Problem, ProblemKind
from tdtstream.stores import losses
from tdtstream.stores.documents import Documents

MAX_FEEDS = 5_000

_FEEDS, _HEALTH = "feeds", "feed-health"


class FeedReport(FeedSettings, frozen=True, kw_only=True):
    """A feed with its health, for display. If --feed named the feed, `url` omits the password and the query."""

    id: str
    url: str
    name: str
    state: FeedState
    problem: str | None
    warning: str | None
    from_flag: bool
    last_good_poll: datetime | None
    next_poll: datetime | None
    last_story: datetime | None
    last_headline: str
    stories: int
    fetched: int
    """Stories for which the full article was fetched from the linked page."""
    teasers: int
    """Stories for which the linked page gave no article, so that only the feed's summary was tracked."""
    teaser_cause: str | None


class FeedList:
    """Wherever a method takes a `name`, it is the feed's id or its address. Safe for threads and processes."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    def all(self) -> list[Feed]:
        return [_feed(value) for value in self._documents.all(_FEEDS).values()]

    def get(self, name: str) -> Feed:
        if value := self._documents.get(_FEEDS, name if "://" not in name else feed_id(name)):
            return _feed(value)
        for each, health in self._health().items() if "://" in name else ():
            if health.moved_to == name:
                return self.get(each)
        raise NotFound(f"there is no feed {name!r}")

    def add(self, url: str, settings: FeedSettings) -> Feed:
        """Raises Conflict if the address is listed, or a listed feed has moved to it."""
        if not (added := self.add_new({url: settings})):
            raise Conflict(f"the feed {redacted_url(url)} is on the list already")
        return added[0]

    def add_new(self, given: Mapping[str, FeedSettings], *, from_flag: bool = False) -> list[Feed]:
        """Add the feeds that are not yet listed, and return them. If it raises BadInput, no feed was added."""
        listed = {feed.url for feed in self.all()}
        moved = set() if from_flag else {health.moved_to for health in self._health().values()}
        now = datetime.now(UTC)
        new = [
            Feed(url=url, added=now, settings=checked_settings(asdict(settings)), from_flag=from_flag)
            for url, settings in given.items()
            if url not in listed and url not in moved
        ]
        if len(listed) + len(new) > MAX_FEEDS:
            raise BadInput(f"that makes {len(listed) + len(new):,} feeds, and the limit is {MAX_FEEDS:,}")
        for feed in new:
            self._put(feed)
        return new

    def adopt(self, named: Mapping[str, FeedSettings], *, drop_others: bool) -> None:
        """Add the feeds that --feed names. With `drop_others`, remove the feeds that only earlier runs named."""
        for feed in self.all() if drop_others else ():
            if feed.from_flag and feed.url not in named:
                self.remove(feed.id)
        self.add_new(named, from_flag=True)

    def update(self, name: str, changes: Mapping[str, Any]) -> Feed:
        """Change some of the `FeedSettings`. Setting `paused` to false also requests an immediate poll."""
        feed = self.get(name)
        feed = replace(feed, settings=checked_settings(asdict(feed.settings) | dict(changes)))
        if "paused" in changes and not feed.settings.paused:
            feed = replace(feed, retries=feed.retries + 1, retried=datetime.now(UTC))
        return self._put(feed)

    def remove(self, name: str) -> Feed:
        feed = self.get(name)
        self._documents.put(_FEEDS, feed.id, None)
        self._documents.put(_HEALTH, feed.id, None)
        return feed

    def health(self, feed: Feed) -> FeedHealth:
        value = self._documents.get(_HEALTH, feed.id)
        return _health(value) if value else FeedHealth()

    def set_health(self, feed: Feed, health: FeedHealth) -> None:
        if self._documents.get(_FEEDS, feed.id):
            self._documents.put(_HEALTH, feed.id, msgspec.json.encode(health))

    def note_skipped(self, feed: Feed, count: int, why: str) -> None:
        losses.note(self._documents, "items", f"feed {redacted_url(feed.url)}", count, why)

    def report(self, feed: Feed) -> FeedReport:
        return _report(feed, self.health(feed), datetime.now(UTC))

    def reports(self, now: datetime | None = None) -> list[FeedReport]:
        """Return a report for each feed: first the feeds that need attention, and then by name."""
        health, now = self._health(), now or datetime.now(UTC)
        reports = [_report(feed, health.get(feed.id, FeedHealth()), now) for feed in self.all()]
        urgency = {state: rank for rank, state in enumerate(AILING)}
        return sorted(reports, key=lambda each: (urgency.get(each.state, len(AILING)), each.name.casefold()))

    def problems(self) -> Iterator[Problem]:
        """Yield a problem for each feed that needs attention."""
        health, now = self._health(), datetime.now(UTC)
        for feed in self.all():
            its = health.get(feed.id, FeedHealth())
            report = _report(feed, its, now)
            if report.problem:
                starts = {
                    "overdue": max(filter(None, (its.next_poll, feed.retried, feed.added))),
                    "silent": its.last_story or its.first_good_poll,
                }
                since = starts.get(report.state, its.last_good_poll or feed.added)
                message = f"feed {report.name} is {report.state}: {report.problem}"
                yield Problem(cast(ProblemKind, f"feed_{report.state}"), feed.id, message, since)

    def _health(self) -> dict[str, FeedHealth]:
        return {name: _health(value) for name, value in self._documents.all(_HEALTH).items()}

    def _put(self, feed: Feed) -> Feed:
        self._documents.put(_FEEDS, feed.id, msgspec.json.encode(feed))
        return feed


def checked_settings(given: Mapping[str, Any]) -> FeedSettings:
    """Validate settings, remove duplicate tags, and turn the language into its code. Raises BadInput."""
    try:
        settings = msgspec.convert(given, FeedSettings, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"feed settings: {str(error).replace('`$.', '`')}") from None
    language = declared(settings.language) if settings.language.strip() else ""
    if language is None:
        raise BadInput(f"feed settings: {settings.language!r} is not a language, such as es or Spanish")
    tags = dict.fromkeys(" ".join(tag.split()) for tag in settings.tags if tag.strip())
    return replace(settings, title=" ".join(settings.title.split()), tags=tuple(tags), language=language)


def _report(feed: Feed, health: FeedHealth, now: datetime) -> FeedReport:
    url, state = health.moved_to or feed.url, state_of(feed, health, now)
    causes = {
        "failing": health.error,
        "gone": "its server says that it is gone for good, so it is not polled",
        "overdue": "no running process names it with --feed" if feed.from_flag else "nothing is polling it",
        "silent": f"no story since {health.last_story or health.first_good_poll or now:%Y-%m-%d %H:%M} UTC",
    }
    return FeedReport(
        **asdict(feed.settings),
        id=feed.id,
        url=redacted_url(url) if feed.from_flag else url,
        name=feed.settings.title or health.title or redacted_url(url).partition("://")[2],
        state=state,
        problem=causes.get(state),
        warning=health.warning,
        from_flag=feed.from_flag,
        last_good_poll=health.last_good_poll,
        next_poll=None if state in ("paused", "gone") else health.next_poll,
        last_story=health.last_story,
        last_headline=health.last_headline,
        stories=health.stories,
        fetched=health.articles,
        teasers=health.teasers,
        teaser_cause=health.teaser_cause,
    )


def _feed(value: bytes) -> Feed:
    return unpack(value, Feed, "a feed", FORMAT, json=True)


def _health(value: bytes) -> FeedHealth:
    return unpack(value, FeedHealth, "a feed's health", FORMAT, json=True)
