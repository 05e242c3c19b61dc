"""A story's neighbours, against a plain search."""

import numpy as np
import pytest
from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.core.background import Background
from tdtstream.core.definition import Definition, Example
from tdtstream.core.event import Settings
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.scoring import matrix
from tdtstream.scoring.model import SharedBackground, build_model
from tdtstream.scoring.reference import ReferenceScorer
from tdtstream.scoring.separation import separated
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


def embedded(seq, *embedding):
    unit = np.array(embedding, np.float32) / np.linalg.norm(embedding).astype(np.float32)
    vector = STREAM[0].vector
    return replace(STREAM[seq - 1], vector=replace(vector, packed_embedding=unit.tobytes()))


def test_separation_lowers_the_score_of_a_story_whose_neighbours_are_far_from_the_examples():
    """All the stories have the same words. The event lies along one axis, and another happening along the other."""
    profile = load_profile("semantic")
    earlier = [*(embedded(seq, 1, 0) for seq in range(1, 6)), *(embedded(seq, 0, 1) for seq in range(6, 11))]
    stories = [embedded(11, 4, 3), embedded(12, 3, 4)]
    example = Example(earlier[0].story, earlier[0].vector, 1)
    event = Definition(
        id="e", version=1, settings=Settings(), analyser=profile.analyser.name, examples=(example,)
    )
    scorer, window = ReferenceScorer(profile), Window(lambda seqs: {}, by_embedding=True)
    scorer.put(build_model(event, SharedBackground(Background(0)), profile))
    window.remember(earlier)
    plain = scorer.score(stories, everything=True)
    kept = separated(profile, window, stories, plain).score / plain.score
    assert kept == pytest.approx([1, np.exp(-profile.level.separation * (0.8 - 0 + 0.3 * 0.6 - 0.08))])


def test_stories_that_are_gone_are_no_neighbours():
    assert Window(lambda seqs: {}).neighbours([STREAM[500]]) == {501: []}
