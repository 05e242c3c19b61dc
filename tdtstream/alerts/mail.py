"""Send e-mail to a `mailto://` endpoint with smtplib, which reports the server's answer for each recipient.

Apprise hides those answers, so it only parses the URL and composes the messages.
"""

import smtplib
from contextlib import AbstractContextManager
from email import message_from_string
from email.mime.text import MIMEText
from typing import Any

from apprise import NotifyFormat
from apprise.exception import AppriseException

from tdtstream.alerts.failures import Failure
from tdtstream.alerts.recipients import Reached
from tdtstream.alerts.smtp import connection, smtp_failure


def send(service: Any, subject: str, text: str, html: str, reached: Reached) -> Failure | None:
    """Each `to` address gets a mail of its own. The `cc` and `bcc` addresses get the first of those mails."""
    refused: dict[str, int] = {}
    try:
        with _connection(service) as smtp:
            for mail in _mails(service, subject, text, html):
                if addresses := [
                    each for each in mail.to_addrs if each not in reached and each not in refused
                ]:
                    refused |= _submit(smtp, service.from_addr[1], addresses, _with_text(mail.body, text))
                    if accepted := set(addresses) - refused.keys():
                        reached.add(*accepted)
    except (OSError, UnicodeError, AppriseException) as error:
        return smtp_failure(error)
    if not refused:
        return None
    causes = ", ".join(f"SMTP {code} for {address}" for address, code in refused.items())
    return Failure(causes, permanent=min(refused.values()) >= 500)


def _submit(smtp: smtplib.SMTP, sender: str, addresses: list[str], mail: str) -> dict[str, int]:
    """Return the reply code for each address that did not get the mail."""
    try:
        return {address: code for address, (code, _) in smtp.sendmail(sender, addresses, mail).items()}
    except smtplib.SMTPRecipientsRefused as error:  # after a 421 it lists only some of the addresses
        return {address: error.recipients.get(address, (421,))[0] for address in addresses}
    except smtplib.SMTPDataError as error:
        return dict.fromkeys(addresses, error.smtp_code)


def _connection(service: Any) -> AbstractContextManager[smtplib.SMTP]:
    server = service.smtp_host, service.port, service.secure_mode, service.user, service.password
    return connection(*server, service.socket_connect_timeout, service.verify_certificate)


def _with_text(mail: str, text: str) -> str:
    """Replace the plain part that Apprise derives from the HTML. A signed or encrypted mail is left as it is."""
    message = message_from_string(mail)
    if message.get_content_type() != "multipart/alternative":
        return mail
    message.set_payload([MIMEText(text, "plain", "utf-8"), message.get_payload(1)])
    return message.as_string()


def _mails(service: Any, subject: str, text: str, html: str) -> Any:
    """They are HTML, unless the URL has `format=text`."""
    body_format = service.resolve_format(NotifyFormat.HTML)
    options = ("from_addr", "cc", "bcc", "reply_to", "smtp_host", "names", "pgp", "pgp_mode", "tzinfo")
    return service.prepare_emails(
        subject=subject,
        body=html if body_format == NotifyFormat.HTML else text,
        notify_format=body_format,
        to=service.targets,
        headers={"X-Application": service.app_id, **service.headers},
        **{name: getattr(service, name) for name in options},
    )
