"""A cluster with one partition decides exactly as `Tracker` does, under default settings and while events learn."""

import signal
from itertools import islice

import pytest
from msgspec.structs import replace

from tdtstream import Tracker
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.engine.events.schedule import Schedule
from tdtstream.reading import read_events, read_stories
from tests.cluster.wire import decisions, empty_redis, init, run_through, timeless
from tests.engine.drifting import drifting
from tests.servers import until
from tests.shared import shared


def with_followers(events):
    """Each event twice: as it is by default, and set to `follow`."""
    return [
        replace(event, id=event.id + suffix, follow=bool(suffix))
        for event in events
        for suffix in ("", "-follower")
    ]


def tracked(stories, events):
    tracker, decided = Tracker(), []
    for batch, due in Schedule(events).steps(stories, 512):
        decided += tracker.process(batch)
        for event in due:
            tracker.add_event(event)
    return tracker, decided


def ingest(cluster, steps):
    """Publish stories and register events in turn. The scorer is not waited for: its lag must not matter."""
    for batch, due in steps:
        published = cluster.publish(batch)
        with cluster.topics() as topics:
            until(lambda: topics.committed("ingest", "stories").get(0, 0) >= published.get(0, 0), 240)  # noqa: B023
        for event in due:
            cluster.registry.add(event)
    return published


def in_order(decided):
    """Shards publish side by side, so only the order within one event is fixed."""
    return sorted(timeless(decided), key=lambda one: (one["event_id"] or "", one["seq"]))


def assert_learned_alike(cluster, tracker):
    def learned(registry):
        return [
            (event.id, event.version, event.prominence, [one.seq for one in event.learned], event.withdrawn)
            for event in registry.all()
        ]

    assert learned(cluster.registry) == learned(tracker._pipeline.registry)


def test_timelines_live_on_a_backlog_and_with_the_scorer_killed_midway(service, cluster):
    folder = shared("data", "timelines")
    stories = list(islice(read_stories(folder / "stories.jsonl.gz"), 2_600))
    ids = {story.id for story in stories}
    events = with_followers(one for one in read_events(folder / "events.jsonl") if ids >= {*one.examples})
    steps = list(Schedule(events).steps(stories, 100))
    init(cluster)
    service.worker("ingest")

    live = service.worker("score").ready()
    cluster.wait(ingest(cluster, steps[: len(steps) // 3]))
    assert live.stop() == 0

    backlog = ingest(cluster, steps[len(steps) // 3 :])
    killed = service.worker("score", batch_size=20).ready()
    until(lambda: killed.metric("tdtstream_stories_total") >= 200)
    killed.kill()
    assert decisions(cluster)[-1]["seq"] < 2_400, "the kill came too late to prove anything"
    service.worker("score")
    cluster.wait(backlog)

    tracker, expected = tracked(stories, events)
    assert len({one["threshold"] for one in expected}) > 3, "the events must have learned"
    assert timeless(decisions(cluster)) == timeless(expected)
    assert_learned_alike(cluster, tracker)


@pytest.mark.slow
def test_through_a_failed_batch_a_standby_new_shards_and_an_emptied_redis(service, cluster, cli):
    stories, _, events = drifting()
    stories[150:150] = [Story("s60", status="withheld"), Story("s146", status="canceled")]
    stories[300:300] = [replace(stories[60], title="Reinstated")]
    events = with_followers([*events, Event(id="lone", examples=("s60",))])
    steps = list(Schedule(events).steps(stories, 60))
    assert len(steps) > 10
    init(cluster)
    service.worker("ingest")

    first = service.worker("score", batch_size=7).ready()
    cluster.wait(ingest(cluster, steps[:-5]))
    standby = service.worker("score", batch_size=11).ready()
    first.process.send_signal(signal.SIGSTOP)
    cluster.wait(ingest(cluster, steps[-5:-4]))
    first.process.send_signal(signal.SIGCONT)
    assert standby.stop() == 0
    cluster.wait(ingest(cluster, steps[-4:-3]))
    assert first.stop() == 0

    ahead = service.worker("score", "--shards", 2, "--shard", 0).ready()
    ingest(cluster, steps[-3:-1])
    until(lambda: ahead.metric("tdtstream_stories_total") == 120)
    assert 0 < ahead.metric("tdtstream_events_loaded") < len(events)
    assert ahead.stop() == 0
    last = service.worker("score")
    cluster.wait(ingest(cluster, steps[-1:]))

    tracker, expected = tracked(stories, events)
    assert in_order(decisions(cluster)) == in_order(expected)
    assert_learned_alike(cluster, tracker)

    empty_redis(cluster)
    until(lambda: last.metric("tdtstream_store_emptied"))
    cli("init", "--recover")
    run_through(cluster, [Story("after", "Nothing to do with any event")])
    assert_learned_alike(cluster, tracker)
