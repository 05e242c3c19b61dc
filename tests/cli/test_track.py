import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tdtstream.core.errors import TdtError
from tdtstream.core.profile import load_profile
from tests.kit import FIRE, FOLLOW_UP, UNRELATED

TDTSTREAM = Path(sys.executable).with_name("tdtstream")


def lines(*records):
    return "".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records)


@pytest.fixture
def track(tmp_path):
    def track(stories, *flags, examples=("fire",), stdin=None):
        (tmp_path / "events.jsonl").write_text(lines({"id": "e", "examples": examples}))
        command = [TDTSTREAM, "track", stories, "--events", "events.jsonl", *flags]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        return (
            done.returncode,
            [json.loads(line)["story_id"] for line in done.stdout.splitlines()],
            done.stderr,
        )

    return track


def test_an_event_starts_after_its_last_example(track, tmp_path):
    stories = lines({**FOLLOW_UP, "id": "early"}, FIRE, UNRELATED, FOLLOW_UP)
    (tmp_path / "wire.jsonl.gz").write_bytes(gzip.compress(stories.encode()))
    assert track("wire.jsonl.gz") == (0, ["follow-up"], "")
    assert track("-", "--all", stdin=stories) == (0, ["chess", "follow-up"], "")


def test_a_bad_line_is_reported_and_the_rest_is_tracked(track, tmp_path):
    (tmp_path / "wire.jsonl").write_text(lines(FIRE, "{broken", FOLLOW_UP))
    status, alerts, messages = track("wire.jsonl")
    assert (status, alerts) == (3, ["follow-up"])
    assert "line 2" in messages


@pytest.mark.parametrize(
    ("arguments", "examples", "cause"),
    [
        (["-"], ["nowhere"], "'nowhere'"),
        (["missing.jsonl"], ["fire"], "missing.jsonl"),
        (["-", "--profile", "x"], ["fire"], "paper"),
    ],
)
def test_a_mistake_gets_one_line(track, arguments, examples, cause):
    status, _, message = track(*arguments, examples=examples, stdin=lines(FIRE))
    assert (status, message.count("\n")) == (1, 1)
    assert cause in message


def test_the_demo_alerts_on_follow_ups_and_not_on_look_alikes():
    output = subprocess.check_output([TDTSTREAM, "demo"], text=True)
    alerted = {part[:2] for part in output.split("\ndemo-")[1:] if "ALERT" in part}
    assert alerted == {"18", "20", "22", "24", "26", "29", "31", "33"}
    assert "fictional" in output
    major = {part[:2] for part in output.split("\ndemo-")[1:] if "MAJOR ALERT" in part}
    assert ("18" in major, "20" in major) == (True, False)  # the second is a copy of the first
    assert output.count("Key moments:") == 3
    for turn in ("Second silo collapses", "Ferries to sail again", "rise to eleven", "Dairy apologises"):
        assert output.partition("Timeline:")[2].count(turn) == 1


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("format = 2", "upgrade"),
        ("runs = [", "profile"),
        ('[[runs]]\nkind = "rocchio"\ngamma = 1\nn = 5', "gamma"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, toml, cause):
    (tmp_path / "mine.toml").write_text(toml)
    with pytest.raises(TdtError, match=cause):
        load_profile(tmp_path / "mine.toml")


def test_a_profile_saved_on_windows_loads_the_same(tmp_path):
    (tmp_path / "mine.toml").write_text(load_profile().to_toml(), encoding="utf-8-sig", newline="\r\n")
    assert load_profile(tmp_path / "mine.toml") == load_profile()
