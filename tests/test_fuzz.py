"""A quick round of `make fuzz`, for crashes alone."""

import random
import unicodedata

import pytest

from tdtstream.core.normalising import normalised
from tests import fuzz


def test_odd_input_is_answered_or_refused():
    tracker = fuzz.new_tracker()
    for form, _, data in fuzz.inputs(random.Random(0), 150, 2_000):
        fuzz.take(tracker, form, data)
    assert tracker.process([fuzz.BURST | {"id": "after"}])[0]["decision"] == "YES"


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0e48\u0e38", "\u0301\u200d\u0316"], ids=ascii)
@pytest.mark.parametrize("form", ["text", "title", "page"])
def test_no_stage_has_to_sort_a_long_run_of_marks(monkeypatch, form, marks):
    """Sorting, as text is normalised, is what takes quadratic time."""
    longest, real = [], unicodedata.normalize

    def watched(form, text):
        runs = "".join("m" if unicodedata.combining(character) else " " for character in text).split()
        longest.append(max(map(len, runs), default=0))
        return real(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    fuzz.take(fuzz.new_tracker(), form, fuzz.FORMS[form]("Orvale dam \u0436" + marks * 1_000).encode())
    assert 0 < max(longest) <= 100


def test_the_rest_of_a_text_with_a_long_run_of_marks_is_normalised():
    assert normalised("NFC", "e\u0301" + " a" + "\u0301\u0316" * 5_000).startswith("é ")
