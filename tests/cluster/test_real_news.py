import signal
from collections import Counter

import numpy as np

from tdtstream.cluster.records import vector_in
from tdtstream.core.event import Event
from tdtstream.engine.events.schedule import Schedule
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.reading import read_events, read_stories
from tdtstream.stores.memory import MemoryStore
from tests.cluster.wire import dead_letters, decisions, init, records, run_through, timeless
from tests.servers import until
from tests.shared import shared


def test_one_partition_gives_the_decisions_of_track(service, cluster, cli):
    stories, events = (shared("data", "incidents", name) for name in ("stories.jsonl.gz", "events.jsonl"))
    init(cluster)
    service.worker("ingest", batch_size=97)
    service.worker("score", batch_size=41)
    tracked = cli("track", stories, "--events", events).records
    for batch, due in Schedule(read_events(events)).steps(read_stories(stories), 10_000):
        published = cluster.publish(batch)
        with cluster.topics() as topics:  # the scorer is not waited for: how far behind it is must not matter
            until(lambda: topics.committed("ingest", "stories").get(0, 0) >= published.get(0, 0))  # noqa: B023
        for event in due:
            cluster.registry.add(event)
    cluster.wait(published)
    assert len(tracked) > 100
    assert timeless(cli("tail", "--from-beginning", "--until-idle", 0).records) == timeless(tracked)


def test_killing_a_worker_of_each_kind_loses_and_repeats_nothing(service, cluster):
    stories = list(read_stories(shared("data", "incidents", "stories.jsonl.gz")))[:3_000]
    init(cluster, partitions=4)
    for number in range(3):
        cluster.registry.add(Event(id=f"e{number}", examples=(stories[number],)))
    pairs = {
        stage: [service.worker(stage, decisions="all", batch_size=25) for _ in "ab"]
        for stage in ("ingest", "score")
    }
    for stage, shares in (("ingest", [2, 2]), ("score", [0, 4])):
        until(lambda: sorted(one.ready().metric("tdtstream_partitions") for one in pairs[stage]) == shares)  # noqa: B023
        pairs[stage].sort(key=lambda worker: -worker.metric("tdtstream_partitions"))
    published = cluster.publish(stories)
    for stage, (victim, _) in pairs.items():
        until(lambda: victim.metric("tdtstream_records_total") >= 100)  # noqa: B023
        assert victim.stop(signal.SIGKILL) == -signal.SIGKILL
        assert len(records(cluster, {"ingest": "vectors", "score": "decisions"}[stage])) < (
            len(stories) if stage == "ingest" else 3 * len(stories)
        ), "the kill came too late to prove anything"
    cluster.wait(published)

    reference = MemoryStore()
    weighed = [one for one in Ingest(reference, cluster.profile.analyser).process(stories) if one]
    seen = Counter((decision["story_id"], decision["event_id"]) for decision in decisions(cluster))
    assert seen == Counter((one.story.id, f"e{number}") for one in weighed for number in range(3))
    assert sorted(vector_in(record).seq for record in records(cluster, "vectors")) == [
        one.seq for one in weighed
    ]
    terms = np.unique(np.concatenate([one.vector.terms for one in weighed]))
    (n, df), (true_n, true_df) = cluster.store.frequencies(terms), reference.frequencies(terms)
    assert n == true_n == len(stories)
    assert np.array_equal(df, true_df)


def test_the_longest_story_is_tracked_and_serves_as_an_example(service, cluster):
    longest = max(
        read_stories(shared("data", "timelines", "stories.jsonl.gz")), key=lambda story: len(story.text)
    )
    assert len(longest.text) > 690_000
    init(cluster)
    service.worker("ingest")
    service.worker("score", decisions="all")
    cluster.registry.add(Event(id="long", examples=(longest,)))
    run_through(cluster, [longest])
    assert [(one["story_id"], one["event_id"]) for one in decisions(cluster)] == [(longest.id, "long")]
    assert dead_letters(cluster) == []
