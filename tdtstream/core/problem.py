"""A fault that someone must attend to, as shown by `tdtstream status`, the home page and the metrics."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

ProblemKind = Literal[
    "endpoint_failing",
    "endpoint_disabled",
    "endpoint_overdue",
    "alerts_file_unreadable",
    "feed_failing",
    "feed_gone",
    "feed_overdue",
    "feed_silent",
    "stage_stopped",
    "stage_failing",
    "stage_behind",
    "stage_expiring",
    "state_file_failing",
    "disk_nearly_full",
    "redis_failing",
    "redis_at_risk",
    "kafka_failing",
    "database_failing",
    "dead_letters",
    "losses",
]

GRACE_SECONDS = 5
"""A failure that is being retried counts as a problem only after it has lasted this long."""


class Problem(msgspec.Struct, frozen=True):
    kind: ProblemKind
    subject: str
    """The name of the endpoint, feed, stage, file or server that has the problem."""
    message: str
    """What is wrong, its cause, and what to do about it."""
    since: datetime | None = None
    """When it began. None if no process has recorded that."""

    def __str__(self) -> str:
        return f"{self.message} (since {self.since:%Y-%m-%d %H:%M:%S} UTC)" if self.since else self.message


def utc(unix_seconds: float) -> datetime:
    return datetime.fromtimestamp(unix_seconds, UTC)
