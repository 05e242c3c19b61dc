"""The package as pip installs it, away from the checkout. Its dependencies are this environment's."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DEMO_WITH_CACHE_HITS_AND_MISSES = """
from tdtstream.cli.app import app
from tdtstream.scoring.compiled.kernel import score_pairs
app(["demo"], standalone_mode=False)
print(sum(score_pairs.stats.cache_hits.values()), sum(score_pairs.stats.cache_misses.values()))
"""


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


def test_a_wheel_runs_outside_the_checkout_and_caches_its_compilation_though_read_only(source, tmp_path):
    site, cache = tmp_path / "site", tmp_path / "cache"
    pip("wheel", "--wheel-dir", tmp_path, source)
    pip("install", "--no-compile", "--target", site, *tmp_path.glob("*.whl"))
    (
        site / "tdtstream" / "scoring" / "compiled" / "__pycache__"
    ).touch()  # not even root can write into a file

    def run(*arguments):
        env = {"PYTHONPATH": site, "XDG_CACHE_HOME": cache}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=env, text=True)

    assert "ingest" in run(site / "bin" / "tdtstream-worker", "--help")
    first = run(site / "bin" / "tdtstream", "demo")
    assert "ALERT" in first
    assert list(cache.rglob("kernel.*.nbi")), "it was not the installed copy that compiled"
    assert run("-c", DEMO_WITH_CACHE_HITS_AND_MISSES) == first + "1 0\n"
