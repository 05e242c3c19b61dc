"""What a program can do through the API, tried in-process."""

import json
import re
from contextlib import closing

import jsonschema
import pytest
from fastapi.testclient import TestClient

from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.desk.desk import Desk
from tdtstream.feeds.addresses import AddressGuard
from tdtstream.web.api.stream import StreamFilter, next_messages
from tdtstream.web.app import create_app
from tdtstream.web.roles import RouteRoles
from tests.feeds.news_site import Site, article
from tests.kit import FIRE, FOLLOW_UP, filler


class Program:
    """Checks each JSON answer against its schema."""

    def __init__(self, desk):
        self.desk, self.app = desk, create_app(desk, None)
        self.http = TestClient(self.app, "http://localhost")
        self.description = self.http.get("/openapi.json").json()

    def __call__(self, method, path, status=200, body=None, **params):
        sent = {"content": body} if isinstance(body, str) else {"json": body}
        response = self.http.request(method, f"/api{path}", params=params, **sent)
        assert response.status_code == status, response.text
        paths = self.description["paths"]
        route = next(each for each in paths if re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", each), f"/api{path}"))
        answers = paths[route][method.lower()]["responses"]
        schema = answers[str(status) if status < 300 else "default"]["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(schema | {"components": self.description["components"]}).validate(
            response.json()
        )
        return response.json()

    def publish(self, *stories):
        self("POST", "/stories", 202, stories)

    def walk(self, path, key, between=lambda: None, **params):
        """Every row of a list, read two at a time."""
        page = self("GET", path, limit=2, **params)
        rows = page[key]
        while page["next"]:
            between()
            page = self("GET", path, limit=2, cursor=page["next"], **params)
            rows += page[key]
        return rows


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with closing(Standalone(tmp_path_factory.mktemp("api") / "desk.db", load_profile("default"))) as backend:
        program = Program(Desk(backend, AddressGuard(["127.0.0.1"])))
        program.publish(*filler(120))
        yield program


@pytest.fixture
def event(api, story):
    """An event whose id is also its tag."""
    api.publish(story(0))
    api("POST", "/events", 201, {"id": story.name, "examples": [story(0)["id"]], "tags": [story.name]})
    return story.name


def mention(name, number, **fields):
    """A story that names something, and is otherwise unlike any other."""
    words = " ".join(f"{name}n{number}w{at}" for at in range(12))
    return {"id": f"{name}-{number}", "title": f"{name} {words}", "text": words} | fields


def numbers(rows):
    return [int((row.get("story_id") or row["story"]["id"]).rpartition("-")[2]) for row in rows]


def test_matches_show_verdicts_corrections_and_withdrawals(api, story, event):
    api.publish(*map(story, range(1, 5)))
    api.publish(story(2, title="Mended"), story(3, status="canceled"))
    api("POST", f"/events/{event}/feedback", body={"story_id": story(4)["id"], "yes": False})
    found = api("GET", f"/events/{event}/matches")
    states = {
        number: (each["standing"], each["corrected"], each["withdrawn"], each["verdict"])
        for number, each in zip(numbers(found["matches"]), found["matches"], strict=True)
    }
    assert states == {
        1: (True, False, False, None),
        2: (True, True, False, None),
        3: (False, False, True, None),
        4: (False, False, False, False),
    }
    assert (found["standing"], found["matches"][0]["title"]) == (2, "Mended")
    assert numbers(api("GET", f"/events/{event}/matches", standing=True)["matches"]) == [2, 1]
    assert sum(day["matches"] for day in api("GET", f"/events/{event}/coverage")["days"]) == 2
    assert api("GET", f"/stories/{story(2)['id']}")["story"]["title"] == "Mended"
    api("GET", f"/stories/{story(3)['id']}", 404)

    development = api("GET", f"/events/{event}/developments/{found['matches'][-1]['development']}")
    assert 1 in numbers(development["stories"])
    assert api("GET", f"/events/{event}/developments/{story(1)['id']}") == development
    api("GET", f"/events/{event}/developments/none", 404)


@pytest.mark.parametrize(
    ("path", "key", "filtered_by"),
    [
        ("/stories", "stories", "q"),
        ("/events/{}/matches", "matches", None),
        ("/events/{}/decisions", "decisions", None),
        ("/events/{}/developments", "developments", None),
        ("/developments", "developments", "tag"),
    ],
)
def test_a_cursor_repeats_no_row_though_stories_arrive(api, story, path, key, filtered_by):
    name, later = story.name, iter(range(5, 99))
    api("POST", "/events", 201, {"id": name, "query": name, "tags": [name]})
    api.publish(*(mention(name, number) for number in range(5)))
    params = {filtered_by: name} if filtered_by else {}
    rows = api.walk(path.format(name), key, lambda: api.publish(mention(name, next(later))), **params)
    assert numbers(rows) == [4, 3, 2, 1, 0]
    assert "cursor" in api("GET", path.format(name), 400, cursor="nonsense")["error"]


def test_developments_across_events_since_a_time(api, story):
    name = story.name
    api("POST", "/bulk/events", body=[{"id": f"{name}{n}", "query": name, "tags": name} for n in range(3)])
    api.publish(*(mention(name, day, published=f"2020-01-0{day}T12:00:00Z") for day in (1, 2, 3)))
    api.publish(mention(name, 4, embargoed="2999-01-01T00:00:00Z"))
    found = api.walk("/developments", "developments", tag=name, since="2020-01-02")
    assert numbers(found) == [3, 3, 3, 2, 2, 2]
    assert len({(each["event_id"], each["story_id"]) for each in found}) == 6
    assert [each["id"] for each in api.walk("/events", "events", tag=name)] == [
        f"{name}{n}" for n in range(3)
    ]
    assert name in api("GET", "/tags")["tags"]
    api("GET", "/developments", 404, tag="nobody's")


def test_a_storyline_by_id_with_its_stories(api, story):
    api.publish(*(story(number, source=f"Outlet {number}") for number in range(5)))
    storyline = api("GET", f"/storylines/{story(3)['id']}")["storyline"]["storyline"]
    assert numbers(api.walk(f"/storylines/{storyline}", "stories")) == [4, 3, 2, 1, 0]
    assert sorted(numbers(api.walk("/stories", "stories", like=story(0)["id"])[:4])) == [1, 2, 3, 4]
    assert "Outlet 3" in api("GET", "/sources")["sources"]
    api("GET", "/storylines/none", 404)


def test_events_and_verdicts_in_bulk(api, story, event):
    api.publish(story(1), story(2))
    watch = {"id": f"{event}-watch", "query": "dam", "tags": [event]}
    items = [watch, {"id": "broken", "query": "(dam"}, 7, watch, {"id": event, "query": "other"}]
    done = api("POST", "/bulk/events", body="\n".join(map(json.dumps, items)))
    assert ([each["status"] for each in done["results"]], done["failed"]) == ([201, 400, 400, 200, 409], 3)
    done = api("POST", "/bulk/events", body=[watch | {"name": "Dams"}], replace=True)
    assert done["results"][0]["version"] == 2

    verdicts = [{"event_id": event, "story_id": story(n)["id"], "yes": n == 1} for n in (1, 2, 3)]
    done = api("POST", "/bulk/feedback", body=[*verdicts, *[verdicts[0] | {"yes": None}] * 2])
    assert [each["status"] for each in done["results"]] == [200, 200, 404, 200, 200]
    assert api("GET", "/bulk/feedback", tag=event)["verdicts"] == verdicts[1:2]
    actions = [each["action"] for each in api.walk(f"/events/{event}/history", "history")]
    assert actions == ["undo", "no", "yes", "registered"]
    exported = api("GET", "/bulk/events", tag=event)
    assert [each["id"] for each in exported["events"]] == [event, watch["id"]]
    for replace in False, True:
        assert api("POST", "/bulk/events", body=exported, replace=replace)["failed"] == 0
        assert not api("GET", f"/events/{event}")["event"].get("counter_examples")

    many = [{"id": f"many-{number}", "query": "dam"} for number in range(1_001)]
    assert "1,000" in api("POST", "/bulk/events", 400, many)["error"]
    assert "line 2" in api("POST", "/bulk/events", 400, f"{json.dumps(many[0])}\n{{broken")["error"]
    api("GET", "/events/many-0", 404)


def test_an_example_by_its_web_address(api, story):
    with Site() as site:
        pages = [
            site.serve(f"/{each['id']}", article(each | {"text": each["text"] * 4}), content_type="text/html")
            for each in (FIRE, FOLLOW_UP)
        ]
        made = api("PUT", f"/events/{story.name}", 201, {"examples": [{"url": pages[0]}]})
        assert "wheat silo" in made["event"]["examples"][0]["text"]
        assert api("PUT", f"/events/{story.name}", body={"examples": pages[:1]})["version"] == 1
        added = api("POST", f"/events/{story.name}/examples", body={"examples": pages[1:]})
        assert [each["title"] for each in added["event"]["examples"]] == [FIRE["title"], FOLLOW_UP["title"]]
        assert "no article" in api("POST", "/preview", 400, {"examples": [f"{pages[0]}-gone"]})["error"]

        asked, known = len(site.requests), f"{pages[0]}-on-the-wire"
        api.publish(story(0, id=known))
        api("POST", "/preview", body={"examples": [known]})
        api("POST", "/preview", 400, {"examples": [f"{pages[0]}?{number}" for number in range(11)]})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(api.desk, "guard", AddressGuard())
            api("POST", "/preview", 400, {"examples": pages[:1]})
        assert len(site.requests) == asked


def test_a_preview_of_other_settings_changes_nothing(api, story, event):
    api.publish(story(1, source="A"), story(2, source="B"))
    assert api("POST", f"/events/{event}/preview")["levels"][4]["matches"] == 2
    assert api("POST", f"/events/{event}/preview", body={"sources": ["A"]})["levels"][4]["matches"] == 1
    assert api("GET", f"/events/{event}")["version"] == 1


def test_the_stream_is_filtered_and_reports_verdicts_in_order(api, story):
    name, desk = story.name, api.desk
    api(
        "POST",
        "/bulk/events",
        body=[{"id": name, "query": name, "tags": name}, {"id": f"{name}2", "query": name}],
    )
    desk.archive.follow_events()
    start = desk.archive.last()

    def read(after=start, **wanted):
        messages, _ = next_messages(desk, after, StreamFilter(tag=[name], **wanted))
        return [json.loads(each["data"]) | {"number": int(each["id"])} for each in messages]

    def told(**wanted):
        return list(zip([each["kind"] for each in read(**wanted)], numbers(read(**wanted)), strict=True))

    api.publish(mention(name, 1), mention(name, 1, id=f"{name}-2"), mention(name, 3))
    api("POST", f"/events/{name}/feedback", body={"story_id": f"{name}-3", "yes": False})
    assert read(verdicts=True)[-1]["verdict"] is False
    api.publish(mention(name, 1, text="Mended"), mention(name, 3, status="canceled"))
    api("DELETE", f"/events/{name}/feedback", story_id=f"{name}-3")
    news = [("live", 1), ("live", 3), ("verdict", 3), ("update", 1), ("retraction", 3), ("verdict", 3)]
    assert told(new=True, verdicts=True) == news
    assert told() == [("live", 1), ("live", 2), ("live", 3), ("update", 1), ("retraction", 3)]
    major = [each for each in read() if each["kind"] == "live" and each["major"]]
    assert [each for each in read(major=True) if each["kind"] == "live"] == major
    assert len(major) < 3
    *_, before, undone = read(verdicts=True)
    assert (read(before["number"], verdicts=True), undone["verdict"]) == ([undone], None)


def operations(api):
    routes = [(method, route.path) for method, route, _ in RouteRoles(api.app).routes]
    return [(method, path) for method, path in routes if path.startswith("/api/")]


def test_every_route_refuses_a_parameter_that_it_does_not_know(api):
    for method, path in operations(api):
        # A route that ignored the parameter would stream for ever, were it not for the header.
        response = api.http.request(
            method, re.sub(r"\{.*?\}", "none", path), params={"tga": "x"}, headers={"last-event-id": "x"}
        )
        assert (response.status_code, "'tga'" in response.text) == (400, True), (method, path)
    assert "once" in api("GET", "/events", 400, tag=["a", "b"])["error"]


def test_every_answer_has_a_schema(api):
    description = api.description
    for method, path in [*operations(api), ("GET", "/healthz"), ("GET", "/readyz"), ("GET", "/metrics")]:
        answers = description["paths"][path][method.lower()]["responses"]
        assert "default" in answers, (method, path)
        assert any(status.startswith("2") for status in answers), (method, path)
        for answer in (answer for status, answer in answers.items() if status != "204"):
            schemas = [media.get("schema") for media in answer.get("content", {}).values()]
            assert schemas, (method, path)
            assert all(schemas), (method, path)
    named = set(re.findall(r'"#/components/schemas/(.*?)"', json.dumps(description)))
    assert named <= description["components"]["schemas"].keys()
    stream = description["paths"]["/api/stream"]["get"]["parameters"]
    assert {"event", "tag", "new", "major", "verdicts"} <= {
        each["name"] for each in stream if each["in"] == "query"
    }


def test_every_route_that_reads_answers_as_its_schema_says(api, story, event):
    api.publish(story(1, source="A"), story(2, source="B"))
    known = {"event_id": event} | dict.fromkeys(("story_id", "storyline", "development"), story(1)["id"])
    tried = 0
    for path, methods in api.description["paths"].items():
        operation = methods.get("get", {})
        answer = operation.get("responses", {}).get("200", {}).get("content", {})
        needed = [each for each in operation.get("parameters", []) if each.get("required")]
        if (
            path.startswith("/api/")
            and "application/json" in answer
            and all(p["name"] in known for p in needed)
        ):
            params = {each["name"]: known[each["name"]] for each in needed if each["in"] == "query"}
            address = path.format_map(known)
            if api.http.get(address, params=params).status_code == 200:  # some need an account, or a choice
                api("GET", address.removeprefix("/api"), **params)
                tried += 1
    assert tried >= 25
