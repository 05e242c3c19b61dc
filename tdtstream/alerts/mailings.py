"""Send editors' briefings to their mailing lists, once to each recipient.

A mail is marked as `sending` just before the mail server is given its content. If no answer follows, nobody knows
whether it arrived. It then fails and is counted, and is sent again only if an editor asks for that.
"""

import logging
import math
import smtplib
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from email.message import EmailMessage
from email.policy import EmailPolicy
from email.utils import parseaddr

from msgspec.structs import replace

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.dispatcher import CLAIM_SECONDS, MAX_RETRY_GAP_SECONDS, TURN_SECONDS, EventLookup
from tdtstream.alerts.failures import Failure
from tdtstream.alerts.health import MAX_PAUSE_SECONDS, back_off
from tdtstream.alerts.smtp import MailServer, smtp_failure
from tdtstream.alerts.standing import Withdrawn
from tdtstream.alerts.suppression import EventStatus
from tdtstream.briefing import letterhead
from tdtstream.briefing.checking import Flag, flags_of
from tdtstream.briefing.draft import Draft
from tdtstream.briefing.drafts import Drafts
from tdtstream.briefing.edition import LOGO_ID, Edition
from tdtstream.core.addresses import leave_list_path
from tdtstream.core.errors import NotFound, TdtError
from tdtstream.core.problem import GRACE_SECONDS, Problem, utc
from tdtstream.database.base import Database
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.drafts import ListMail, ListMails
from tdtstream.database.mailing_lists import MailingLists
from tdtstream.database.outbox import Outbox
from tdtstream.stores import losses

RETRY_SECONDS = 86_400
"""How long after its time a briefing may still leave."""
UNANSWERED = "the mail server was given it and did not answer, so it may or may not have arrived"

_CLAIM = "mailing lists"
"""No endpoint can have this name, since it holds a space."""
_POLL_SECONDS = 1
_PAGE = 100
_ANSWER_SECONDS = _OVERDUE_SECONDS = 60

log = logging.getLogger("tdtstream.alerts")


def draft_flags(
    database: Database, draft: Draft, event_status: EventLookup, withdrawn: Withdrawn = lambda story_ids: ()
) -> dict[str, Flag]:
    """See `flags_of`."""

    def verdicts_of(event_id: str) -> dict[str, bool] | None:
        if (status := event_status(event_id)).registered == math.inf:
            return None
        return dict.fromkeys(status.rejected, False) | dict.fromkeys(status.confirmed, True)

    return flags_of(database, draft.items, verdicts_of, withdrawn)


