"""One message to one endpoint, and what came of it."""

import logging
import ssl
from typing import NamedTuple

import httpx

from tdtstream.alerts import slack, webhook
from tdtstream.alerts.endpoints import Apprise, Endpoint, Webhook
from tdtstream.core.decision import Decision
from tdtstream.core.retry_after import retry_after_seconds

TIMEOUT_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 3600


class Failure(NamedTuple):
    """`error` is safe to log: it quotes neither the URL nor anything that the receiver said."""

    error: str
    retry_after: float = 0
    gone: bool = False


class Sender:
    """Follows no redirect and reads no reply, so a receiver can neither steer a request nor fill memory."""

    def __init__(self, endpoint: Endpoint) -> None:
        for library in ("httpx", "httpcore"):  # they log URLs, and a URL may be a secret
            logging.getLogger(library).setLevel(logging.WARNING)
        self._endpoint = endpoint
        self._client = httpx.Client(
            timeout=TIMEOUT_SECONDS, headers={"content-type": "application/json", "user-agent": "tdtstream"}
        )

    def close(self) -> None:
        self._client.close()

    def send(self, decisions: list[Decision], reason: str | None, now: float) -> Failure | None:
        """Blocks until the receiver answers or falls silent for TIMEOUT_SECONDS. Only 2xx succeeds."""
        if isinstance(self._endpoint, Apprise):
            from tdtstream.alerts.apprise_transport import notify

            taken = notify(self._endpoint, decisions, reason)
            return None if taken else Failure("the service could not be reached, or refused the message")
        if isinstance(self._endpoint, Webhook):
            body, headers = webhook.request(self._endpoint, decisions, reason, now)
        else:
            body, headers = slack.request(decisions, reason, self._endpoint.desk_url)
        try:
            with self._client.stream("POST", self._endpoint.url, content=body, headers=headers) as reply:
                return None if reply.is_success else _refusal(reply)
        except httpx.HTTPError as error:
            return Failure(_cause(error))


def _refusal(reply: httpx.Response) -> Failure:
    status = reply.status_code
    wait = retry_after_seconds(reply.headers.get("retry-after"), MAX_RETRY_AFTER_SECONDS)
    return Failure(f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip(), wait, gone=status == 410)


def _cause(error: BaseException) -> str:
    if isinstance(error, httpx.TimeoutException):
        return f"no answer in {TIMEOUT_SECONDS} s"
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "its TLS certificate is not trusted"
    return cause.strerror if cause and cause.strerror else type(error).__name__
