import pytest

from tests.kit import filler
from tests.web.running import Subject, desk_on


@pytest.fixture(scope="module", params=["alone", pytest.param("cluster", marks=pytest.mark.servers)])
def desk(request, tmp_path_factory):
    """Shared by a module's tests, on a wire that has brought some stories."""
    with desk_on(request.param, request, tmp_path_factory.mktemp("desk")) as started:
        started.publish(*filler(120))
        yield started


@pytest.fixture
def story():
    return Subject()


@pytest.fixture
def event(desk, story):
    """The id of a new event, whose example is story 0."""
    desk.publish(story(0))
    desk.register(story.name, story(0)["id"])
    return story.name
