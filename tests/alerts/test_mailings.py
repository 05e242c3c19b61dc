"""An editor's briefing goes once to each address on its list, whatever fails on the way."""

import smtplib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.mailings import RETRY_SECONDS, UNANSWERED, Mailer, mailing_problems
from tdtstream.alerts.smtp import MailServer as Settings
from tdtstream.briefing.draft import Draft, DraftItem, Sending
from tdtstream.briefing.drafts import Drafts
from tdtstream.briefing.edits import Edits, ItemEdit, merged
from tdtstream.briefing.model import BriefingItem
from tdtstream.core.errors import BadInput
from tdtstream.core.problem import utc
from tdtstream.database.documents import DatabaseDocuments
from tdtstream.database.drafts import ListMails
from tdtstream.database.mailing_lists import MailingLists, addresses_in
from tdtstream.stores import losses
from tests.alerts.receivers import MailServer
from tests.servers import free_port

ANN, BOB, CAT = EVERYONE = [f"{name}@client.example" for name in ("ann", "bob", "cat")]


def settings_of(server):
    port = int(server.address.partition(":")[2])
    return Settings(host="127.0.0.1", port=port, security="none", sender="Desk <desk@example.org>")


class Office:
    """A briefing of two stories is scheduled for the three addresses. It was due 100 s ago by the real clock."""

    def __init__(self, database, server):
        self.database, self.server, self.now, self.withdrawn = database, server, int(time.time()) - 100, set()
        self.drafts, self.lists, self.channels = Drafts(database), MailingLists(database), Channels(database)
        self.channels.set_mail_server(settings_of(server))
        self.list = self.lists.save(None, "Clients", EVERYONE)
        now = datetime.now(UTC)
        known = {"event_id": "e", "development": None, "time": now, "day": now.date(), "sentence": ""}
        reports = [
            BriefingItem(**known, headline=f"The {name}", story_id=name, source=None, url=None, outlets=[])
            for name in ("flood", "fire")
        ]
        days = {"first_day": now.date(), "last_day": now.date(), "time_zone": "UTC"}
        items = [DraftItem(event_name="News", report=report) for report in reports]
        draft = self.drafts.add(
            Draft(id="", changed=now, changed_by="", title="Today", items=items, **days), ""
        )
        order = Sending(
            list_id=self.list.id, list_name="Clients", at=utc(self.now), by="", desk_url="http://desk"
        )
        self.id = self.drafts.save(replace(draft, state="scheduled", sending=order), "").id

    def work(self, after=0, database=None):
        """A newly started process sends all that is due."""
        self.now += after
        database = database or self.database
        mailer = Mailer(database, Channels(database), None, lambda ids: self.withdrawn, lambda: self.now)
        while mailer.turn():
            pass

    def states(self):
        return [mail.state for mail in ListMails(self.database).of_draft(self.id)]

    def received(self):
        return [len(self.server.mails(address)) for address in EVERYONE]

    def lost(self):
        return [(loss.count, loss.why) for loss in losses.undismissed(DatabaseDocuments(self.database))]

    def problems(self):
        return [problem.kind for problem in mailing_problems(self.database)]


@pytest.fixture
def office(database):
    with closing(MailServer()) as server:
        yield Office(database, server)


def test_it_leaves_at_its_time_and_once_with_several_workers(office, open_database):
    with pytest.raises(BadInput):
        office.lists.save(office.list.id, "Clients", ["=?utf-8?q?a=0Ab?=@client.example"])
    office.work(after=-1)
    assert (office.received(), office.problems()) == ([0, 0, 0], ["endpoint_overdue"])
    office.now += 1
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda database: office.work(0, database), [open_database() for _ in range(3)]))
    office.work(after=1_000)
    assert (office.received(), office.states()) == ([1, 1, 1], ["sent"] * 3)
    assert office.lost() == office.problems() == []


