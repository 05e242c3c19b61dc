"""A `tdtstream serve` process, as its users reach it."""

import re
import signal
import uuid
from contextlib import ExitStack, closing, contextmanager
from itertools import count

import httpx
import pytest

from tests.alerts.receivers import Receiver, endpoints_file
from tests.commands import finished, start_command
from tests.servers import Service, until

_numbers = count()

on_one_backend = pytest.mark.parametrize("backend", ["alone"], indirect=True, scope="module")
"""For a test of what the browser does with a page, which is the same on both back ends."""


class Desk:
    def __init__(self, folder, environment, *arguments, command="serve", **how):
        self.environment, self.log = environment, folder / f"desk-{next(_numbers)}.log"
        arguments = ["tdtstream", command, "--port", 0, *arguments]
        self.process = start_command(arguments, environment, self.log, folder=folder, **how)

    def __enter__(self):
        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"http://[\d.]+:\d+", self.log.read_text())

        try:
            self.url = until(address, 120, "the desk's address")[0]
        except BaseException:
            self.kill()
            raise
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def kill(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(60)

    def api(self, method, path, status=200, **options):
        response = self.http.request(method, f"/api{path}", **options)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def run(self, *arguments, status=0):
        """What a `tdtstream` command on the same system prints."""
        done = finished(["tdtstream", *arguments, *self.flags], self.environment)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def publish(self, *stories):
        return self.api("POST", "/stories", 202, params={"wait": True}, json=stories)

    def register(self, event_id, *examples, **settings):
        return self.api("POST", "/events", 201, json={"id": event_id, "examples": examples, **settings})

    def decisions(self, event_id, expected):
        """Oldest first, once so many are filed: a cluster's archive worker comes a moment after its scorers."""

        def filed():
            found = self.api("GET", f"/events/{event_id}/decisions")["decisions"]
            return len(found) >= expected and found[::-1]

        return until(filed, what=f"{expected} decisions")


@contextmanager
def desk_on(backend, request, folder, *flags):
    """A new desk, alone or in front of every kind of worker.

    Its receiver `every` gets each match, and `news` what is new. It may fetch from 127.0.0.1.
    """
    with closing(Receiver()) as every, closing(Receiver()) as news, ExitStack() as stack:
        hooks = {"every": {"url": every.url, "burst": 10**6}, "news": {"url": news.url, "send": "new"}}
        working = ["--alerts", endpoints_file(folder, **hooks), "--page-pace", 0, "--allow-host", "127.0.0.1"]
        if backend == "alone":
            state = ["--state", str(folder / "desk.db")]
            desk = stack.enter_context(Desk(folder, None, *state, *working, *flags))
            desk.flags = state
        else:
            service = stack.enter_context(closing(Service(request.getfixturevalue("servers").up(), folder)))
            service.run("init", "--partitions", 1)
            workers = service.worker("run", *working)
            desk = stack.enter_context(Desk(folder, service.environment(), *working[-2:], *flags))
            workers.ready()
            desk.flags, desk.service = [], service
        desk.every, desk.news = every, news
        yield desk


@contextmanager
def page_of(browser, desk, **options):
    """It fails the test if a script breaks, a dialog opens, or anything is asked of another host."""
    with browser.new_context(base_url=desk.url, **options) as context:
        opened, trouble = context.new_page(), []
        opened.on("pageerror", trouble.append)
        opened.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        opened.on("request", lambda request: request.url.startswith(desk.url) or trouble.append(request.url))
        yield opened
        assert trouble == []


class Subject:
    """Makes stories that are like each other and like no others, and no copies."""

    def __init__(self):
        self.name = f"s{uuid.uuid4().hex[:8]}x"

    def __call__(self, number, **fields):
        words = [
            word for at in range(16) for word in (f"{self.name}{at}", f"{self.name}{number}own{at // 4}")
        ]
        return {
            "id": f"{self.name}-{number}",
            "title": f"{self.name} {number}",
            "text": " ".join(words),
        } | fields
