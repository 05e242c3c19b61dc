"""Send e-mail with smtplib, which reports the server's answer for each recipient.

Apprise hides those answers, so it only parses the `mailto://` URL and composes the messages.
"""

import base64
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email import message_from_string
from email.mime.text import MIMEText
from typing import Any

from apprise import NotifyFormat
from apprise.exception import AppriseException

from tdtstream.alerts.failures import Failure, connection_failure
from tdtstream.alerts.recipients import Reached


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
    except smtplib.SMTPAuthenticationError as error:
        return Failure(f"SMTP {error.smtp_code} for the user name or password")
    except smtplib.SMTPSenderRefused as error:
        return Failure(f"SMTP {error.smtp_code} for the sender {service.from_addr[1]}")
    except smtplib.SMTPResponseException as error:
        return Failure(f"SMTP {error.smtp_code}")
    except smtplib.SMTPNotSupportedError:
        return Failure("the mail server does not offer the STARTTLS or the login that `url` asks for")
    except (OSError, UnicodeError, AppriseException) as error:
        return connection_failure(error)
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


@contextmanager
def _connection(service: Any) -> Iterator[smtplib.SMTP]:
    tls = ssl.create_default_context()
    if not service.verify_certificate:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    host, port, timeout = service.smtp_host.strip("[]"), service.port, service.socket_connect_timeout
    with closing(
        smtplib.SMTP_SSL(host, port, timeout=timeout, context=tls)
        if service.secure_mode == "ssl"
        else smtplib.SMTP(host, port, timeout=timeout)
    ) as smtp:
        if service.secure_mode == "starttls":
            smtp.starttls(context=tls)
        if service.user and service.password:
            _log_in(smtp, service.user, service.password)
        yield smtp
        with suppress(OSError):  # the mail is already accepted
            smtp.quit()


def _log_in(smtp: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        smtp.login(user, password)
        return
    smtp.ehlo_or_helo_if_needed()  # `login` can only encode ASCII
    code, reply = smtp.docmd("AUTH PLAIN", base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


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
