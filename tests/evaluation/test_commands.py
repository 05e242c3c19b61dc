import json
import sys

import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from tdtstream.cli.app import main
from tdtstream.core.profile import load_profile
from tdtstream.reading import Labelled
from tests.evaluation.wire import wire, write


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tdtstream", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def files(tmp_path):
    return write(tmp_path / "a", *wire())


def test_json_has_every_run_and_problems_go_to_stderr(command, tmp_path):
    stories, labels = wire()
    files = write(tmp_path, stories, [*labels, Labelled("lost", "event-0"), Labelled("s1", "tiny")])
    status, out, err = command("evaluate", *files, "--json", "--profile", "paper")
    summary = json.loads(out)
    assert status == 0
    assert list(summary["runs"]) == [*(run.name for run in load_profile("paper").runs), "borg"]
    borg = summary["runs"]["borg"]
    assert 0 < borg["min_nist_cost"] <= borg["actual"]["macro"]["nist_cost"]
    assert 0 < borg["min_ctrk"] <= borg["actual"]["macro"]["ctrk"]
    assert sum(row["hits"] + row["misses"] for row in borg["actual"]["events"].values()) == len(labels) - 16
    assert "'lost' on line" in err
    assert "'tiny'" in err


def test_a_hard_condition_is_shown_beside_its_comparison(command, files):
    _, out, _ = command("evaluate", *files, "--examples", 1, "--titles", "--per-event")
    assert "| borg, whole stories |" in out
    assert "| event-3 |" in out


def test_tune_writes_a_profile_that_evaluate_loads(command, files, tmp_path):
    status, table, _ = command("tune", *files, "--output", tmp_path / "mine.toml")
    _, out, _ = command("evaluate", *files, "--json", "--profile", tmp_path / "mine.toml")
    assert status == 0
    assert f"{json.loads(out)['runs']['borg']['actual']['macro']['f1']:.3f}" in table.splitlines()[-1]


def test_cross_names_the_corpora_by_their_folders(command, files, tmp_path):
    _, out, _ = command("cross", *files, *write(tmp_path / "b", *wire(1)))
    assert "Macro Ctrk, with A = a and B = b" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate S L --negatives some", "nor all"),
        ("evaluate S L --examples 100", "too few stories"),
        ("evaluate L S", "story_id and event_id"),
        ("evaluate - -", "standard input"),
        ("tune S L S --output O", "in pairs"),
        ("tune S L --output O --objective best", "price of a miss"),
        ("tune S L --output nowhere/profile.toml", "folder that exists"),
        ("tune S L S L --events L --output O", "once for each"),
        ("cross S L", "two corpora"),
    ],
)
def test_bad_input_gets_one_line(command, files, tmp_path, arguments, cause):
    names = {"S": files[0], "L": files[1], "O": tmp_path / "out.toml"}
    status, out, err = command(*(names.get(word, word) for word in arguments.split()))
    assert (status, out) == (1, "")
    assert cause in err.splitlines()[-1]
    assert not names["O"].exists()


def test_the_report_stands_alone_and_shows_markup_as_text(command, fitted, tmp_path):
    markup = "<img src=x.png><b id=injected>"
    stories, labels = wire()
    stories = [replace(story, id=story.id + markup) for story in stories]
    labels = [Labelled(label.story_id + markup, label.event_id + markup) for label in labels]
    (tmp_path / "fitted.toml").write_text(fitted.to_toml())
    files = write(tmp_path, stories, labels)
    _, out, _ = command(
        "evaluate", *files, "--profile", tmp_path / "fitted.toml", "--json", "--report", tmp_path / "r"
    )
    rows = json.loads(out)["runs"]["borg"]["actual"]["events"]
    worst = min(rows, key=lambda event: rows[event]["f1"])
    (path,) = (tmp_path / "r").iterdir()
    requests = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        assert page.locator("img, #injected").count() == 0
        assert page.locator("#chance").is_visible()
        for drawn in (".curve", "circle.actual", "circle.best"):
            assert page.locator(drawn).count() == len(fitted.runs) + 1
        first = page.locator(".event").first
        assert first.locator("summary b").inner_text() == worst
        misses = first.locator("section", has_text="Worst misses").locator("li").all_inner_texts()
    own = {label.story_id for label in labels if label.event_id == worst}
    assert len(misses) == min(3, rows[worst]["misses"]) > 0
    assert all(any(story.text[:50] in miss for story in stories if story.id in own) for miss in misses)
