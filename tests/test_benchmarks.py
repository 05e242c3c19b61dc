"""The benchmarks, run small so that they keep working. Nothing here is timed."""

import re

import pytest

from benchmarks import (
    accuracy,
    archive,
    cluster,
    copies,
    desk,
    growth,
    moments,
    partitions,
    search,
    soak,
    speed,
    stages,
    subscriptions,
    teasers,
    watches,
)
from benchmarks.workload import Workload
from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus
from tdtstream.reading import read_labels, read_stories
from tests.shared import shared


@pytest.fixture(scope="module")
def workload():
    return Workload.read(shared("data"), small=True)


@pytest.mark.parametrize(
    ("part", "row"),
    [
        (speed, "Lucene"),
        (growth, "peak memory"),
        (copies, "Copies missed"),
        (desk, "near misses"),
        (archive, "briefing"),
        (stages, "discover"),
        (moments, "Key moments"),
        (search, "preview"),
        (subscriptions, "subscribers"),
    ],
)
def test_a_part_gives_its_figures(workload, part, row):
    assert row in "".join(figure.row() for figure in part.measure(workload, small=True))


def test_lucene_finds_as_many_matches_as_the_watches_do(workload):
    _, matches, *_ = watches.measure(workload, small=True)
    assert matches.value == pytest.approx(matches.baseline, rel=0.05)
    assert matches.value > 0


def test_the_service_is_measured_beside_relays(workload, servers):
    figures = list(cluster.measure_on(servers.up().folder, workload, small=True))
    assert figures[0].baseline > 0
    assert "notify" in figures[-1].what


def test_one_partition_is_measured_to_match_as_tracker_does(servers):
    first = next(partitions.rows(servers.up().folder, shared("data", "headlines"), limit=120))
    assert re.match(r"\| 1 \| Live \| 0 of [1-9]", first)


def test_the_soak_samples_memory_and_would_notice_growth(service):
    samples = list(soak.soak(service.environment(), 400, step=100))
    assert [sample.stories for sample in samples] == [100, 200, 300, 400]
    leaking = [soak.Sample(s.stories, {"Redis": s.bytes["Redis"] * s.stories}) for s in samples]
    assert soak.growth(leaking)["Redis"] > soak.MOST_GROWTH


@pytest.mark.parametrize(
    "part", [accuracy.rivals, accuracy.unseen, accuracy.conditions, accuracy.following, accuracy.paper]
)
def test_an_accuracy_table_has_a_figure_in_each_cell(part):
    stories = list(read_stories(shared("data", "headlines", "stories.jsonl.gz")))[:200]
    lead = Story("lead", "A story before any event's, so that each event has a negative")
    corpus = Corpus.of([lead, *stories], read_labels(shared("data", "headlines", "labels.csv")))
    for table in part([corpus, corpus]):
        assert all(0 <= float(cell) <= 1 for row in table.rows for cell in row[1:])
        assert len(table.rows) > 1


def test_teasers_with_their_pages_fetched_are_tracked_as_whole_articles_are():
    corpus = accuracy.read(shared("data", "incidents"))
    whole, fetched, cut = teasers.measure(corpus, stories=1_500).values()
    assert cut < fetched == pytest.approx(whole, abs=0.03)
