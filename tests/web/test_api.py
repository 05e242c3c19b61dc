"""The HTTP API, on both back ends."""

import csv
import io
import json
import re
from datetime import UTC, datetime
from itertools import islice
from urllib.parse import quote

import jsonschema
import pytest

from tdtstream.reading import read_labels
from tdtstream.web.middleware import MAX_BODY_BYTES
from tests.servers import until


def ids(records, field="story_id"):
    return [record[field] for record in records]


def test_matches_are_filed_once_and_paged_newest_first(desk, story, event):
    desk.publish(*map(story, [1, 2, 3, 2]), {"text": "Nothing to do with it"}, story(4))
    assert ids(desk.decisions(event, 4)) == ids(map(story, [1, 2, 3, 4]), "id")
    first = desk.api("GET", f"/events/{event}/decisions", params={"limit": 3})
    second = desk.api("GET", f"/events/{event}/decisions", params={"limit": 3, "before": first["next"]})
    assert ids(first["decisions"] + second["decisions"]) == ids(map(story, [4, 3, 2, 1]), "id")
    assert second["next"] is None


def test_two_editors_do_not_overwrite_each_other(desk, event):
    seen = {"if-match": desk.http.get(f"/api/events/{event}").headers["etag"]}
    desk.api("PATCH", f"/events/{event}", 428, json={"name": "Blind"})
    desk.api("PATCH", f"/events/{event}", json={"name": "First"}, headers=seen)
    desk.api("PATCH", f"/events/{event}", 412, json={"name": "Second"}, headers=seen)
    desk.api("DELETE", f"/events/{event}", 412, headers=seen)
    now = desk.api("GET", f"/events/{event}")
    assert (now["event"]["name"], now["version"]) == ("First", 2)
    again = desk.api(
        "PUT", f"/events/{event}", json=now["event"] | {"tags": ["a"]}, headers={"if-match": "2"}
    )
    assert again["event"] == now["event"] | {"tags": ["a"]}


def test_a_paused_event_misses_stories_and_a_removed_one_leaves_nothing(desk, story, event):
    for paused, number in ((True, 1), (False, 2)):
        desk.api("PATCH", f"/events/{event}", json={"paused": paused}, headers={"if-match": "*"})
        desk.publish(story(number))
    assert ids(desk.decisions(event, 1)) == [story(2)["id"]]
    assert ids(desk.api("GET", f"/events/{event}/near-misses")["decisions"]) == [story(1)["id"]]
    desk.api("POST", "/events", 409, json={"id": event, "examples": [story(1)["id"]]})
    desk.api("DELETE", f"/events/{event}", 204)
    desk.api("GET", f"/events/{event}/decisions", 404)
    desk.register(event, story(0)["id"])
    assert desk.api("GET", f"/events/{event}/decisions")["decisions"] == []


def test_backfill_meets_the_live_decisions_with_no_gap_and_no_repeat(desk, story):
    desk.publish(*(story(day, published=f"2020-01-0{day + 1}T12:00:00Z") for day in range(4)))
    desk.register(story.name, story(0)["id"])
    desk.publish(story(4))
    since = desk.api("POST", f"/events/{story.name}/backfill", json={"since": "2020-01-03"})
    assert ids(since["decisions"]) == ids(map(story, [2, 3]), "id")
    assert ids(map(json.loads, desk.run("events", "backfill", story.name).splitlines())) == [story(1)["id"]]
    assert desk.api("POST", f"/events/{story.name}/backfill")["decisions"] == []
    expected = [(story(number)["id"], "live" if number == 4 else "backfill") for number in (1, 2, 3, 4)]
    assert sorted((one["story_id"], one["kind"]) for one in desk.decisions(story.name, 4)) == expected
    if not desk.flags:
        topic = desk.service.records("tail", "--from-beginning", "--until-idle", 1)
        assert (
            sorted((one["story_id"], one["kind"]) for one in topic if one["event_id"] == story.name)
            == expected
        )


def test_the_stream_resumes_where_it_broke_off(desk, story, event):
    def read(count, after, headers=None):
        params = {"event": event, "after": after}
        with desk.http.stream("GET", "/api/stream", params=params, headers=headers) as response:
            lines = (line for line in response.iter_lines() if line.startswith(("id:", "data:")))
            fields = [line.partition(" ")[2] for line in islice(lines, 1, 1 + 2 * count)]
        return fields[-2], list(map(json.loads, fields[1::2]))

    desk.publish(story(1), story(2))
    last, first = read(1, 0)
    desk.publish(story(3), story(2, status="canceled"))
    _, rest = read(3, 0, {"last-event-id": last})
    assert ids(first + rest) == ids(map(story, [1, 2, 3, 2]), "id")
    assert rest[-1]["kind"] == "retraction"


