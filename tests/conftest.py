import gc
import os
from collections import Counter

import pytest
from hypothesis import settings

from tests.shared import ABSENT

pytest_plugins = ["tests.servers", "tests.cluster.fixtures", "tests.database.fixtures"]

gc.set_threshold(50_000)  # as the commands do

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    """A developer's own TDTSTREAM_* variables must not point a test at their servers."""
    for name in [name for name in os.environ if name.startswith("TDTSTREAM_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, exactly as given, and return the path."""

    def save(content, name="input"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


NETWORK = {"test_benchmarks.py", "test_embeddings.py", "test_local.py", "test_package.py"}
BROWSER_FIXTURES = {"browser", "chromium"}


def pytest_itemcollected(item):
    if item.path.name in NETWORK:
        item.add_marker("network")
    if item.path.name == "test_corpora.py" or "real" in item.name.split("_") or "timelines" in item.name:
        item.add_marker("slow")  # it goes through a whole corpus
    if BROWSER_FIXTURES & {*getattr(item, "fixturenames", ())}:
        item.add_marker("browser")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run the files that need servers or the network first, so that the quick ones fill the end of a parallel run."""
    lengthy = {
        item.path
        for item in items
        if item.get_closest_marker("servers") or item.get_closest_marker("network")
    }
    items.sort(key=lambda item: (item.path not in lengthy, item.path))


def pytest_terminal_summary(terminalreporter):
    skipped = [
        report for report in terminalreporter.stats.get("skipped", ()) if ABSENT in str(report.longrepr)
    ]
    if skipped:
        terminalreporter.section(f"{len(skipped)} tests on real news did not run", yellow=True)
        terminalreporter.line(f"{ABSENT} (see CONTRIBUTING.md). These files have such tests:")
        for name, count in sorted(Counter(report.nodeid.partition("::")[0] for report in skipped).items()):
            terminalreporter.line(f"  {name}: {count}")
