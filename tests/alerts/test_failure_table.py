"""The manual's table of failures holds for every type of endpoint that speaks HTTP."""

import base64
import json
import logging
import time
from email.utils import formatdate

import pytest

from tdtstream.alerts.dispatcher import resend
from tdtstream.alerts.endpoints import Apprise, Slack, Webhook
from tests.alerts.conftest import Route, state_file
from tests.alerts.receivers import DISCORD, SECRET, TELEGRAM, news, reroute_apprise
from tests.servers import free_port


@pytest.fixture(params=["webhook", "slack", "json", "discord", "telegram"])
def route_to(request, tmp_path, closing_later, monkeypatch):
    def make(receiver, url=None):
        url = url or receiver.url
        if request.param == "webhook":
            endpoint = Webhook(name="it", url=url, secret=SECRET)
        elif request.param == "slack":
            endpoint = Slack(name="it", url=url)
        elif request.param == "json":
            endpoint = Apprise(name="it", url=url.replace("http", "json", 1))
        else:
            reroute_apprise(monkeypatch, url)
            endpoint = Apprise(name="it", url=DISCORD if request.param == "discord" else f"{TELEGRAM}/42")
        return closing_later(Route(state_file(tmp_path / "outbox.db", closing_later), receiver, endpoint))

    return make


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_to_a_sign_in_page_is_a_failure(route_to, receivers, caplog, status):
    route, sign_in = route_to(receivers()), receivers()
    route.receiver.answer = lambda _: (status, {"location": sign_in.url})
    route.send(news())
    assert (route.sizes.waiting, sign_in.requests) == (1, [])
    assert f"HTTP {status}" in caplog.text


def test_410_disables_the_endpoint(route_to, receivers):
    route = route_to(receivers())
    route.receiver.answer = lambda _: 410
    route.send(news(), news("s2", 2))
    route.wait(60, step=10)
    assert (len(route.receiver.requests), route.sizes) == (1, (0, 2, 0))


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (503, True)])
def test_retry_after_is_obeyed(route_to, receivers, status, as_date):
    route = route_to(receivers())
    header = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    route.receiver.answer = lambda _: (status, {"retry-after": header})
    route.send(news())
    route.receiver.answer = lambda _: 200
    route.wait(500)
    assert len(route.receiver.requests) == 1
    route.wait(101)
    assert (len(route.receiver.accepted), route.sizes) == (1, (0, 0, 0))


def test_a_certificate_is_checked_against_ssl_cert_file(
    route_to, receivers, certificate, monkeypatch, caplog
):
    receiver = receivers(tls=certificate[1])
    receiver.answer = lambda _: 200
    route_to(receiver).send(news())
    assert receiver.requests == []
    monkeypatch.setenv("SSL_CERT_FILE", certificate[0])
    route_to(receiver).wait(10)
    assert len(receiver.accepted) == 1
    assert "certificate is not trusted" in caplog.text


def test_a_refused_connection_is_named_without_the_url(route_to, caplog):
    caplog.set_level(logging.DEBUG)
    route_to(None, f"http://127.0.0.1:{free_port()}/private-path").send(news())
    assert ("Connection refused" in caplog.text, "private" in caplog.text) == (True, False)


@pytest.mark.slow
def test_an_answer_after_five_seconds_counts(through_apprise, chat):
    """Apprise alone gives up after four."""
    chat.answer = lambda _: time.sleep(5) or 200
    route = through_apprise(DISCORD)
    route.send(news())
    assert route.sizes.waiting == 0


@pytest.mark.parametrize("status", [400, 410])
def test_one_failing_chat_is_named_and_the_other_gets_each_alert_once(through_apprise, chat, caplog, status):
    chat.answer = lambda body: status if json.loads(body)["chat_id"] == 4242 else 200
    route = through_apprise(f"{TELEGRAM}/4242/4343")
    route.send(news(), news("s2", 2))
    route.wait(60, step=10)
    assert [message["chat_id"] for message in chat.messages] == [4343, 4343]
    assert "for 4242" in caplog.text
    chat.answer = lambda _: 200
    resend(route.outbox, route.now)
    route.wait(600, step=100)
    late = chat.messages[2:]
    assert {message["chat_id"] for message in late} == {4242}
    assert [str(late).count(f"Headline of {story}") for story in ("s1", "s2")] == [1, 1]


def test_a_password_for_any_service_is_used_whole(through_apprise, receivers):
    receiver = receivers()
    through_apprise(receiver.url.replace("http://", "json://me:Win:ter@")).send(news())
    assert receiver.requests[0][0]["Authorization"] == "Basic " + base64.b64encode(b"me:Win:ter").decode()