def test_the_stream_of_a_tag_reports_a_verdict_as_it_is_given(desk, story):
    desk.register(story.name, story(0), tags=[story.name])
    desk.publish(story(1))
    desk.decisions(story.name, 1)
    with desk.http.stream("GET", "/api/stream", params={"tag": story.name, "verdicts": True}) as response:
        desk.api("POST", f"/events/{story.name}/feedback", json={"story_id": story(1)["id"], "yes": False})
        kind, data = islice(
            (line for line in response.iter_lines() if line.startswith(("event:", "data:"))), 2
        )
    told = json.loads(data.removeprefix("data:"))
    assert (kind, told["story_id"], told["verdict"]) == ("event: verdict", story(1)["id"], False)


def test_search_more_like_this_and_the_preview(desk, story):
    desk.publish(*map(story, range(4)))
    found = desk.api("GET", "/stories", params={"q": f"{story.name.upper()}3", "limit": 2})
    assert (found["total"], [one["story"]["id"] for one in found["stories"]]) == (
        4,
        ids(map(story, [3, 2]), "id"),
    )
    alike = desk.api("GET", "/stories", params={"like": story(0)["id"]})["stories"]
    assert sorted(one["story"]["id"] for one in alike[:3]) == ids(map(story, [1, 2, 3]), "id")
    matches = ids(desk.api("POST", "/preview", json={"examples": [story(0)["id"]]})["levels"], "matches")
    assert (matches[4], sorted(matches)) == (3, matches)
    assert desk.api("GET", "/events", params={"q": "draft"})["total"] == 0


def test_an_explanation_gives_the_live_score_and_the_words(desk, story, event):
    desk.publish(story(1), {"id": "far", "text": "Orchard growers expect a late harvest of apples and pears"})
    (live,) = desk.decisions(event, 1)
    why = desk.api("GET", f"/events/{event}/explanation", params={"story_id": story(1)["id"]})
    assert (why["decision"], why["score"]) == ("YES", pytest.approx(live["score"], rel=0.02))
    assert why["words_for"][0]["word"] == live["terms"][0]
    why_not = json.loads(desk.run("explain", event, "far"))
    assert (why_not["decision"], why_not["words_for"]) == ("NO", [])
    assert "orchard" in ids(why_not["words_against"], "word")


def test_feedback_is_a_new_version_and_can_be_undone(desk, story, event):
    desk.publish(story(1))
    judged = desk.api("POST", f"/events/{event}/feedback", json={"story_id": story(1)["id"], "yes": False})
    assert (judged["version"], judged["verdicts"]) == (2, [{"story_id": story(1)["id"], "yes": False}])
    undone = desk.api("DELETE", f"/events/{event}/feedback", params={"story_id": story(1)["id"]})
    assert (undone["version"], undone["verdicts"]) == (3, [])


def test_a_story_stays_text_in_the_export(desk, story, event):
    desk.publish(story(1, title="=1+1", source="@home", url="-2"))
    desk.decisions(event, 1)
    text = desk.http.get(f"/api/events/{event}/decisions.csv").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["title"], row["source"], row["story_id"]) == ("'=1+1", "'@home", story(1)["id"])


@pytest.mark.parametrize("odd", ["a/b?c#d", "100% é", "<b>&", "..."])
def test_an_id_may_be_any_text(desk, story, odd):
    desk.publish(story(0))
    response = desk.http.post("/api/events", json={"id": odd, "examples": [story(0)["id"]]})
    path = response.headers["location"]
    assert desk.http.get(path).json()["event"]["id"] == odd
    for tab in ("", "/near-misses", "/why", f"/why?story={quote(story(0)['id'])}", "/examples", "/settings"):
        page = desk.http.get(path.removeprefix("/api") + tab)
        assert page.status_code == 200
        assert "<b>&" not in page.text


