"""Alerts as Slack's incoming webhooks take them."""

import html

import msgspec

from tdtstream.alerts.formatting import Formatter
from tdtstream.core.decision import Decision


def request(
    decisions: list[Decision], reason: str | None, desk_url: str = ""
) -> tuple[bytes, dict[str, str]]:
    """The body and headers for one decision or, given a reason, for several."""
    text = html.escape("\n".join(Formatter(desk_url).lines(decisions, reason)), quote=False)
    return msgspec.json.encode({"text": text, "mrkdwn": False, "unfurl_links": False}), {}
