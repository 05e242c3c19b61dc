"""E-mail through a real SMTP server: recipients, passwords and TLS."""

import logging
import smtplib
from importlib.metadata import requires
from urllib.parse import quote

import pytest
from packaging.requirements import Requirement

from tdtstream.alerts.dispatcher import resend
from tdtstream.alerts.endpoints import Apprise
from tests.alerts.receivers import news, retraction

ANN, BOB, CAT = "ann@desk.example", "bob@desk.example", "cat@desk.example"
FROM = "from=desk@desk.example"
SUBJECT = "Flood: Headline of s1"


@pytest.fixture
def server(mail_servers):
    return mail_servers()


@pytest.mark.parametrize("recipients", [f"to={BOB},{ANN}", f"to={ANN}&cc={BOB}", f"to={BOB}&bcc={ANN}"])
def test_a_refused_recipient_is_named_and_the_other_gets_the_mail_once(
    through_apprise, server, caplog, recipients
):
    server.refusals[BOB] = "550 No such user"
    route = through_apprise(f"mailto://{server.address}?{FROM}&{recipients}")
    route.send(news())
    route.wait(3000, step=300)
    assert (server.subjects(ANN), server.asked.count(BOB)) == ([SUBJECT], 1)
    assert [each.error for each in route.outbox.dead()] == [f"SMTP 550 for {BOB}"]
    assert BOB in caplog.text

    mended = through_apprise(f"mailto://{server.address}?{FROM}&{recipients.replace(BOB, CAT)}")
    mended.now = route.now
    resend(mended.outbox, mended.now)
    mended.wait(1)
    assert (server.subjects(ANN), server.subjects(CAT), mended.sizes) == ([SUBJECT], [SUBJECT], (0, 0, 0))


@pytest.mark.parametrize("step", ["RCPT", "DATA"])
def test_a_deferred_recipient_gets_the_mail_later_even_after_a_restart(through_apprise, server, step):
    if step == "RCPT":
        server.refusals[BOB] = "450 Greylisted"
    else:
        server.answer = lambda recipients: "452 Mailbox full" if BOB in recipients else "250 OK"
    url = f"mailto://{server.address}?{FROM}&to={ANN},{BOB},{CAT}"
    route = through_apprise(url)
    route.send(news())
    route.wait(20, step=10)
    server.refusals, server.answer = {}, lambda _: "250 OK"
    restarted = through_apprise(url)
    restarted.wait(600, step=100)
    assert [server.subjects(each) for each in (ANN, BOB, CAT)] == [[SUBJECT]] * 3
    assert restarted.sizes == (0, 0, 0)


def test_a_kill_between_two_recipients_repeats_nothing(through_apprise, server, monkeypatch):
    url, sendmail = f"mailto://{server.address}?{FROM}&to={ANN},{BOB}", smtplib.SMTP.sendmail

    def die_before_bob(smtp, sender, recipients, mail):
        if BOB in recipients:
            raise SystemExit
        return sendmail(smtp, sender, recipients, mail)

    with monkeypatch.context() as patch:
        patch.setattr(smtplib.SMTP, "sendmail", die_before_bob)
        with pytest.raises(SystemExit):
            through_apprise(url).send(news())
    through_apprise(url).wait(60)
    assert server.subjects(ANN) == server.subjects(BOB) == [SUBJECT]


def test_a_failing_recipient_does_not_delay_flood_or_duplicate_for_the_other(through_apprise, server):
    server.refusals[BOB] = "450 Greylisted"
    route = through_apprise(f"mailto://{server.address}?{FROM}&to={ANN},{BOB}", send="all", burst=6)
    for seq in range(1, 9):
        route.send(news(f"s{seq}", seq), news(f"copy{seq}", 100 + seq, copy_of=f"s{seq}"))
        assert len(server.subjects(ANN)) == min(seq, 6)
        route.now += 1
    route.wait(400, step=40)
    assert server.subjects(ANN)[6:] == ["2 more alerts"]


def test_a_story_that_is_retracted_meanwhile_never_reaches_the_deferred_recipient(through_apprise, server):
    server.refusals[BOB] = "450 Greylisted"
    route = through_apprise(f"mailto://{server.address}?{FROM}&to={ANN},{BOB}")
    route.send(news())
    route.send(retraction())
    route.wait(1)
    server.refusals = {}
    route.wait(60, step=10)
    assert server.subjects(ANN) == [SUBJECT, "Retracted: Headline of s1"]
    assert server.subjects(BOB) == ["Retracted: Headline of s1"]


@pytest.mark.parametrize("refusal", ["550 Relaying denied", "421 Shutting down"])
def test_a_refusal_of_every_recipient_is_retried(through_apprise, server, refusal):
    server.refusals = dict.fromkeys([ANN, BOB], refusal)
    route = through_apprise(f"mailto://{server.address}?{FROM}&to={ANN},{BOB}")
    route.send(news())
    server.refusals = {}
    route.wait(10)
    assert server.subjects(ANN) == server.subjects(BOB) == [SUBJECT]


