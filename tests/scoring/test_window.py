"""A story's neighbours, against a plain search."""

import numpy as np
import pytest
from more_itertools import chunked

from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.scoring import matrix
from tdtstream.scoring.window import WINDOW, Window


def story(seq):
    """Three terms of sixty, with equal weights, so that many cosines tie."""
    terms = np.sort(np.random.default_rng(seq).choice(60, 3, replace=False)).astype(np.uint32)
    vector = Vector(terms.tobytes(), np.full(3, 3**-0.5, np.float32).tobytes())
    return Weighed(Story(str(seq), "A title"), vector, seq, "test")


STREAM = [story(seq) for seq in range(1, 3_400)]
ASKED = {1, 2, 4, 249, 250, 251, 2_000, 2_001, 2_002, 2_250, 3_399}


def plainly(asked):
    earlier = STREAM[max(asked.seq - 1 - WINDOW, 0) : asked.seq - 1]
    cosines = matrix.cosines([asked.vector], [each.vector for each in earlier])[0]
    ranked = sorted(zip(cosines, (each.seq for each in earlier), strict=True), reverse=True)
    return [seq for cosine, seq in ranked[:5] if cosine > 0]


def stored(seqs):
    return {seq: STREAM[seq - 1].vector for seq in seqs}


@pytest.mark.parametrize("size", [7, 512])
def test_a_window_that_has_seen_the_stream_needs_no_store(size):
    window, found = Window(lambda seqs: pytest.fail(f"loaded {seqs}")), {}
    for batch in chunked(STREAM, size):
        window.remember(batch)
        found |= window.neighbours([each for each in batch if each.seq in ASKED])
    assert found == {seq: plainly(STREAM[seq - 1]) for seq in ASKED}


def test_a_new_window_loads_what_it_lacks_in_any_order():
    window = Window(stored)
    for seq in sorted(ASKED, reverse=True):
        assert window.neighbours([STREAM[seq - 1]]) == {seq: plainly(STREAM[seq - 1])}


def test_stories_that_are_gone_are_no_neighbours():
    assert Window(lambda seqs: {}).neighbours([STREAM[500]]) == {501: []}
