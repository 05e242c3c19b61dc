"""Stories that change, as a webhook, the pages and the export show them, on both back ends."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.servers import until

FAR = "2099-01-01T00:00:00Z"
OFF_TOPIC = {"title": "Chess final drawn", "text": "The last round ended level after five hours."}


@pytest.fixture
def heard(desk, story, event):
    """The kinds and titles that the webhook has got of story 1, once a story that is sent now has reached it."""
    later = iter(range(100, 200))

    def so_far(receiver=desk.every):
        desk.publish(marker := story(next(later)))
        until(lambda: marker["id"] in desk.every.story_ids, what="a later alert")
        return [
            (one["kind"], one["title"]) for one in receiver.decisions if one["story_id"] == story(1)["id"]
        ]

    return so_far


def rows(desk, event):
    export = desk.http.get(f"/api/events/{event}/decisions.csv").content.decode("utf-8-sig")
    return {row["story_id"]: row for row in csv.DictReader(io.StringIO(export))}


def marked(desk, event, story_id, **marks):
    until(lambda: marks.items() <= rows(desk, event).get(story_id, {}).items(), 20, f"{marks} in the export")


def test_a_longer_embargo_on_the_same_text_holds_the_alert(desk, story, event, heard):
    soon = datetime.now(UTC) + timedelta(seconds=3)
    desk.publish(story(1, embargoed=soon.isoformat()), story(1, embargoed=FAR))
    until(lambda: datetime.now(UTC) > soon)
    assert heard() == []
    marked(desk, event, story(1)["id"], embargoed=FAR)
    assert f'"{story(1)["id"]}"' not in desk.http.get("/api/briefing", params={"event": event}).text


def test_an_embargo_that_is_lifted_lets_the_alert_go(desk, story, heard):
    desk.publish(story(1, embargoed=FAR))
    assert heard() == []
    desk.publish(story(1))
    assert heard() == [("update", story(1)["title"])]


@pytest.mark.parametrize("embargo", [{"status": "embargoed"}, {"embargoed": "after the speech"}])
def test_an_embargo_with_no_known_end_holds_the_alert(desk, story, event, heard, embargo):
    desk.publish(story(1) | embargo)
    assert heard() == []
    marked(desk, event, story(1)["id"], embargoed="until released")


def test_a_story_that_is_embargoed_withheld_rewritten_and_cancelled_never_leaves(desk, story, heard):
    soon = datetime.now(UTC) + timedelta(seconds=3)
    held = story(1, embargoed=soon.isoformat())
    desk.publish(
        held, held | {"status": "withheld"}, held | {"title": "Rewritten"}, held | {"status": "canceled"}
    )
    until(lambda: datetime.now(UTC) > soon)
    assert set(heard()) == {("retraction", "")}


def test_each_withdrawal_and_each_return_is_told(desk, story, event, heard):
    steps = [{}, {"status": "withheld"}, {}, {"title": "Corrected"}, {"status": "canceled"}]
    for count, step in enumerate(steps, 1):
        desk.publish(story(1) | step)
        until(lambda: desk.every.story_ids.count(story(1)["id"]) == count)  # noqa: B023
    assert [kind for kind, _ in heard()] == ["live", "retraction", "update", "update", "retraction"]
    marked(desk, event, story(1)["id"], withdrawn="yes", standing="no")


def test_a_return_to_an_earlier_text_rules_and_has_an_id_of_its_own(desk, story, event, heard):
    for title in ("Six dead", "Nine dead", "Six dead", "Six dead"):
        desk.publish(story(1, title=title))
        heard()
    assert heard() == [("live", "Six dead"), ("update", "Nine dead"), ("update", "Six dead")]
    assert len({one["id"] for one in desk.every.decisions if one["story_id"] == story(1)["id"]}) == 3
    marked(desk, event, story(1)["id"], title="Six dead", corrected="yes")


def test_a_version_that_comes_after_a_later_ones_cancellation_is_dropped(desk, story, event, heard):
    desk.publish(story(1, version=2, status="canceled"), story(1, version=1))
    assert [kind for kind, _ in heard()] == ["retraction"]
    assert story(1)["id"] not in rows(desk, event)


@pytest.mark.parametrize("paused", [False, True], ids=["no longer a match", "during a pause"])
def test_whoever_got_a_match_learns_of_its_correction(desk, story, event, heard, paused):
    desk.publish(story(1))
    heard()
    corrected = story(1, title="Mended") if paused else story(1) | OFF_TOPIC
    desk.api("PATCH", f"/events/{event}", json={"paused": paused}, headers={"if-match": "*"})
    desk.publish(corrected)
    desk.api("PATCH", f"/events/{event}", json={"paused": False}, headers={"if-match": "*"})
    assert heard() == [("live", story(1)["title"]), ("correction", corrected["title"])]
    marked(desk, event, story(1)["id"], title=corrected["title"], corrected="yes")


def with_copy(desk, story):
    body = " ".join([story(1)["text"], *(f"filling{story.name}{at}" for at in range(30))])
    desk.publish(original := story(1, text=body), copy := story(2, title=original["title"], text=body))
    return original, copy


def test_a_correction_leads_its_copies_and_a_retraction_marks_them(desk, story, event):
    original, copy = with_copy(desk, story)
    marked(desk, event, copy["id"], copy_of=original["id"])
    desk.publish(original | {"title": "The figure was wrong"})
    marked(desk, event, original["id"], corrected="yes")
    page = desk.http.get(f"/events/{event}/matches").text
    assert page.index("The figure was wrong") < page.index("Corrected") < page.index("1 copy")
    desk.publish(original | {"status": "canceled"})
    marked(desk, event, copy["id"], withdrawn="original", standing="no")
    assert desk.api("GET", f"/events/{event}/developments")["total"] == 0


def test_a_copy_is_held_back_only_from_those_who_got_its_original(desk, story, event, heard):
    desk.api(
        "PATCH", f"/events/{event}", json={"exclude_sources": ["Rumour Mill"]}, headers={"if-match": "*"}
    )
    wanted = story(1, source="Coast Courier")
    desk.publish(
        wanted | {"id": f"{event}-first", "source": "Rumour Mill"}, wanted, wanted | {"id": f"{event}-third"}
    )
    assert heard() == [("live", wanted["title"])]
    assert f"{event}-third" not in desk.every.story_ids


def test_a_removed_event_sends_none_of_its_waiting_alerts(desk, story, event, heard):
    soon = datetime.now(UTC) + timedelta(seconds=3)
    desk.register(doomed := f"{event}-doomed", story(0)["id"])
    desk.publish(story(1, embargoed=soon.isoformat()))
    desk.api("DELETE", f"/events/{doomed}", 204)
    until(lambda: datetime.now(UTC) > soon)
    heard()
    assert [one["event_id"] for one in desk.every.decisions if one["story_id"] == story(1)["id"]] == [event]


def test_a_name_with_half_a_surrogate_pair_and_an_expiry_in_9999_give_no_server_error(desk, story):
    event = {
        "id": story.name,
        "name": "half \ud83d",
        "expires": "9999-12-31T23:59:59-12:00",
        "examples": [story(0)],
    }
    assert desk.http.post("/api/events", content=json.dumps(event)).status_code in (201, 400)
    assert desk.http.get("/events").status_code == 200
