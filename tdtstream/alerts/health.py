"""Track an endpoint's consecutive failures, and decide when it may be tried next."""

import msgspec
import xxhash

from tdtstream.alerts.endpoints import Endpoint
from tdtstream.alerts.failures import Failure
from tdtstream.database.outbox import Outbox

MAX_PAUSE_SECONDS = 30


def back_off(failures: int, limit: float) -> float:
    """1, 2, 4, ... seconds, up to a limit. The count of failures is stored, so the back-off survives a restart."""
    return min(float(1 << min(failures - 1, 30)), limit)


class Health(msgspec.Struct, frozen=True):
    """Stored in the outbox. `gone` is a hash of the URL that answered 410, so a new URL enables the endpoint again."""

    failures: int = 0
    resume_at: float = 0
    gone: str | None = None
    failing_since: float | None = None
    error: str | None = None
    """The cause of the latest failure."""

    @staticmethod
    def read(outbox: Outbox) -> "Health":
        stored = outbox.health()
        return msgspec.json.decode(stored, type=Health) if stored else Health()

    def save(self, outbox: Outbox) -> None:
        outbox.set_health(msgspec.json.encode(self))

    def disables(self, endpoint: Endpoint) -> bool:
        return self.gone == url_digest(endpoint)

    def after(self, endpoint: Endpoint, failure: Failure | None, now: float, *, partly: bool) -> "Health":
        """If a message was `partly` delivered, the failing recipients must not pause or disable the endpoint."""
        if failure is None or (partly and failure.permanent):
            return Health(resume_at=now + endpoint.gap_seconds if endpoint.gap_seconds else 0)
        failures = self.failures + 1
        pause = max(
            endpoint.gap_seconds if partly else back_off(failures, MAX_PAUSE_SECONDS), failure.retry_after
        )
        gone = url_digest(endpoint) if failure.gone else None
        return Health(failures, now + pause, gone, self.failing_since or now, failure.error)


def url_digest(endpoint: Endpoint) -> str:
    return xxhash.xxh3_64_hexdigest(endpoint.url.encode())