def test_good_stories_are_taken_and_the_others_named(desk, story):
    body = "\n".join([json.dumps(story(1)), "{broken", json.dumps(story(2))])
    taken = desk.api("POST", "/stories", 202, content=body)
    assert (taken["accepted"], taken["refused"]) == (2, 1)
    assert "2" in taken["skipped"][0]
    until(lambda: desk.api("GET", "/stories", params={"q": story.name})["total"] == 2)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/events", b"{", 400, "body"),
        ("POST", "/events", b'{"id": "e", "examples": ["nowhere"]}', 404, "nowhere"),
        ("POST", "/events", b'{"id": "e", "examples": [{"text": "the of"}]}', 400, "no word"),
        ("POST", "/events", b'{"id": "..", "examples": [{"text": "fire"}]}', 400, "address"),
        ("POST", "/stories", b"", 400, "no story"),
        ("GET", "/stories?limit=0", b"", 400, "limit"),
        ("GET", "/events/none", b"", 404, "none"),
        ("POST", "/stories", b" " * (MAX_BODY_BYTES + 1), 413, "limit"),
    ],
    ids=range(8),
)
def test_a_mistake_gets_its_cause(desk, method, path, body, status, cause):
    assert cause in str(desk.api(method, path, status, content=body))


@pytest.mark.parametrize(
    "headers",
    [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"origin": "null"},
        {"host": "other.example"},
    ],
    ids=str,
)
def test_another_sites_page_changes_nothing(desk, event, headers):
    desk.api("DELETE", f"/events/{event}", 403, headers=headers)
    assert desk.http.post(f"/events/{event}/remove", headers=headers).status_code == 403
    assert desk.api("GET", f"/events/{event}")["version"] == 1


def test_answers_fit_the_openapi_description(desk, story, event):
    desk.publish(story(1))
    desk.decisions(event, 1)
    description = desk.http.get("/openapi.json").json()
    for path in ("/events", "/stories", "/events/{event_id}", "/events/{event_id}/decisions"):
        answer = description["paths"][f"/api{path}"]["get"]["responses"]["200"]
        schema = answer["content"]["application/json"]["schema"] | {"components": description["components"]}
        jsonschema.validate(desk.api("GET", path.format(event_id=event)), schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({}, schema)


def test_verdicts_export_as_labels_that_a_spreadsheet_does_not_run(desk, story, tmp_path):
    odd = ["=1+1", "'-2", "'plain"]
    desk.publish(*(story(number, id=story_id) for number, story_id in enumerate(odd)))
    desk.register("@event", *odd[:2])
    desk.api("POST", "/events/@event/feedback", json={"story_id": odd[2], "yes": False})
    (tmp_path / "labels.csv").write_text(text := desk.run("events", "labels"))
    assert "'=1+1,'@event,YES" in text
    labels = [label for label in read_labels(tmp_path / "labels.csv") if label.event_id == "@event"]
    assert [(label.story_id, label.level) for label in labels] == list(
        zip(odd, ["YES", "YES", "NO"], strict=True)
    )


def test_deciding_again_drops_only_the_matches_that_arrived_after_the_expiry(desk, story, event):
    desk.publish(story(1))
    expires = datetime.now(UTC).isoformat()
    desk.publish(story(2, published="2020-01-01T00:00:00Z"))
    desk.decisions(event, 2)
    desk.api("PATCH", f"/events/{event}", json={"expires": expires}, headers={"if-match": "*"})
    plan = desk.api("GET", f"/events/{event}/redecision")
    assert (ids(plan["going"]), plan["coming"], plan["staying"]) == ([story(2)["id"]], [], 1)


def test_the_settings_form_saves_both_checkboxes_on_and_off(desk, event):
    for ticked in "follow", "adapt":
        seen = re.search(r'name="seen" value="(.*?)"', desk.http.get(f"/events/{event}/settings").text)[1]
        form = {"seen": seen, "sensitivity": 5, ticked: "true", "save": "true"}
        assert desk.http.post(f"/events/{event}/settings", data=form).status_code == 303
        saved = desk.api("GET", f"/events/{event}")["event"]
        assert (saved.get("follow", False), saved.get("adapt", True)) == (
            ticked == "follow",
            ticked == "adapt",
        )


def test_a_storyline_is_not_followed_by_a_new_event_with_a_removed_followers_id(desk, story):
    def followers():
        listed = desk.api("GET", "/storylines", params={"limit": 50})["storylines"]
        return [ids(one["followed_by"], "id") for one in listed if story.name in one["headline"]["story_id"]]

    desk.register(story.name, story(0))
    desk.publish(*(story(number, source=f"Outlet {number}") for number in (1, 2, 3)))
    until(lambda: followers() == [[story.name]])
    desk.decisions(story.name, 3)
    desk.api("DELETE", f"/events/{story.name}", 204)
    desk.register(story.name, {"text": "Orchard growers expect a late harvest of apples and pears"})
    assert followers() == [[]]
