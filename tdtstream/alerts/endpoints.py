"""The types of endpoint and their settings, which docs/alerts.md explains. No error quotes a URL or a secret."""

import base64
import re
from datetime import time
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from tdtstream.alerts.schedule import EVERY_DAY, Day, next_briefing
from tdtstream.core.addresses import is_web_address
from tdtstream.core.decision import Decision
from tdtstream.core.lengths import BRIEFING_LENGTH, LONGEST_BRIEFING
from tdtstream.core.storyline import MOST_SOURCES
from tdtstream.database.deliveries import Delivery

MIN_KEY_BYTES = 24

Positive = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=30 * 86400)]
Send = Literal["all", "new", "major", "none"]

_OWN_HEADERS = re.compile(r"webhook-.*|content-(type|length)|host|transfer-encoding", re.IGNORECASE)


class BriefingTimes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The times at which all waiting alerts are sent together. An endpoint that has them gets no single alerts."""

    at: str | tuple[str, ...]
    time_zone: str
    days: Annotated[tuple[Day, ...], msgspec.Meta(min_length=1)] = EVERY_DAY
    length: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_BRIEFING)] = BRIEFING_LENGTH
    """The most items that people are shown."""

    def __post_init__(self) -> None:
        try:
            self.after(0)
        except (ZoneInfoNotFoundError, OSError):
            raise ValueError("`time_zone` must be a name such as Europe/London or UTC") from None
        except ValueError:
            raise ValueError(
                '`at` must be a time such as "07:00", and `time_zone` a name such as UTC'
            ) from None

    def after(self, moment: float) -> float:
        given = [self.at] if isinstance(self.at, str) else self.at
        times = [time.fromisoformat(each.strip().zfill(5)) for each in given]
        return next_briefing(moment, times, self.days, ZoneInfo(self.time_zone))


class StorylineWatch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Asks for one alert about each storyline that `sources` independent sources report within `within_seconds`."""

    sources: Annotated[int, msgspec.Meta(ge=1, le=MOST_SOURCES)]
    within_seconds: Seconds = 3600
    words: tuple[Annotated[str, msgspec.Meta(pattern=r"\w")], ...] = ()
    """If given, a story of the storyline must mention at least one of these words or phrases."""


class Endpoint(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """A receiver of alerts, with its filters and rate limits."""

    name: str
    url: str
    send: Send = "all"
    events: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    copies: bool = False
    briefing: BriefingTimes | None = None
    storylines: StorylineWatch | None = None
    desk_url: str = ""
    burst: Positive = 5
    burst_seconds: Seconds = 300
    backlog_seconds: Seconds = 900
    retry_seconds: Seconds = 86400

    for_people: ClassVar[bool] = True
    gap_seconds: ClassVar[float] = 1
    """The shortest time between two messages."""
    digest_size: ClassVar[int] = 1000
    gets_each_story_once: ClassVar[bool] = False
    """Even if several events match the story."""

    def __post_init__(self) -> None:
        self._check_url()
        if self.desk_url and not is_web_address(self.desk_url):
            raise ValueError("`desk_url` must be an http:// or https:// address")

    def _check_url(self) -> None:
        if not is_web_address(self.url):
            raise ValueError("`url` must be an http:// or https:// address")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("name", self.name)]

    @property
    def skips_repeats(self) -> bool:
        """Whether it wants each piece of news once, and not every match."""
        return self.send in ("new", "major")

    @property
    def only_major(self) -> bool:
        """A briefing interrupts nobody, so it also covers what is new but minor."""
        return self.send == "major" and not self.briefing

    @property
    def label(self) -> str:
        return f"endpoint {self.name}"

    @property
    def resend_hint(self) -> str:
        return "see `tdtstream alerts dead`"

    # A `Subscriber` answers these four for each alert, from its subscriptions.

    def wants_only_major(self, decision: Decision) -> bool:
        return self.only_major

    def wants(self, delivery: Delivery) -> bool:
        """Whether it still wants an alert that was queued for it."""
        return True

    def briefing_for(self, delivery: Delivery) -> BriefingTimes | None:
        return self.briefing

    def quiet_until(self, delivery: Delivery) -> float:
        """When the alert may be sent at the earliest, in Unix seconds."""
        return 0

    def follows(self, decision: Decision) -> bool:
        """Whether the decision's event is in `events` or has one of `tags`. With neither set, every event is."""
        if self.send == "none":
            return False
        if not self.events and not self.tags:
            return True
        return decision["event_id"] in self.events or not self.tags.isdisjoint(decision["tags"])


class Webhook(Endpoint, frozen=True, kw_only=True, tag="webhook"):
    """A program. `secret` may hold several secrets, separated by spaces. Each signs, so a secret can be rotated."""

    secret: str
    headers: dict[str, str] = {}
    burst: Positive = 60
    burst_seconds: Seconds = 60

    for_people: ClassVar[bool] = False
    gap_seconds: ClassVar[float] = 0
    digest_size: ClassVar[int] = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            shortest = min(map(len, self.keys))
        except ValueError:
            shortest = 0
        if shortest < MIN_KEY_BYTES:
            raise ValueError(
                f"`secret` must be whsec_ and the base64 of {MIN_KEY_BYTES} bytes or more: "
                'make one with echo "whsec_$(openssl rand -base64 32)"'
            )
        for name, value in self.headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or _OWN_HEADERS.fullmatch(name):
                raise ValueError(f"`headers` cannot have a header named {name[:64]!r}")
            if not re.fullmatch(r"[ -~]*", value):
                raise ValueError(f"the header {name} must be one line of ASCII")

    @property
    def keys(self) -> list[bytes]:
        encoded = [secret.removeprefix("whsec_").rstrip("=") for secret in self.secret.split()]
        return [base64.b64decode(key + "=" * (-len(key) % 4), validate=True) for key in encoded]


class Slack(Endpoint, frozen=True, kw_only=True, tag="slack"):
    """A Slack channel, reached through an incoming webhook. The URL is a secret."""


class Apprise(Endpoint, frozen=True, kw_only=True, tag="apprise"):
    """E-mail, Teams, Discord, Telegram, or any other service for which Apprise has a URL."""

    send: Send = "major"

    def _check_url(self) -> None:
        from tdtstream.alerts.apprise_url import service_for  # Apprise is slow to import

        service_for(self.url)
