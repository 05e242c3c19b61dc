"""Every route and page, as a stranger and in each role."""

import re

import pytest

from tdtstream.core.errors import Unavailable
from tdtstream.core.feed import FeedSettings
from tdtstream.core.person import ROLES
from tdtstream.web.app import create_app
from tdtstream.web.roles import RouteRoles
from tdtstream.web.sessions import COOKIE
from tests.web.team import add, client_of

# The first pattern that matches "METHOD /path" gives the role that a route must need.
EXPECTED = {
    r"\w+ /mailing-list/": "public",
    r"\w+ /(briefing|api)/(drafts|lists|mailing-lists|letterhead)": "editor",
    r"GET /(healthz|readyz|atom/\{secret\})$|\w+ /(sign-in|sign-out|invitation|unsubscribe)": "public",
    r"GET /api/channels$|\w+ (/api)?/(alerts|subscriptions)": "viewer",
    r"\w+ (/api)?/(channels|mail-server)": "admin",
    r"\w+ (/api)?/people": "admin",
    r"GET /(new|new/watch|removed|events/\{event_id\}/(settings|redecide|questions))$": "editor",
    r"GET |POST /(account/|seen$|time-zone$|subscribe$|api/atom$)": "viewer",
    r"": "editor",
}


@pytest.mark.slow
def test_every_route_as_a_stranger_and_in_each_role(app):
    routes = RouteRoles(app).routes
    assert len(routes) > 80
    clients = {None: client_of(app)} | {role: client_of(app, add(app, role)) for role in ROLES}
    for method, route, declared in routes:
        name = f"{method} {route.path}"
        needed = next(role for pattern, role in EXPECTED.items() if re.match(pattern, name))
        assert declared == needed, name
        path = re.sub(r"\{.*?\}", "none", route.path)
        for role, client in clients.items():
            # Neither the body nor the query can be used, so a request that passes changes and streams nothing.
            broken = {
                "content": b"{",
                "headers": {"content-type": "multipart/form-data"},
                "params": {"after": "x"},
            }
            response = client.request(method, path, **broken)
            asked_to_sign_in = response.headers.get("location", "").startswith("/sign-in?")
            if needed == "public" or (role and ROLES.index(role) >= ROLES.index(needed)):
                assert response.status_code < 500, (name, role)
                assert (response.status_code in (401, 403), asked_to_sign_in) == (False, False), (name, role)
            elif role:
                assert response.status_code == 403, (name, role)
            elif path.startswith(("/api/", "/metrics", "/openapi.json")):
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), name
            else:
                assert asked_to_sign_in, name
    too_large = {"headers": {"content-length": str(10**9)}}
    statuses = [client.post("/api/stories", **too_large).status_code for client in clients.values()]
    assert statuses == [401, 403, 413, 413]
    assert [client.head("/people").status_code for client in clients.values()] == [303, 403, 403, 200]
    assert [clients[role].get("/api/nothing").status_code for role in (None, "viewer")] == [401, 404]


def test_a_route_that_declares_no_role_is_closed(app):
    app.add_api_route("/api/forgotten", lambda: "open")
    response = client_of(app).get("/api/forgotten")
    assert (response.status_code, "declares no role" in response.text) == (403, True)


def test_the_first_account_closes_the_desk_for_good_and_the_shared_token_still_works(app):
    desk, local = app.state.desk, client_of(app)
    assert local.get("/api/me").json()["role"] == "admin"
    assert local.get("/healthz", headers={"host": "desk.example"}).status_code == 403
    assert local.post("/api/people", json={"address": "a@example.org", "role": "viewer"}).status_code == 400
    person = add(app, "viewer")
    assert local.get("/api/events").status_code == 401
    assert client_of(app, person).get("/api/events", headers={"host": "desk.example"}).status_code == 200
    shared = client_of(create_app(desk, "sesame"))
    assert shared.get("/api/people", headers={"authorization": "Bearer sesame"}).status_code == 200
    shared.post("/sign-in", data={"token": "sesame"})
    assert shared.get("/people").status_code == 200
    desk.people.remove(person)
    assert client_of(create_app(desk, None)).get("/api/events").status_code == 401


