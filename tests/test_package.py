"""The package as pip installs it, away from the checkout. Its dependencies are this environment's."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments), "--no-deps"], check=True)


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("tdtstream", "workers"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Source"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


def test_a_git_url_installs_every_file(source, tmp_path):
    pip("install", "--target", tmp_path, f"git+{source.as_uri()}")
    assert files_in(tmp_path / "tdtstream") == files_in(source / "tdtstream")
    assert files_in(tmp_path / "tdtstream_workers") == files_in(source / "workers")
    assert not (tmp_path / "workers").exists()


def test_a_wheel_runs_outside_the_checkout(source, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, source)
    pip("install", "--target", tmp_path / "site", *tmp_path.glob("*.whl"))

    def run(program, *arguments):
        command = [sys.executable, tmp_path / "site" / "bin" / program, *arguments]
        return subprocess.check_output(
            command, cwd=tmp_path, env={"PYTHONPATH": tmp_path / "site"}, text=True
        )

    assert "ALERT" in run("tdtstream", "demo")
    assert "ingest" in run("tdtstream-worker", "--help")
    assert list((tmp_path / "site").rglob("*.nbi")), "it was not the installed copy that compiled"
