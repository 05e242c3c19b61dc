"""A desk in this process, with one event, and clients for the people who use it."""

from fastapi.testclient import TestClient

from tdtstream.backends.standalone import Standalone
from tdtstream.core.event import Event
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk
from tdtstream.reading import story_from
from tdtstream.web.sessions import COOKIE
from tests.kit import filler
from tests.web.running import Subject

STORY = Subject()


def open_desk(path):
    desk = Desk(Standalone(path, load_profile("default")))
    desk.backend.publish([*map(story_from, [*filler(120), STORY(0)])])
    desk.register(Event(id="e", examples=(STORY(0)["id"],), note="Mind the spelling", tags=("t",)))
    desk.backend.publish([story_from(STORY(number)) for number in (1, 2)])
    return desk


def client_of(app, person=None, kind="token"):
    client, credentials = (
        TestClient(app, "http://localhost", follow_redirects=False),
        app.state.desk.credentials,
    )
    if person and kind == "token":
        client.headers["authorization"] = f"Bearer {credentials.new_token(person, 'test')}"
    elif person:
        client.cookies[COOKIE] = credentials.new_session(person)
    return client


def add(app, role, name=""):
    return app.state.desk.people.add(f"{name or role}@example.org", role, name)
