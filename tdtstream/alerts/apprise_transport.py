"""Send alerts to chat services through Apprise, under the same rules as to a webhook."""

import os
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from urllib.parse import unquote

import apprise
import requests
from apprise import NotifyFormat
from apprise.conversion import convert_between

from tdtstream.alerts import mail
from tdtstream.alerts.apprise_url import MAIL, service_for
from tdtstream.alerts.endpoints import Apprise
from tdtstream.alerts.failures import Failure, connection_failure, http_failure
from tdtstream.alerts.formatting import Formatter, Text
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.smtp import without_encoded_words

_VERBATIM = ("JSON", "XML", "Form")
_MARKDOWN_IN_PLAIN_TEXT = ("Discord", "Guilded", "Mattermost", "Rocket.Chat", "Zulip")
"""These read Markdown into plain text. Apprise only escapes the text for services to which it sends Markdown."""
_TEAMS = ("MSTeams", "Power Automate / Workflows (for MSTeams)")
"""These are given Markdown, because Apprise's conversion leaves the title unescaped and breaks the links."""
_ZERO_WIDTH_SPACE = "\u200b"
_TITLE_MARKUP_BYTES = 16
"""Room for what Apprise puts around a title that it joins to the body, such as `<b></b><br />`."""

_http_failures: ContextVar[list[Failure] | None] = ContextVar("http_failures", default=None)
"""While `send` runs, the failures of Apprise's requests."""


def formatter_for(endpoint: Apprise) -> Formatter:
    service = service_for(endpoint.url)
    source = _body_format(service)

    def fits(lines: list[str]) -> bool:
        """Counts UTF-8 bytes, which are never fewer than the characters or UTF-16 units that some services count."""
        text = convert_between(
            source, service.resolve_format(source), "\n".join(_title_and_body(service, lines))
        )
        size = len(text.replace("&nbsp;", " ").encode()) + _TITLE_MARKUP_BYTES
        return bool(service.service_name == MAIL or size <= service.body_maxlen)

    return Formatter(endpoint.desk_url, _escape_for(str(service.service_name)), fits, endpoint.briefing)


def send(endpoint: Apprise, text: Text, reached: Reached) -> Failure | None:
    service = service_for(endpoint.url)
    title, body = _title_and_body(service, text.lines)
    if service.service_name == MAIL:
        return mail.send(service, title, body, text.html(), reached)

    # A plug-in with several recipients calls these two methods before and after each recipient.
    tried: list[object] = []

    def is_delivered(recipient: object, per_message: bool = False) -> bool:
        tried.append(recipient)
        return recipient in reached

    service.is_delivered = is_delivered
    service.mark_delivered = lambda recipient, per_message=False: reached.add(recipient)
    service.overflow_mode = apprise.OverflowMode.UPSTREAM  # the formatter has already made the text fit

    failures: list[Failure] = []
    token = _http_failures.set(failures)
    try:
        if apprise.Apprise(service).notify(body, title, body_format=_body_format(service)):
            return None
    finally:
        _http_failures.reset(token)
    unexplained = Failure("the service could not be reached, or refused the message")
    failure = max(failures, key=lambda each: (not each.gone, each.retry_after), default=unexplained)
    if reached.hashes and (names := _names(service, [each for each in tried if each not in reached])):
        return failure._replace(error=f"{failure.error} for {names}")
    return failure


def _names(service: Any, recipients: list[object]) -> str:
    """Name only the recipients that Apprise itself shows when it hides a URL's secrets."""
    public = {unquote(part) for part in re.split(r"[/?&=,]", service.url(privacy=True))}
    parts = {str(part) for each in recipients for part in (each if isinstance(each, tuple) else [each])}
    return ", ".join(sorted(part for part in parts & public if len(part) > 1))


def _send_request(
    session: requests.Session, request: requests.PreparedRequest, **options: Any
) -> requests.Response:
    """Replaces `requests.Session.send`, and changes nothing outside this module's `send`.

    Apprise's plug-ins call `requests` directly and report only success or failure. This is the one place in which to
    see a status and `Retry-After`, and to apply `SSL_CERT_FILE`.
    """
    if (failures := _http_failures.get()) is None:
        return _original_send(session, request, **options)
    options["allow_redirects"] = False
    if options.get("verify", True) and (certificates := os.environ.get("SSL_CERT_FILE")):
        options["verify"] = certificates
    try:
        reply = _original_send(session, request, **options)
    except OSError as error:
        failures.append(connection_failure(error))
        raise
    if reply.status_code >= 300:
        failures.append(http_failure(reply.status_code, reply.headers))
        # Plug-ins may take a redirect for a success, or sleep after a 429 and try again by themselves.
        if reply.status_code < 400 or reply.status_code == 429:
            raise requests.RequestException(failures[-1].error)
    return reply


_original_send = requests.Session.send
requests.Session.send = _send_request  # type: ignore[assignment]


def _body_format(service: Any) -> NotifyFormat:
    return NotifyFormat.MARKDOWN if service.service_name in _TEAMS else NotifyFormat.TEXT


def _title_and_body(service: Any, lines: list[str]) -> tuple[str, str]:
    """The first line is the title, unless the service would find it too long or the body would be empty."""
    title, *body = lines
    if service.service_name == MAIL:
        body = body or lines
    elif 0 < service.title_maxlen < len(title.encode()):
        title, body = "", lines
    elif not body:
        title, body = title if service.title_maxlen else "", lines
    return title, "\n\n".join(filter(None, body)) if service.service_name in _TEAMS else "\n".join(
        body
    ).strip()


def _escape_for(service: str) -> Callable[[str], str]:
    if service in _VERBATIM:
        return str
    if service == MAIL:
        return without_encoded_words
    if service in (*_MARKDOWN_IN_PLAIN_TEXT, *_TEAMS):
        return lambda text: _without_mentions(re.sub(r"([\\*_~`|\[\]]|^[#>-])", r"\\\1", text))
    return _without_mentions


def _without_mentions(text: str) -> str:
    """Break up @everyone, <!channel>, <at> and [text](link) with a zero-width space."""
    return re.sub(r"@|<(?=\S)|\](?=\()", rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
