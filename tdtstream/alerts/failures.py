"""Describe a failed send in the same terms for every type of endpoint."""

import ssl
from collections.abc import Mapping
from typing import NamedTuple

import httpx

from tdtstream.core.retry_after import retry_after_seconds

TIMEOUT_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 3600


class Failure(NamedTuple):
    error: str
    """Safe to log: it quotes no URL, no secret and no text from the receiver."""
    retry_after: float = 0
    gone: bool = False
    """The receiver answered HTTP 410."""
    permanent: bool = False
    """Every recipient that was not reached refused the message for good."""


def http_failure(status: int, headers: Mapping[str, str]) -> Failure:
    error = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    wait = retry_after_seconds(headers.get("retry-after"), MAX_RETRY_AFTER_SECONDS)
    return Failure(error, wait, gone=status == 410, permanent=status == 410)


def connection_failure(error: BaseException) -> Failure:
    """Name the socket error behind a library's exception, whose own message may quote the URL."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return Failure("timed out with no answer")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Failure("its TLS certificate is not trusted")
        if isinstance(cause, OSError) and isinstance(cause.errno, int) and cause.strerror:
            return Failure(cause.strerror)
        cause = cause.__cause__ or cause.__context__
    return Failure(type(error).__name__)
