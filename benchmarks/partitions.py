"""How far a cluster's matches differ from `Tracker`'s, by the number of partitions. See docs/faults.md."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.cluster_rig import Rig, servers
from tdtstream import Tracker
from tdtstream.cluster.records import decision_in
from tdtstream.core.event import Event
from tdtstream.core.story import Story
from tdtstream.engine.events.schedule import Schedule
from tdtstream.reading import read_events, read_labels, read_stories

Matches = set[tuple[str | None, str]]
"""Pairs of an event's id and a story's."""

LIVE, BACKLOG = 10, 100_000
"""How many stories are published at once, before the workers are waited for."""


def tracked(stories: Sequence[Story], events: Sequence[Event]) -> Matches:
    tracker, matches = Tracker(), Matches()
    for batch, due in Schedule(events).steps(stories, BACKLOG):
        matches |= {(one["event_id"], one["story_id"]) for one in tracker.process(batch)}
        for event in due:
            tracker.add_event(event)
    return matches


def clustered(
    state: Path, stories: Sequence[Story], events: Sequence[Event], partitions: int, burst: int
) -> Matches:
    with closing(Rig(state, partitions)) as rig:
        rig.start("ingest")
        rig.start("score")
        for batch, due in Schedule(events).steps(stories, burst):
            rig.cluster.wait(rig.cluster.publish(batch))
            for event in due:
                rig.cluster.registry.add(event)
        records = rig.topics.read("decisions", rig.topics.starts("decisions"), rig.topics.ends("decisions"))
        return {(one["event_id"], one["story_id"]) for one in map(decision_in, records) if one}


def rows(state: Path, corpus: Path, limit: int | None = None) -> Iterator[str]:
    stories, events = (
        list(read_stories(corpus / "stories.jsonl.gz"))[:limit],
        read_events(corpus / "events.jsonl"),
    )
    labels: Matches = {(label.event_id, label.story_id) for label in read_labels(corpus / "labels.csv")}
    expected = tracked(stories, events)
    for partitions in (1, 4):
        for name, burst in (("Live", LIVE), ("Backlog", BACKLOG)):
            found = clustered(state, stories, events, partitions, burst)
            differing = f"{len(found ^ expected):,} of {len(found | expected):,}"
            counts = [f"{len(each & labels):,}, {len(each - labels):,}" for each in (found, expected)]
            yield f"| {partitions} | {name} | {differing} | {' | '.join(counts)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.partitions")
    parser.add_argument(
        "corpus", type=Path, help="a folder with stories.jsonl.gz, events.jsonl and labels.csv"
    )
    print(
        "| Partitions | Arrival | Matches that differ | Hits, false alarms | `Tracker`'s |\n|---|---|---|---|---|"
    )
    with servers() as state:
        for row in rows(state, parser.parse_args().corpus):
            print(row, flush=True)


if __name__ == "__main__":
    main()
