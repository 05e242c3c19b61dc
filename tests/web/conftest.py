import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tdtstream.web.app import create_app
from tests.kit import filler
from tests.web.running import Subject, desk_on, page_of
from tests.web.team import open_desk


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("alone", marks=pytest.mark.slow),
        pytest.param("cluster", marks=pytest.mark.servers),
    ],
)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def desk(backend, request, tmp_path_factory):
    """Shared by a module's tests, on a wire that has brought some stories."""
    with desk_on(backend, request, tmp_path_factory.mktemp("desk")) as started:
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


@pytest.fixture(scope="module")
def chromium():
    """Launches a browser. Playwright turns the back/forward cache off, unless `cache` is asked for.

    Without that cache it is Chromium's headless shell, if installed, whose pages open in a quarter of the time.
    """
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        assert path, "Chromium is missing: run deploy/install-tools"
        expect.set_options(timeout=20_000)

        def launch(cache=False):
            kept = ["--disable-back-forward-cache"] if cache else []
            shell = None if cache else shutil.which("chromium-headless-shell")
            return playwright.chromium.launch(
                executable_path=shell or path, args=["--no-sandbox"], ignore_default_args=kept
            )

        yield launch


@pytest.fixture(scope="module")
def browser(chromium):
    return chromium()


@pytest.fixture
def page(browser, desk):
    with page_of(browser, desk) as opened:
        yield opened


@pytest.fixture
def app(tmp_path):
    """The web application of a desk in this process, with no token and no account yet."""
    desk = open_desk(tmp_path / "desk.db")
    with closing(desk.backend):
        yield create_app(desk, None)
