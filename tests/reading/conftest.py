import pytest

from tdtstream.reading import read_stories


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, exactly as given, and return the path."""

    def save(content, name="input"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved, tmp_path):
    """The stories in some content, and the problems without their folder."""

    def read(content, name="input", fields=None):
        problems = []
        stories = list(read_stories(saved(content, name), fields, problems.append))
        return stories, [problem.removeprefix(f"{tmp_path}/") for problem in problems]

    return read
