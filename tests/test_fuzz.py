"""A quick round of `make fuzz`, for crashes alone."""

import random
import unicodedata

from tdtstream.core.normalising import normalised
from tests import fuzz


def test_odd_input_is_answered_or_refused():
    tracker = fuzz.new_tracker()
    for form, _, data in fuzz.inputs(random.Random(0), 150, 2_000):
        fuzz.take(tracker, form, data)
    assert tracker.process([fuzz.BURST | {"id": "after"}])[0]["decision"] == "YES"


def test_normalising_never_has_to_sort_a_long_run_of_marks(monkeypatch):
    """Sorting is what takes quadratic time."""
    longest, real = [], unicodedata.normalize

    def watched(form, text):
        runs = "".join("m" if unicodedata.combining(character) else " " for character in text).split()
        longest.append(max(map(len, runs), default=0))
        return real(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    assert normalised("NFC", "e\u0301" + " a" + "\u0301\u0316" * 5_000).startswith("é ")
    assert max(longest) <= 100