def test_the_options_of_a_mail_url_are_honoured(through_apprise, server):
    options = f"from=Desk <desk@desk.example>&cc={CAT}&reply=chief@desk.example&+X-Desk=world&format=html"
    route = through_apprise(f"mailto://{server.address}/{ANN}/Bob:{BOB}?{options}")
    route.send(news(sentence="<b>Überschwemmung</b>"))
    (mail,), (copy,) = server.mails(BOB), server.mails(CAT)
    assert [mail[name] for name in ("from", "to", "cc", "reply-to", "x-desk")] == [
        "Desk <desk@desk.example>",
        f"Bob <{BOB}>",
        CAT,
        "chief@desk.example",
        "world",
    ]
    assert copy["to"] == ANN
    assert "&lt;b&gt;Überschwemmung" in mail.get_body(("html",)).get_content()


PASSWORDS = [
    "ab@cd.ef",
    "Win:ter",
    "pa;ss",
    "a#b",
    "[x]",
    "a&b=c",
    "100%",
    "two words",
    "a+b",
    "pässwörd",
    "@:@",
]


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_is_used_whole_as_it_was_typed(through_apprise, server, password):
    through_apprise(f"mailto://me@desk.example:{password}@{server.address}?{FROM}&to={ANN}").send(news())
    assert (server.logins, server.subjects(ANN)) == ([("me@desk.example", password)], [SUBJECT])


@pytest.mark.parametrize("form", ["me:{password}@{host}?", "{host}?user=me&pass={password}&"])
def test_any_password_can_be_percent_encoded(through_apprise, server, form):
    password = " a/b?c;d&e@f:g#h%41+ü "
    start = form.format(password=quote(password, safe=""), host=server.address)
    through_apprise(f"mailto://{start}{FROM}&to={ANN}").send(news())
    assert server.logins == [("me", password)]


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1?user=me&pass=private;ss&{rest}",
        "127.0.0.1?user=me&pass=private&ss=1&{rest}",
        "127.0.0.1?{rest}&user=me&password=private;",
        "127.0.0.1?user=me;you&pass=private&{rest}",
        "me:private/ss@127.0.0.1?{rest}",
        "me:private/ss@desk.example?smtp=127.0.0.1&{rest}",
        "me:private?ss@127.0.0.1?{rest}",
        "me:private@cd.ef/gh@127.0.0.1?{rest}",
        "me:private@cd.ef?gh@127.0.0.1?{rest}",
    ],
)
def test_an_ambiguous_password_is_refused_with_the_way_out(url):
    with pytest.raises(ValueError, match="%2F") as raised:
        Apprise(name="mail", url="mailtos://" + url.format(rest=f"to={ANN}&{FROM}"))
    assert "private" not in str(raised.value)


def test_a_recipient_that_is_no_address_is_refused():
    with pytest.raises(ValueError, match="not an e-mail address"):
        Apprise(name="mail", url=f"mailto://127.0.0.1/{ANN}/bob?{FROM}")


@pytest.mark.parametrize(
    ("url", "host", "port", "mode", "user"),
    [
        (f"mailtos://desk:word@smtp.desk.example?to={ANN}", "smtp.desk.example", 587, "starttls", "desk"),
        ("mailto://desk:word@gmail.com", "smtp.gmail.com", 587, "starttls", "desk@gmail.com"),
        (
            f"mailtos://desk:word@desk.example/{ANN}?smtp=mx.example&mode=ssl",
            "mx.example",
            465,
            "ssl",
            "desk",
        ),
        (f"mailtos://_?user={BOB}&pass=word&smtp=mx.example;to={ANN}", "mx.example", 587, "starttls", BOB),
        (f"mailto://desk:word@[::1]:2525?{FROM}", "[::1]", 2525, "insecure", "desk"),
    ],
)
def test_the_usual_forms_of_a_mail_url_keep_their_meaning(url, host, port, mode, user):
    """These are only parsed."""
    from tdtstream.alerts.apprise_url import service_for

    mail = service_for(url)
    assert (mail.smtp_host, mail.port, mail.secure_mode, mail.user, mail.password) == (
        host,
        port,
        mode,
        user,
        "word",
    )


def test_a_wrong_password_is_reported_without_being_quoted(through_apprise, server, caplog):
    caplog.set_level(logging.DEBUG, "tdtstream")
    server.takes_login = False
    through_apprise(f"mailto://me:private@{server.address}?{FROM}&to={ANN}").send(news())
    assert "SMTP 535 for the user name or password" in caplog.text
    assert "private" not in "".join(each.message for each in caplog.records if each.name != "mail.log")


@pytest.mark.parametrize(("mode", "option"), [("starttls", "tls_context"), ("ssl", "ssl_context")])
def test_only_a_trusted_server_gets_the_password(
    through_apprise, mail_servers, certificate, monkeypatch, caplog, mode, option
):
    server = mail_servers(**{option: certificate[1]})
    route = through_apprise(f"mailtos://me:word@{server.address}?{FROM}&to={ANN}&mode={mode}")
    route.send(news())
    assert (server.logins, "certificate is not trusted" in caplog.text) == ([], True)
    monkeypatch.setenv("SSL_CERT_FILE", certificate[0])
    route.wait(10)
    assert (server.logins, server.subjects(ANN)) == ([("me", "word")], [SUBJECT])


def test_a_server_without_starttls_does_not_get_the_password(through_apprise, server, caplog):
    through_apprise(f"mailtos://me:word@{server.address}?{FROM}&to={ANN}").send(news())
    assert (server.logins, "STARTTLS" in caplog.text) == ([], True)


def test_no_apprise_that_skips_the_check_of_certificates_can_be_installed():
    (requirement,) = [Requirement(each) for each in requires("tdtstream") if each.startswith("apprise")]
    assert "1.11.0" not in requirement.specifier
