"""Receivers on loopback, and the decisions to send them."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tomli_w
from standardwebhooks import Webhook as Verifier

from tdtstream.core.decision import decision_id

SECRET = "whsec_" + base64.b64encode(b"a key that only the tests ever use").decode()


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


def retraction(story="s1", seq=2, **fields):
    return decision(story, None, seq, "retraction", decision="NO", score=None, threshold=None, **fields)


def stories(count, event="flood", first=1, **fields):
    return [decision(f"s{seq}", event, seq, **fields) for seq in range(first, first + count)]


class Receiver:
    """Records each request. `answer` maps a body to a status, or to a status and headers."""

    def __init__(self):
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

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/hook/private-path"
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


def endpoints_file(folder, **endpoints):
    """Each is a webhook unless it has a type."""
    hook = {"type": "webhook", "secret": SECRET}
    tables = {name: table if "type" in table else hook | table for name, table in endpoints.items()}
    (folder / "alerts.toml").write_text(tomli_w.dumps({"endpoints": tables}))
    return folder / "alerts.toml"
