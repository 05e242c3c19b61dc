"""What the manual of a release showed is still there, unless CHANGELOG.md retires it."""

import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tdtstream.cli.app import app
from tests.compatibility.surface import is_named

HERE = Path(__file__).parent


def not_retired(gone, changelog):
    """The lines whose names the changelog does not give in backticks.

    A retired command, route, method or metric takes its flags, parameters or labels with it.
    """
    code = " ".join(re.findall(r"`([^`]+)`", changelog))
    retired = {line for line in gone if is_named(line, code)}
    owners = tuple(
        f"{line.split(maxsplit=1)[1]} "
        for line in retired
        if line.startswith(("command", "route", "method", "metric"))
    )
    return {line for line in gone - retired if not line.split(maxsplit=1)[1].startswith(owners)}


@pytest.mark.slow
def test_nothing_that_was_documented_is_gone_without_notice():
    released = {line for file in (HERE / "surfaces").iterdir() for line in file.read_text().splitlines()}
    today = set(subprocess.check_output([sys.executable, HERE / "surface.py"], text=True).splitlines())
    assert not_retired(released - today, (HERE.parents[1] / "CHANGELOG.md").read_text("utf-8")) == set()


def test_only_what_the_changelog_names_is_retired():
    gone = {
        "command tdtstream-worker old",
        "flag tdtstream-worker old --kafka",
        "flag tdtstream-worker older --kafka",
        "flag tdtstream tail --until",
        "topic canaries",
    }
    changelog = "`tdtstream-worker old` is gone, as is `--until-idle`. Nothing changes for canaries."
    assert not_retired(gone, changelog) == gone - {
        "command tdtstream-worker old",
        "flag tdtstream-worker old --kafka",
    }


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"tdtstream {version('tdtstream')}\n"
