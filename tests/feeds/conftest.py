import pytest

from tests.feeds.news_site import Site
from tests.feeds.test_poller import Wire


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def wire():
    return Wire()
