"""Send one message to one endpoint, by the protocol of the endpoint's type."""

import html
import logging
from functools import cached_property

import httpx
import msgspec

from tdtstream.alerts import webhook
from tdtstream.alerts.endpoints import Apprise, Endpoint, Webhook
from tdtstream.alerts.failures import TIMEOUT_SECONDS, Failure, connection_failure, http_failure
from tdtstream.alerts.formatting import Formatter
from tdtstream.alerts.recipients import Reached
from tdtstream.core.decision import Decision

SLACK_MAX_BYTES = 40_000


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        for library in ("httpx", "httpcore", "urllib3"):  # they log URLs, and a URL may be a secret
            logging.getLogger(library).setLevel(logging.ERROR)
        self._endpoint = endpoint

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def deferred(self, decisions: list[Decision], reason: str | None) -> frozenset[str]:
        """The ids of the decisions that `send` leaves for a later part, since the receiver limits a message's size."""
        if not reason or isinstance(self._endpoint, Webhook):
            return frozenset()
        return self._formatter.format(decisions, reason).deferred

    def send(
        self, decisions: list[Decision], reason: str | None, now: float, reached: Reached
    ) -> Failure | None:
        """Block until the receiver answers or times out. Skip the recipients in `reached`, and add to them."""
        if isinstance(self._endpoint, Webhook):
            return self._post(*webhook.request(self._endpoint, decisions, reason, now))
        text = self._formatter.format(decisions, reason)
        if isinstance(self._endpoint, Apprise):
            from tdtstream.alerts import apprise_transport

            return apprise_transport.send(self._endpoint, text, reached)
        message = {"text": _slack_text(text.lines), "mrkdwn": False, "unfurl_links": False}
        return self._post(msgspec.json.encode(message), {})

    def _post(self, body: bytes, headers: dict[str, str]) -> Failure | None:
        """Follows no redirect and reads no reply, so a receiver can neither steer a request nor fill memory."""
        try:
            with self._client.stream("POST", self._endpoint.url, content=body, headers=headers) as reply:
                return None if reply.is_success else http_failure(reply.status_code, reply.headers)
        except (httpx.HTTPError, OSError) as error:
            return connection_failure(error)

    @cached_property
    def _client(self) -> httpx.Client:
        headers = {"content-type": "application/json", "user-agent": "tdtstream"}
        return httpx.Client(timeout=TIMEOUT_SECONDS, headers=headers)

    @cached_property
    def _formatter(self) -> Formatter:
        if isinstance(self._endpoint, Apprise):
            from tdtstream.alerts import apprise_transport  # Apprise is slow to import

            return apprise_transport.formatter_for(self._endpoint)
        return Formatter(
            self._endpoint.desk_url,
            fits=lambda lines: len(_slack_text(lines).encode()) <= SLACK_MAX_BYTES,
            briefing=self._endpoint.briefing,
        )


def _slack_text(lines: list[str]) -> str:
    """Slack reads mentions and links into a text unless `&`, `<` and `>` are escaped."""
    return html.escape("\n".join(lines), quote=False)
