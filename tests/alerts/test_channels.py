"""The mail server and the team's channels."""

import msgspec
import pytest
from msgspec.structs import replace

from tdtstream.alerts.channels import Channels
from tdtstream.alerts.endpoints_file import Channel, WatchedEndpoints
from tdtstream.alerts.smtp import MailServer
from tdtstream.core.errors import BadInput, Conflict

SERVER = MailServer(host="127.0.0.1", sender="Désk <desk@example.org>", user="desk", password="sesame")
FILE = """
[mail]
host = "localhost"
sender = "desk@example.org"
user = "desk"
password = "env:SMTP_PASSWORD"

[channels.world]
type = "slack"
url = "http://127.0.0.1/sesame"
"""


def test_a_mail_goes_over_tls_with_the_headers_to_unsubscribe(mail_servers, certificate, monkeypatch):
    smtp = mail_servers(tls_context=certificate[1], require_starttls=True)
    server, link = replace(SERVER, port=int(smtp.address.split(":")[1])), f"https://desk.example/{'x' * 90}"

    def send():
        return server.send("ann@example.org", "Flood\nBcc: x =?utf-8?q?a?=", "Água", "<p>Água</p>", link)

    assert send().error == "its TLS certificate is not trusted"
    monkeypatch.setenv("SSL_CERT_FILE", certificate[0])
    assert (send(), smtp.logins) == (None, [("desk", "sesame")])
    (mail,) = smtp.mails("ann@example.org")
    assert (mail["from"], mail["subject"]) == (SERVER.sender, "Flood Bcc: x =\u200b?utf-8?q?a?=")
    assert f"List-Unsubscribe: <{link}>\r\n".encode() in smtp.envelopes[0].content
    assert mail["list-unsubscribe-post"] == "List-Unsubscribe=One-Click"
    assert [part.get_content().strip() for part in mail.iter_parts()] == ["Água", "<p>Água</p>"]
    smtp.refusals["ann@example.org"] = "550 Nobody here"
    assert (send().error, send().permanent) == ("SMTP 550 for the recipient's address", True)


def test_a_saved_password_is_kept_only_for_the_same_server(open_database):
    channels = Channels(open_database())
    channels.set_mail_server(SERVER)
    channels.set_mail_server(replace(SERVER, sender="news@example.org", password=""))
    assert channels.mail_server() == replace(SERVER, sender="news@example.org")
    with pytest.raises(BadInput, match="give the password"):
        channels.set_mail_server(replace(SERVER, host="localhost", password=""))
    assert b"sesame" not in msgspec.json.encode(channels.listing())


def test_the_file_takes_precedence_and_its_secrets_are_not_stored(open_database, tmp_path, monkeypatch):
    monkeypatch.setenv("SMTP_PASSWORD", "sesame")
    (path := tmp_path / "alerts.toml").write_text(FILE)
    database = open_database()
    desk, worker = Channels(database), Channels(database, WatchedEndpoints(path))
    desk.set_channel("world", Channel("slack", "http://127.0.0.1/old"))
    worker.publish_file()
    assert (desk.listing().mail.host, [each.in_file for each in desk.listing().channels]) == (
        "localhost",
        [True],
    )
    assert (worker.mail_server().password, worker.endpoint("world").url[-6:]) == ("sesame", "sesame")
    assert desk.mail_server() is None
    for change in (lambda: desk.set_mail_server(SERVER), lambda: desk.remove_channel("world")):
        with pytest.raises(Conflict, match="alerts file"):
            change()


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"localhost"', '"smtp://localhost:25"', "no scheme or port"),
        ('"desk@example.org"', '"the desk"', "`sender` must be an address"),
        ("channels.world", "channels.mail", "choose another"),
        ("http://127.0.0.1/", "", "channel 'world': `url` must be"),
    ],
)
def test_a_mistake_in_the_file_is_named_without_its_secret(right, wrong, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("SMTP_PASSWORD", "sesame")
    (path := tmp_path / "alerts.toml").write_text(FILE.replace(right, wrong))
    with pytest.raises(BadInput, match=cause) as raised:
        WatchedEndpoints(path)
    assert "sesame" not in str(raised.value)