def test_refusals_and_outages_are_retried_or_counted_and_delay_nobody_else(office):
    office.channels.set_mail_server(replace(settings_of(office.server), port=free_port()))
    office.work()
    assert (office.states(), office.problems()) == (["waiting"] * 3, ["endpoint_failing"])
    office.channels.set_mail_server(settings_of(office.server))
    office.server.refusals = {ANN: "550 no such user", BOB: "451 later"}
    office.work(after=30)
    assert office.states() == ["failed", "waiting", "sent"]
    assert office.lost() == [(1, "SMTP 550 for the address")]
    office.work(after=RETRY_SECONDS)
    assert (office.states(), office.lost()[0][0]) == (["failed", "failed", "sent"], 2)
    office.server.refusals = {}
    ListMails(office.database).retry_failed(office.id, office.now)
    office.work()
    assert office.received() == [1, 1, 1]


@pytest.mark.parametrize(("step", "lost"), [("rcpt", []), ("data", [(1, UNANSWERED)])])
def test_a_process_that_dies_during_a_mail_repeats_nothing(office, monkeypatch, step, lost):
    real = getattr(smtplib.SMTP, step)

    def and_die(*arguments):
        real(*arguments)
        raise SystemExit

    monkeypatch.setattr(smtplib.SMTP, step, and_die)
    with pytest.raises(SystemExit):
        office.work()
    monkeypatch.setattr(smtplib.SMTP, step, real)
    office.work(after=61)
    assert (office.received(), office.lost()) == ([1, 1, 1], lost)


def test_a_waiting_mail_heeds_a_retraction_and_an_unsubscribing(office):
    office.server.refusals = dict.fromkeys([BOB, CAT], "451 later")
    office.work()
    office.server.refusals, office.withdrawn = {}, {"fire"}
    office.lists.set_unsubscribed(office.lists.subscribed(office.list.id, CAT).token, True)
    office.lists.save(office.list.id, "Clients", [], [CAT])
    assert office.lists.save(office.list.id, "Clients", [CAT]).addresses == [ANN, BOB]
    office.work(after=5)
    assert office.states() == ["sent", "sent", "cancelled"]
    texts = [office.server.mails(address)[0].get_body("plain").get_content() for address in (ANN, BOB)]
    assert [("flood" in text, "fire" in text) for text in texts] == [(True, True), (True, False)]
    assert [mail.edition for mail in ListMails(office.database).of_draft(office.id)] == [1, 2, None]


@pytest.mark.parametrize("cause", ["taken out", "nobody", "within a day"])
def test_a_briefing_that_cannot_go_is_a_draft_again_and_a_loss(office, cause):
    office.withdrawn = {"fire", "flood"} if cause == "taken out" else set()
    if cause == "nobody":
        office.lists.remove(office.list.id)
    office.work(after=RETRY_SECONDS + 1 if cause == "within a day" else 0)
    draft = office.drafts.get(office.id)
    assert (draft.state, cause in draft.problem, office.received()) == ("draft", True, [0, 0, 0])
    assert [why for _, why in office.lost()] == [draft.problem]


def test_addresses_are_read_as_people_paste_them():
    pasted = '\ufeff"Lee, Ann" <Ann@Client.example>; bob@client.example,\r\n\r\nCat\tmailto:cat@client.example\u00a0'
    assert addresses_in(pasted) == EVERYONE
    for mistake in "ann.client.example", "ann@client.example, bob@":
        with pytest.raises(BadInput, match="not an e-mail address"):
            addresses_in(mistake)


def test_two_editors_changes_are_merged_and_no_text_is_lost():
    a, b, c, d, e = map(ItemEdit, "abcde")
    mine = Edits("Mine", [d, replace(a, headline="A"), replace(b, comment="B"), c], "")
    theirs = Edits("Theirs", [replace(a, comment="A"), d, e], "Hello")
    both, overruled = merged(Edits("Old", [a, b, c, d]), mine, theirs)
    assert both == Edits("Mine", [d, ItemEdit("a", "A", "A"), replace(b, comment="B"), e], "Hello")
    assert overruled == {"title": "Theirs", "dropped-b": ""}
