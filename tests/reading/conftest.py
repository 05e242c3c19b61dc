import pytest

from tdtstream.reading import read_stories


@pytest.fixture
def read(saved, tmp_path):
    """The stories in some content, and the problems without their folder."""

    def read(content, name="input", fields=None):
        problems = []
        stories = list(read_stories(saved(content, name), fields, problems.append))
        return stories, [problem.removeprefix(f"{tmp_path}/") for problem in problems]

    return read
