"""The HTTP header by which a server asks a client to wait."""

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader


def retry_after_seconds(header: str | None, longest: int) -> float:
    """The wait that a `Retry-After` header asks for, in seconds or as a date. 0 if it is missing or malformed."""
    try:
        return Retry(retry_after_max=longest).parse_retry_after(header or "0")
    except (InvalidHeader, ValueError):
        return 0
