"""Receivers on loopback, and the decisions to send them."""

import base64
import email
import email.policy
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
import tomli_w
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook as Verifier

from tdtstream.core.decision import decision_id
from tests.servers import free_port

SECRET = "whsec_" + base64.b64encode(b"a key that only the tests ever use").decode()
DISCORD = f"discord://{'1' * 18}/{'t' * 68}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop"


def decision(story="s1", event="flood", seq=1, kind="live", **fields):
    return {
        "format": 1,
        "id": decision_id(event or "", story, str(seq), kind),
        "kind": kind,
        "story_id": story,
        "seq": seq,
        "event_id": event,
        "event_version": event and 1,
        "event_name": event and event.title(),
        "tags": [],
        "decision": "YES",
        "score": 0.4,
        "threshold": 0.2,
        "scores": {"rocchio": 0.4},
        "terms": ["river", "levee"],
        "ruled_out": None,
        "title": f"Headline of {story}",
        **dict.fromkeys(["url", "source", "published", "embargoed", "copy_of", "arrived_at", "decided_at"]),
    } | fields


def news(story="s1", seq=1, **fields):
    """A match that opens a development."""
    told = {"development": "d1", "new": True, "sentence": "The levee broke at dawn.", "outlets": 3}
    source = {
        "source": "Coast Courier",
        "published": "2024-03-05T08:30:00Z",
        "url": "https://coast.example/a",
    }
    return decision(story, seq=seq, **told | source | fields)


def retraction(story="s1", seq=2, **fields):
    return decision(story, None, seq, "retraction", decision="NO", score=None, threshold=None, **fields)


def stories(count, event="flood", first=1, **fields):
    return [decision(f"s{seq}", event, seq, **fields) for seq in range(first, first + count)]


class Receiver:
    """Records each request. `answer` maps a body to a status, or to a status and headers."""

    def __init__(self, tls=None):
        self.requests, self.accepted, self.answer = [], [], lambda body: 204
        self.open = threading.Event()
        self.open.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                request = (dict(self.headers), body, time.time())
                receiver.requests.append(request)
                receiver.open.wait()
                answer = receiver.answer(body)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if status < 300:
                    receiver.accepted.append(request)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def do_GET(self):
                """A sign-in page."""
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server.server_port}/hook/private-path"
        threading.Thread(target=self.server.serve_forever, args=[0.005], daemon=True).start()

    def close(self):
        self.open.set()
        self.server.shutdown()
        self.server.server_close()

    @property
    def messages(self):
        return [json.loads(body) for _, body, _ in self.accepted]

    @property
    def texts(self):
        return [message["text"] for message in self.messages]

    @property
    def decisions(self):
        data = [message["data"] for message in self.messages]
        return [decision for each in data for decision in each.get("decisions", [each])]

    @property
    def story_ids(self):
        return [decision["story_id"] for decision in self.decisions]

    def verify(self, secret=SECRET):
        """Every accepted request passes the Standard Webhooks project's verifier."""
        assert self.accepted
        for headers, body, _ in self.accepted:
            Verifier(secret).verify(body, headers)


def reroute_apprise(monkeypatch, target):
    """Chat services have fixed hosts, so send each of Apprise's requests to a URL on loopback instead."""
    request = requests.Session.request
    monkeypatch.setattr(
        requests.Session,
        "request",
        lambda self, method, url, **options: request(self, method, target, **options),
    )


class MailServer:
    """`refusals` maps an address to the reply to its RCPT, and `answer` maps the recipients to the reply to DATA."""

    def __init__(self, **options):
        self.envelopes, self.logins, self.asked = [], [], []
        self.refusals, self.answer, self.takes_login = {}, lambda recipients: "250 OK", True
        options = {"authenticator": self._log_in, "auth_require_tls": False} | options
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port(), **options)
        self._controller.start()
        self.address, self.close = f"127.0.0.1:{self._controller.port}", self._controller.stop

    def _log_in(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login.decode(), given.password.decode()))
        return AuthResult(success=self.takes_login, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.asked.append(address)
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if (answer := self.answer(envelope.rcpt_tos)).startswith("250"):
            self.envelopes.append(envelope)
        return answer

    def mails(self, address):
        return [
            email.message_from_bytes(each.content, policy=email.policy.default)
            for each in self.envelopes
            if address in each.rcpt_tos
        ]

    def subjects(self, address):
        return [mail["subject"] for mail in self.mails(address)]


def endpoints_file(folder, **endpoints):
    """Each is a webhook unless it has a type."""
    hook = {"type": "webhook", "secret": SECRET}
    tables = {name: table if "type" in table else hook | table for name, table in endpoints.items()}
    (folder / "alerts.toml").write_text(tomli_w.dumps({"endpoints": tables}))
    return folder / "alerts.toml"
