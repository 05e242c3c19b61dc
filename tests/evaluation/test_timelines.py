"""Key moments measured against reference timelines. The texts are model-written."""

import json
from datetime import date

import pytest
from typer.testing import CliRunner

from tdtstream.cli.app import app
from tdtstream.core.errors import BadInput
from tdtstream.evaluation.rouge import alignment_rouge, date_overlap
from tdtstream.reading.references import read_references
from tests.dam import BURST, WIRE
from tests.kit import filler


def test_words_count_for_less_the_further_off_their_day_is():
    reference = {date(2031, 3, 3): ["ferry sinks off coast"], date(2031, 3, 13): ["captain charged"]}
    made = {date(2031, 3, 3): ["ferry sinks"], date(2031, 3, 14): ["captain charged with negligence"]}
    assert date_overlap(made, reference) == (0.5, 0.5)
    unigrams, bigrams = alignment_rouge(made, reference, str.split)
    assert unigrams == ((2 + 2 / 2) / 6, (2 + 2 / 2) / 6)
    assert bigrams == ((1 + 1 / 2) / 4, (1 + 1 / 2) / 4)
    assert [each.f1 for each in alignment_rouge({}, reference, str.split)] == [0, 0]


def test_evaluate_scores_key_moments_and_alerts_beside_their_baselines(tmp_path):
    def written(name, lines):
        (tmp_path / name).write_text("\n".join(lines))
        return str(tmp_path / name)

    stories = written("stories.jsonl", map(json.dumps, [*filler(120), BURST, *WIRE]))
    labels = written("labels.csv", ["story_id,event_id", *(f"{each['id']},dam" for each in (BURST, *WIRE))])
    entries = [{"date": each["published"][:10], "text": each["text"]} for each in (BURST, WIRE[-1])]
    references = written(
        "references.jsonl", [json.dumps({"event": name, "entries": entries}) for name in ("dam", "x")]
    )
    arguments = ["evaluate", stories, labels, "--timelines", references, "--examples", "1"]
    figures = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert (figures["references"], len(figures["notes"])) == (1, 1)
    assert all(each["rouge_1"] > 0.1 for each in (*figures["rules"].values(), *figures["alerts"].values()))
    assert "dam, simple rule" in CliRunner().invoke(app, [*arguments, "--per-event"]).stdout


@pytest.mark.parametrize(
    "text", ["", "event,date", '{"event": "dam", "entries": [{"date": "May", "text": "a"}]}']
)
def test_a_bad_file_of_references_is_named(tmp_path, text):
    (tmp_path / "references.jsonl").write_text(text)
    with pytest.raises(BadInput, match=r"references\.jsonl"):
        read_references(tmp_path / "references.jsonl")
