import json
import time
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tdtstream.alerts.dispatcher import Dispatcher
from tdtstream.alerts.endpoints_file import read_endpoints
from tdtstream.alerts.routing import enqueue
from tdtstream.cli.app import app
from tdtstream.core.errors import TdtError
from tdtstream.database.outbox import Outbox
from tests.alerts.conftest import state_file
from tests.alerts.receivers import decision, endpoints_file, stories


def alerts(*arguments):
    return CliRunner().invoke(app, ["alerts", *map(str, arguments)], catch_exceptions=False)


def test_a_test_alert_reaches_each_endpoint_and_a_failure_shows(tmp_path, receivers):
    hook, chat = receivers(), receivers()
    file = endpoints_file(tmp_path, hook={"url": hook.url}, chat={"type": "slack", "url": chat.url})
    assert alerts("test", "--alerts", file).exit_code == 0
    hook.verify()
    assert hook.decisions[0].keys() == decision().keys()
    assert chat.texts[0].startswith("Test alert: ")

    hook.answer = lambda _: 404
    result = alerts("test", "hook", "--alerts", file)
    assert (result.exit_code, result.stderr, len(chat.texts)) == (1, "hook: failed: HTTP 404 Not Found\n", 1)


def test_dead_deliveries_in_a_state_file_are_listed_and_resent(tmp_path, receivers, closing_later):
    hook, state = receivers(), tmp_path / "state.sqlite"
    hook.answer = lambda _: 410
    file = endpoints_file(tmp_path, hook={"url": hook.url})
    where = ["--alerts", file, "--state", state]
    database, endpoints = state_file(state, closing_later), read_endpoints(file)
    enqueue(database, endpoints, stories(2), 0)
    for now in (0, 5):
        with closing(Dispatcher(database, endpoints[0], clock=lambda now=now: now)) as dispatcher:
            dispatcher.turn()

    listed = [json.loads(line) for line in alerts("dead", *where).stdout.splitlines()]
    assert listed[0] == {"endpoint": "hook", "error": "HTTP 410 Gone", "attempts": 1, "decision": decision()}
    assert "disabled" in listed[1]["error"]
    assert alerts("resend", "--id", decision()["id"], *where).stderr == "hook: 1 back in the outbox\n"
    assert [each.decision for each in Outbox(database, "hook").due(time.time(), 10)] == [decision()]
    with pytest.raises(TdtError, match="no dead delivery"):
        alerts("resend", "--id", decision()["id"], *where)


def test_mistakes_are_named(tmp_path):
    file = endpoints_file(tmp_path, hook={"url": "http://127.0.0.1/"})
    for arguments, cause in [
        (["test"], "--alerts"),
        (["test", "hok", "--alerts", file], "no endpoint 'hok', only hook"),
        (["dead", "--alerts", file, "--state", tmp_path / "typo.sqlite"], "there is no file"),
    ]:
        with pytest.raises(TdtError, match=cause):
            alerts(*arguments)
