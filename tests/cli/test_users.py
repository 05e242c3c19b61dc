import json

import pytest
from typer.testing import CliRunner

from tdtstream.cli.app import app
from tdtstream.cli.desk import database_from
from tdtstream.core.errors import NotFound
from tdtstream.database.credentials import Credentials


def test_accounts_on_a_new_state_file(tmp_path):
    state = tmp_path / "new.db"

    def users(*arguments):
        return CliRunner().invoke(app, ["users", *arguments, "--state", str(state)], catch_exceptions=False)

    added = users("add", "A@example.org", "--role", "editor", "--desk-url", "https://desk.example/")
    assert added.stdout.startswith("https://desk.example/invitation/")
    assert "nobody is an admin" in added.stderr
    made = users("token", "a@example.org")
    (token,) = made.stdout.splitlines()
    assert made.stderr == ""
    assert users("add", "a@example.org", "--role", "admin").stdout == ""
    assert json.loads(users("list").stdout)["role"] == "admin"
    with database_from(state) as database:
        assert Credentials(database).holder("token", token).role == "admin"
        users("remove", "a@example.org")
        assert Credentials(database).holder("token", token) is None
    with pytest.raises(NotFound, match="nobody has an account"):
        users("token", "a@example.org")
