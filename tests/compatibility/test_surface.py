"""All that a release offered is still there."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tdtstream.cli.app import app

HERE = Path(__file__).parent


@pytest.mark.slow
@pytest.mark.parametrize("release", sorted((HERE / "surfaces").iterdir()), ids=lambda path: path.stem)
def test_nothing_that_was_released_is_gone(release):
    today = subprocess.check_output([sys.executable, HERE / "surface.py"], text=True)
    assert set(release.read_text().splitlines()) - set(today.splitlines()) == set()


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"tdtstream {version('tdtstream')}\n"