def test_a_desk_that_cannot_ask_for_accounts_stays_closed_unless_it_knew_of_none(app, monkeypatch):
    def fail():
        raise Unavailable("the database is unavailable")

    running = client_of(app)
    running.get("/api/events")
    monkeypatch.setattr(app.state.desk.people, "ever_any", fail)
    assert running.get("/api/events").status_code == 200
    started = client_of(create_app(app.state.desk, None))
    assert [started.get(path).status_code for path in ("/api/events", "/healthz")] == [503, 200]


def test_a_lower_role_and_removal_take_effect_at_once(app):
    admin, editor = client_of(app, add(app, "admin")), add(app, "editor")
    clients = client_of(app, editor), client_of(app, editor, "session")
    theirs, others = (client.get("/api/atom?event=e").json()["url"] for client in (clients[0], admin))

    def statuses():
        return {
            (client.get("/api/events").status_code, client.delete("/api/losses").status_code)
            for client in clients
        }

    assert statuses() == {(200, 204)}
    admin.patch("/api/people/Editor%40example.org", json={"role": "viewer"}).raise_for_status()
    assert (statuses(), admin.get(theirs).status_code) == ({(200, 403)}, 200)
    admin.delete("/api/people/editor@example.org").raise_for_status()
    assert statuses() == {(401, 401)}
    assert [client_of(app).get(url).status_code for url in (theirs, others)] == [404, 200]
    assert admin.delete("/api/people/admin@example.org").status_code == 409


def test_an_open_stream_ends_when_its_reader_is_removed(app, monkeypatch):
    desk, person = app.state.desk, add(app, "viewer")
    client, read = client_of(app, person), desk.archive.after

    def one_at_a_time(number, limit):
        if number:
            desk.people.remove(person)
        return read(number, 1)

    monkeypatch.setattr(desk.archive, "after", one_at_a_time)
    assert (desk.archive.last(), client.get("/api/stream?after=0").text.count("data:")) == (2, 1)


def test_sending_the_form_again_makes_no_second_token(app):
    client = client_of(app, add(app, "viewer"), "session")
    assert [client.post("/account/tokens", data={"name": "script"}).status_code for _ in range(2)] == [
        200,
        400,
    ]


def test_a_viewer_sees_no_secret_in_a_feeds_address(app):
    feed = app.state.desk.feeds.add("https://wire.example/rss?key=sesame", FeedSettings())
    for role in "viewer", "editor":
        client = client_of(app, add(app, role))
        for path in "/feeds", "/api/feeds", f"/api/feeds/{feed.id}", "/api/feeds.opml":
            assert ("sesame" in client.get(path).raise_for_status().text) == (role == "editor"), path


@pytest.mark.slow
def test_a_password_is_set_once_changed_and_guarded(app):
    admin, browser = client_of(app, add(app, "admin")), client_of(app)
    link = admin.post("/api/people", json={"address": "new@example.org", "role": "editor"}).json()[
        "invitation"
    ]
    assert browser.get(link).status_code == browser.get(link).status_code == 200
    assert browser.post(link, data={"password": "short"}).status_code == 400
    assert browser.post(link, data={"password": "first password"}).status_code == 303
    assert browser.post(link, data={"password": "other password"}).status_code == 404

    def sign_in(password, client):
        return client.post("/sign-in", data={"address": "New@example.org ", "password": password})

    second = client_of(app)
    assert sign_in("first password", second).status_code == 303
    change = {"current": "first password", "password": "second password"}
    assert browser.post("/account/password", data=change | {"current": "guess"}).status_code == 400
    assert browser.post("/account/password", data=change).status_code == 303
    assert [client.get("/api/me").status_code for client in (browser, second)] == [200, 401]
    cookie = {"cookie": f"{COOKIE}={browser.cookies[COOKIE]}"}
    browser.post("/sign-out")
    assert browser.get("/api/me", headers=cookie).status_code == 401
    assert [sign_in("first password", second).status_code for _ in range(5)] == [403] * 5
    refused = sign_in("second password", second)
    assert (refused.status_code, int(refused.headers["retry-after"]) > 0) == (429, True)
