"""A story that passes through every stage and partition, is counted nowhere, and alerts nobody."""

import time
import uuid

import msgspec

from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import Message, Record, story_message
from tdtstream.core.errors import Unavailable
from tdtstream.core.story import Story

CANARY_HEADER = "tdtstream-canary"
"""Its value is the partition of the vectors topic that the canary is to pass through."""


class _Answer(msgspec.Struct):
    story_id: str


def check(cluster: Cluster, seconds: float) -> tuple[int, float]:
    """Return how many canaries went through, and the seconds that they took. Raises Unavailable if one did not."""
    with cluster.topics() as topics:
        stories, vectors = len(topics.require("stories")), len(topics.require("vectors"))
        token = uuid.uuid4().hex
        waiting = {f"canary-{token}-{number}": number for number in range(max(stories, vectors))}
        sent = len(waiting)
        with topics.reader("decisions", topics.ends("decisions")) as consumer:
            cluster.connect()
            began = time.monotonic()
            ends = cluster.send(
                _canary(cluster, name, at % stories, at % vectors) for name, at in waiting.items()
            )
            while waiting and time.monotonic() - began < seconds:
                for records in consumer.poll(100, 2_000).values():
                    for record in records:
                        waiting.pop(_answered(record, token), None)
            took = time.monotonic() - began
        if not waiting:
            return sent, took
        done = topics.committed("ingest", "stories")
        stage = (
            "ingest" if any(done.get(partition, 0) < end for (_, partition), end in ends.items()) else "score"
        )
        cause = "is behind or stopped: see `tdtstream status`" if topics.workers(stage) else "has no worker"
    raise Unavailable(
        f"{len(waiting)} of {sent} canaries were not decided in {seconds:g} seconds. {stage} {cause}"
    )


def _canary(cluster: Cluster, story_id: str, partition: int, vectors_partition: int) -> Message:
    story = Story(story_id, "tdtstream canary", "This is no news. It shows that stories reach a decision.")
    message = story_message(cluster.settings, story)
    headers = [*message.headers, (CANARY_HEADER, b"%d" % vectors_partition)]
    return message._replace(headers=headers, partition=partition)


def _answered(record: Record, token: str) -> str:
    value = record.value or b""
    return msgspec.json.decode(value, type=_Answer).story_id if token.encode() in value else ""
