import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.servers", "tests.cluster.fixtures"]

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
