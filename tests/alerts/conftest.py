import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from tdtstream.alerts.dispatcher import Dispatcher
from tdtstream.alerts.endpoints import Apprise, Slack, Webhook
from tdtstream.alerts.routing import enqueue
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.database.outbox import Outbox
from tdtstream.database.sqlite import SqliteDatabase
from tdtstream.database.stories import Stories
from tdtstream.stores.sqlite.state_file import StateFile
from tests.alerts.receivers import SECRET, MailServer, Receiver, reroute_apprise


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """A misread URL must not make a test look up another host."""
    look_up = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", None):
            raise socket.gaierror(socket.EAI_NONAME, "only loopback is allowed")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def closing_later():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def receivers(closing_later):
    return lambda **options: closing_later(Receiver(**options))


@pytest.fixture
def mail_servers(closing_later):
    return lambda **options: closing_later(MailServer(**options))


@pytest.fixture
def chat(receivers, monkeypatch):
    """Receives whatever Apprise sends."""
    receiver = receivers()
    receiver.answer = lambda body: 200
    reroute_apprise(monkeypatch, receiver.url)
    return receiver


@pytest.fixture
def through_apprise(tmp_path, closing_later):
    """Each call opens the same outbox, as a restarted process would."""

    def make(url, receiver=None, **settings):
        endpoint = Apprise(name="people", url=url, desk_url="https://desk.example", **settings)
        return closing_later(Route(state_file(tmp_path / "outbox.db", closing_later), receiver, endpoint))

    return make


def state_file(path, closing_later):
    return SqliteDatabase(closing_later(StateFile(path)))


class Route:
    """An outbox, a dispatcher and a receiver, on a clock that the test moves."""

    def __init__(self, database, receiver, endpoint):
        self.outbox = Outbox(database, endpoint.name)
        self.database, self.receiver, self.endpoint, self.now = database, receiver, endpoint, time.time()
        self.outcomes = []
        self.dispatcher = Dispatcher(
            database, endpoint, lambda *seen: self.outcomes.append(seen), lambda: self.now
        )

    def enqueue(self, *decisions):
        enqueue(self.database, [self.endpoint], decisions, self.now)

    def file(self, story, seq):
        """File a story's version, as the archive worker does before or after `notify` reads its decisions."""
        Stories(self.database).add([Weighed(story, Vector(b"", b""), seq, "", kind="update")], self.now)

    def send(self, *decisions):
        self.enqueue(*decisions)
        self.wait(0)

    def wait(self, seconds, step=None):
        for _ in range(seconds // step if step else 1):
            self.now += step or seconds
            while self.dispatcher.turn():
                pass

    @property
    def sizes(self):
        return self.outbox.sizes()

    def close(self):
        self.dispatcher.close()


@pytest.fixture
def webhook(open_database, receivers, closing_later):
    def make(**settings):
        receiver = receivers()
        endpoint = Webhook(**{"name": "hook", "url": receiver.url, "secret": SECRET} | settings)
        return closing_later(Route(open_database(), receiver, endpoint))

    return make


@pytest.fixture
def slack(open_database, receivers, closing_later):
    receiver = receivers()
    return closing_later(Route(open_database(), receiver, Slack(name="chat", url=receiver.url)))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1: its file, and a server's TLS context."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    )
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return str(folder / "cert.pem"), context
