"""A mail server's settings, and sending through it with smtplib. No error quotes a password or a reply."""

import base64
import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from typing import Annotated, Any, Literal

import msgspec

from tdtstream.alerts.failures import Failure, connection_failure
from tdtstream.briefing.writing import one_line
from tdtstream.core.errors import BadInput
from tdtstream.core.person import address_from

TIMEOUT_SECONDS = 15

Security = Literal["starttls", "ssl", "none"]
Setting = Annotated[str, msgspec.Meta(max_length=1000, pattern=r"^[^\x00-\x1f\x7f]*$(?!\n)")]

_PORTS: dict[Security, int] = {"starttls": 587, "ssl": 465, "none": 25}
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")


class MailServer(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The server through which the desk mails people. `sender` is an address, with or without a name before it."""

    host: Setting
    sender: Setting
    security: Security = "starttls"
    port: Annotated[int, msgspec.Meta(ge=1, le=65_535)] | None = None
    """If absent, the usual one: 587 for starttls, 465 for ssl, and 25 for none."""
    user: Setting = ""
    password: Setting = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*\]?", self.host):
            raise ValueError("`host` must be a name such as smtp.example.org, with no scheme or port")
        try:
            address_from(parseaddr(self.sender)[1])
        except BadInput:
            raise ValueError("`sender` must be an address, as in News desk <desk@example.org>") from None
        if self.password and not self.user:
            raise ValueError("`password` needs a `user`")

    def __repr__(self) -> str:
        return f"MailServer({self.host!r})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("host", self.host)]

    def send(self, to: str, subject: str, text: str, html: str, unsubscribe_url: str = "") -> Failure | None:
        """Send one mail to one address, and block until the server answers or times out."""
        mail = self.compose(to, subject, text, html, unsubscribe_url)
        try:
            with self.connect() as smtp:
                smtp.send_message(mail, parseaddr(self.sender)[1], [to])
        except smtplib.SMTPRecipientsRefused as error:
            ((code, _reply),) = error.recipients.values()
            return Failure(f"SMTP {code} for the recipient's address", permanent=code >= 500)
        except (OSError, UnicodeError) as error:
            return smtp_failure(error)
        return None

    def connect(self) -> AbstractContextManager[smtplib.SMTP]:
        port = self.port or _PORTS[self.security]
        return connection(self.host, port, self.security, self.user, self.password)

    def compose(self, to: str, subject: str, text: str, html: str, unsubscribe_url: str = "") -> EmailMessage:
        """With `unsubscribe_url`, the mail has the headers for unsubscribing in one click (RFC 8058)."""
        name, sender = parseaddr(self.sender)
        local_part, _, domain = sender.rpartition("@")
        mail = EmailMessage(_POLICY)
        mail["From"], mail["To"] = Address(name, local_part, domain), to
        mail["Subject"] = without_encoded_words(one_line(subject))
        mail["Date"], mail["Message-ID"] = formatdate(usegmt=True), make_msgid(domain=domain)
        mail["Auto-Submitted"] = "auto-generated"
        if unsubscribe_url:
            mail.set_raw("List-Unsubscribe", f"<{unsubscribe_url}>")  # folding would encode a long address
            mail["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
        mail.set_content(text)
        mail.add_alternative(html, subtype="html")
        return mail


def without_encoded_words(text: str) -> str:
    """In a subject, =? would begin a MIME encoded word, so it is broken up with a zero-width space."""
    return text.replace("=?", "=\u200b?")


def smtp_failure(error: Exception) -> Failure:
    match error:
        case smtplib.SMTPAuthenticationError():
            return Failure(f"SMTP {error.smtp_code} for the user name or password")
        case smtplib.SMTPSenderRefused():
            return Failure(f"SMTP {error.smtp_code} for the sender {error.sender}")
        case smtplib.SMTPResponseException():
            return Failure(f"SMTP {error.smtp_code}")
        case smtplib.SMTPNotSupportedError():
            return Failure(
                "the mail server does not offer the STARTTLS, the login or the SMTPUTF8 that is needed"
            )
    return connection_failure(error)


@contextmanager
def connection(
    host: str,
    port: int,
    security: str,
    user: str,
    password: str,
    timeout: float = TIMEOUT_SECONDS,
    verify: bool = True,
) -> Iterator[smtplib.SMTP]:
    with closing(
        smtplib.SMTP_SSL(host.strip("[]"), port, timeout=timeout, context=_tls(verify))
        if security == "ssl"
        else smtplib.SMTP(host.strip("[]"), port, timeout=timeout)
    ) as smtp:
        if security == "starttls":
            smtp.starttls(context=_tls(verify))
        if user and password:
            _log_in(smtp, user, password)
        yield smtp
        with suppress(OSError):  # the mail is already accepted
            smtp.quit()


def _tls(verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _log_in(smtp: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        smtp.login(user, password)
        return
    smtp.ehlo_or_helo_if_needed()  # `login` can only encode ASCII
    code, reply = smtp.docmd("AUTH PLAIN", base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)
