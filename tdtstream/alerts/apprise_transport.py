"""Alerts by e-mail and to chat services, through Apprise."""

import re
from collections.abc import Callable

import apprise

from tdtstream.alerts.endpoints import Apprise
from tdtstream.alerts.formatting import Formatter
from tdtstream.core.decision import Decision

_VERBATIM = ("JSON", "XML", "Form")
_MARKDOWN_IN_PLAIN_TEXT = ("Discord", "Guilded", "Mattermost", "Rocket.Chat", "Zulip")
"""Apprise escapes a text for the services to which it sends Markdown. These read Markdown into any text."""
_TEAMS = ("MSTeams", "Power Automate / Workflows (for MSTeams)")
"""Apprise would leave Markdown in the title and break the links in the body, so these are sent Markdown."""
_UNSEEN = "\u200b"


def notify(endpoint: Apprise, decisions: list[Decision], reason: str | None) -> bool:
    """Whether the service took the message."""
    service = endpoint.service()
    name = str(service.service_name)
    subject, *body = Formatter(endpoint.desk_url, _escape_for(name)).lines(decisions, reason)
    if not body:
        subject, body = subject if service.title_maxlen else "", [subject]
    sender = apprise.Apprise(service)
    if name in _TEAMS:
        return bool(
            sender.notify("\n\n".join(filter(None, body)), subject, body_format=apprise.NotifyFormat.MARKDOWN)
        )
    return bool(sender.notify("\n".join(body).strip(), subject, body_format=apprise.NotifyFormat.TEXT))


def _escape_for(service: str) -> Callable[[str], str]:
    if service in _VERBATIM:
        return str
    if service == "E-Mail":
        return lambda text: text.replace("=?", f"={_UNSEEN}?")  # in a subject it would begin an encoded word
    if service in (*_MARKDOWN_IN_PLAIN_TEXT, *_TEAMS):
        return lambda text: _without_mentions(re.sub(r"([\\*_~`|\[\]]|^[#>-])", r"\\\1", text))
    return _without_mentions


def _without_mentions(text: str) -> str:
    """An unseen space breaks @everyone, <!channel>, <at>, and a link with a text of its own."""
    return re.sub(r"@|<(?=\S)|\](?=\()", rf"\g<0>{_UNSEEN}", text)
