"""Read and write the stateful stages' records on their topics, for a backup. See workers/state.py for the layout."""

import time
from collections.abc import Iterable, Iterator, Mapping

from kafka.partitioner import murmur2

from tdtstream.cluster.facade import Cluster, reached
from tdtstream.cluster.records import Message
from tdtstream.cluster.topics import Topics
from tdtstream.engine.learned import LEARNED, WITHDRAWN

_LATER_STAGES = (
    ("discover", "vectors"),
    ("archive", "vectors"),
    ("develop", "decisions"),
    ("archive", "developments"),
    ("notify", "developments"),
)
"""The stages other than ingest and score, each with a topic that it reads, in the order that a story reaches them."""


def catch_up(cluster: Cluster, patience: float) -> list[str]:
    """Wait until the running stages have handled every story ingested so far. Return those that have not."""
    deadline, behind = time.monotonic() + patience, []
    with cluster.topics() as topics:
        is_scoring = any(topics.workers(stage) for stage in topics.stages() if stage.startswith("score"))
        # Offset 0 has always been reached, so this waits only for the scorers to finish the vectors topic.
        if is_scoring and not cluster.wait({0: 0}, patience=patience):
            behind.append("score")
        for stage, topic in _LATER_STAGES:
            ends, is_running = topics.ends(topic), bool(topics.workers(stage))
            while (
                is_running
                and not reached(topics.unread_from(stage, topic), ends)
                and time.monotonic() < deadline
            ):
                time.sleep(0.2)
            unread = topics.unread_from(stage, topic)
            if topics.committed(stage, topic) and any(True for _ in topics.read(topic, unread, ends)):
                behind.append(stage)
    return list(dict.fromkeys(behind))


def read_states(cluster: Cluster) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Yield the records of each part of `Pipeline.stateful`, with that part's name."""
    with cluster.topics() as topics:
        score = _records(topics, "score")
        for part in (LEARNED, WITHDRAWN):
            names = {name: name.removeprefix(f"{part}/") for name in score if name.startswith(f"{part}/")}
            yield part, {short: score[name] for name, short in names.items()}
        for stage in ("develop", "discover"):
            yield stage, _records(topics, stage)


def write_state(cluster: Cluster, part: str, records: Mapping[str, bytes]) -> None:
    """The reverse of `read_states`. The workers load the records when the store adopts a backup."""
    stage, prefix = ("score", f"{part}/") if part in (LEARNED, WITHDRAWN) else (part, "")
    with cluster.topics() as topics:
        sources, partitions = (len(topics.partitions(name)) for name in ("decisions", f"{stage}-state"))

    def holders(name: str) -> Iterable[int]:
        """An event's developments go with its decisions. Every partition knows of the retractions."""
        if stage != "develop":
            return [0]
        event_id = name.partition(":")[2]
        return [(murmur2(event_id.encode()) & 0x7FFFFFFF) % sources] if event_id else range(sources)

    topic = cluster.settings.topic(f"{stage}-state")
    cluster.send(
        Message(topic, f"{number}/{prefix}{name}".encode(), record, partition=number % partitions)
        for name, record in records.items()
        for number in holders(name)
    )


def _records(topics: Topics, stage: str) -> dict[str, bytes]:
    topic, latest = f"{stage}-state", dict[bytes, bytes | None]()
    for record in topics.read(topic, topics.starts(topic), topics.ends(topic)):
        latest[record.key or b""] = record.value
    return {key.decode().partition("/")[2]: value for key, value in latest.items() if value is not None}