class Mailer:
    """Any number may run on one database. They take turns, as an endpoint's dispatchers do."""

    def __init__(
        self,
        database: Database,
        channels: Channels,
        event_status: EventLookup | None = None,
        withdrawn: Withdrawn = lambda story_ids: (),
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._database, self._channels, self._clock = database, channels, clock
        self._event_status, self._withdrawn = event_status or (lambda event_id: EventStatus()), withdrawn
        self._drafts, self._mails, self._lists = Drafts(database), ListMails(database), MailingLists(database)
        self._documents, self._owner = DatabaseDocuments(database), uuid.uuid4().hex
        self._claims = Outbox(database, _CLAIM)

    def run(self, stop: threading.Event) -> None:
        """Take turns until `stop` is set. An exception, as when the database is down, is logged and retried."""
        pause: float = _POLL_SECONDS
        while not stop.wait(pause):
            try:
                pause = 0 if self.turn() else _POLL_SECONDS
            except Exception as error:
                pause = min(2 * pause + 1, 10)
                log.warning("cannot send briefings: %s", error, exc_info=not isinstance(error, TdtError))

    def turn(self) -> bool:
        """Queue the drafts whose time has come, and send for up to TURN_SECONDS. Return False if nothing was due."""
        now = self._clock()
        for draft_id in self._drafts.rows.scheduled(now):
            self._queue(draft_id, now)
        self._fail(self._mails.in_state("sending", now - _ANSWER_SECONDS, _PAGE), UNANSWERED)
        if not self._mails.in_state("waiting", now, 1) or not self._claim(CLAIM_SECONDS):
            return False
        try:
            self._send_due(now)
        finally:
            self._claim(-CLAIM_SECONDS)
        return True

    def _claim(self, seconds: float) -> bool:
        now = self._clock()
        return self._claims.claim(self._owner, now, now + seconds)

    def _edition(self, draft: Draft, head: letterhead.StoredLetterhead) -> Edition:
        return Edition.of(
            draft, draft_flags(self._database, draft, self._event_status, self._withdrawn), head
        )

    def _queue(self, draft_id: str, now: float) -> None:
        """In one transaction, close the draft and queue its mails. If it cannot go, it becomes a draft again."""
        draft = self._drafts.get(draft_id, even_discarded=True)
        if draft.state != "scheduled" or (sending := draft.sending) is None or sending.at.timestamp() > now:
            return
        edition = self._edition(draft, letterhead.read(self._documents))
        with self._drafts.changing():
            if self._drafts.get(draft_id, even_discarded=True).version != draft.version:
                return
            try:
                addresses = self._lists.get(sending.list_id).addresses
            except NotFound:
                addresses = []
            if not addresses:
                problem = f"nobody was left on the list {sending.list_name}"
            elif edition.is_empty:
                problem = "every item was taken out"
            elif now > sending.at.timestamp() + RETRY_SECONDS:
                problem = "neither `tdtstream serve` nor a notify worker ran within a day of its time"
            else:
                self._drafts.save(replace(draft, state="sent"), sending.by)
                self._drafts.rows.file_edition(draft.id, edition.encode())
                self._mails.add(ListMail(draft.id, address, "waiting", now, now) for address in addresses)
                return
            self._drafts.save(replace(draft, state="draft", sending=None, problem=problem), draft.changed_by)
            self._note_loss(draft, len(addresses) or None, problem)

    def _send_due(self, now: float) -> None:
        due = self._mails.in_state("waiting", now, _PAGE)
        if expired := [mail for mail in due if now > mail.since + RETRY_SECONDS]:
            self._fail(
                expired, f"it could not be sent within a day: {expired[0].error or 'it was never tried'}"
            )
            return
        if (server := self._channels.mail_server()) is None:
            self._retry(due, "no mail server is set up", MAX_PAUSE_SECONDS)
            return
        try:
            with server.connect() as smtp:
                deadline = self._clock() + TURN_SECONDS
                for mail in due:
                    if not (self._claim(CLAIM_SECONDS) and self._send(server, smtp, mail)):
                        break
                    if self._clock() > deadline:
                        break
        except (OSError, UnicodeError) as error:  # the mails that have moved on are left as they are
            self._retry(due, smtp_failure(error).error, MAX_PAUSE_SECONDS)

    def _send(self, server: MailServer, smtp: smtplib.SMTP, mail: ListMail) -> bool:
        """Check the recipient and the stories once more, and send. Return whether the connection can be used again."""
        draft = self._drafts.get(mail.draft)
        assert draft.sending is not None
        if (recipient := self._lists.subscribed(draft.sending.list_id, mail.address)) is None:
            self._mails.move(mail, state="cancelled", time=self._clock(), error="")
            return True
        first = Edition.decode(self._drafts.rows.editions(draft.id)[0])
        edition = self._edition(draft, letterhead.StoredLetterhead(first.team, first.logo))
        if edition.is_empty:
            self._fail([mail], "every item was taken out before this mail could leave")
            return True
        message = self._message(
            server, edition, mail.address, draft.sending.desk_url + leave_list_path(recipient.token)
        )
        if refusal := _name_recipient(smtp, parseaddr(server.sender)[1], mail.address):
            self._refused(mail, refusal)
            return False
        number = self._drafts.rows.file_edition(draft.id, edition.encode())
        if sending := self._mails.move(mail, state="sending", time=self._clock(), edition=number):
            return self._hand_over(smtp, sending, message)
        return False

    def _message(self, server: MailServer, edition: Edition, address: str, unsubscribe: str) -> EmailMessage:
        message = server.compose(address, edition.subject, *edition.addressed(unsubscribe), unsubscribe)
        if logo := letterhead.image_of(self._documents, edition.logo):
            *_, html = message.iter_parts()
            assert isinstance(html, EmailMessage)
            html.add_related(logo, "image", letterhead.image_type(logo), cid=f"<{LOGO_ID}>")
        return message

    def _hand_over(self, smtp: smtplib.SMTP, mail: ListMail, message: EmailMessage) -> bool:
        assert isinstance(message.policy, EmailPolicy)
        content = message.as_bytes(policy=message.policy.clone(utf8=smtp.command_encoding == "utf-8"))
        try:
            code, _ = smtp.data(content)
        except smtplib.SMTPDataError as error:
            code = error.smtp_code
        except OSError:
            self._fail([mail], UNANSWERED)
            return False
        if code == 250:
            self._mails.move(mail, state="sent", time=self._clock(), error="")
        else:
            self._refused(mail, Failure(f"SMTP {code}", permanent=code >= 500))
        return code == 250

    def _refused(self, mail: ListMail, failure: Failure) -> None:
        if failure.permanent:
            self._fail([mail], failure.error)
        else:
            self._retry([mail], failure.error, MAX_RETRY_GAP_SECONDS)

    def _retry(self, mails: Sequence[ListMail], error: str, longest_pause: float) -> None:
        log.warning("a briefing's mail will be retried: %s", error)
        with self._database.writing():
            for mail in mails:
                due = self._clock() + back_off(attempts := mail.attempts + 1, longest_pause)
                self._mails.move(
                    mail, state="waiting", time=due, attempts=attempts, error=error, edition=None
                )

    def _fail(self, mails: Sequence[ListMail], error: str) -> None:
        for mail in mails:
            with self._drafts.changing():
                if self._mails.move(mail, state="failed", time=self._clock(), error=error):
                    self._note_loss(self._drafts.get(mail.draft), 1, error)

    def _note_loss(self, draft: Draft, count: int | None, why: str) -> None:
        losses.note(self._documents, "mails", f"the briefing “{draft.title[:100]}”", count, why)


def _name_recipient(smtp: smtplib.SMTP, sender: str, address: str) -> Failure | None:
    """Begin a mail, and return the server's refusal of this recipient, if any. Raises if it refuses the sender."""
    smtp.ehlo_or_helo_if_needed()
    smtp.command_encoding, is_ascii = "ascii", (sender + address).isascii()
    if not (is_ascii or smtp.has_extn("smtputf8")):
        return Failure("the mail server takes only addresses in ASCII", permanent=True)
    code, reply = smtp.mail(sender, () if is_ascii else ["SMTPUTF8"])
    if code != 250:
        raise smtplib.SMTPSenderRefused(code, reply, sender)
    code, _ = smtp.rcpt(address)
    return None if code in (250, 251) else Failure(f"SMTP {code} for the address", permanent=code >= 500)


def mailing_problems(database: Database) -> Iterator[Problem]:
    """Yield a problem if briefings' mails are failing, or if nothing is sending them."""
    now, mails = time.time(), ListMails(database)
    waiting = mails.in_state("waiting", math.inf, _PAGE)
    due = [*Drafts(database).rows.scheduled(now).values(), *(mail.time for mail in waiting if not mail.error)]
    if failing := [mail for mail in waiting if mail.error and now - mail.since >= GRACE_SECONDS]:
        message = f"a briefing has not reached all of its mailing list: {failing[0].error}"
        yield Problem("endpoint_failing", _CLAIM, message, utc(failing[0].since))
    elif due and now - min(due) >= _OVERDUE_SECONDS:
        message = (
            "a briefing is overdue: neither `tdtstream serve` nor a notify worker is sending it, "
            "or the mail server is slow"
        )
        yield Problem("endpoint_overdue", _CLAIM, message, utc(min(due)))
