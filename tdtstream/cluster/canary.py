"""An end-to-end check with canaries: test stories that go through ingest and score, but are never counted."""

import time
import uuid
from itertools import count

import msgspec

from tdtstream.cluster.facade import Cluster, missing_workers, reached
from tdtstream.cluster.records import Message, Record, story_message
from tdtstream.cluster.shards import Shard, Sharding
from tdtstream.core.errors import Unavailable
from tdtstream.core.story import Story

CANARY_HEADER = "tdtstream-canary"
"""Its value is the partition of the vectors topic that the canary is to pass through."""


class _Answer(msgspec.Struct):
    story_id: str


def check(cluster: Cluster, seconds: float) -> tuple[int, float]:
    """Send canaries through every partition and shard. Return their count and the seconds taken.

    Canaries have their own topic, because other programs may read the stories topic. To cover that topic too, ingest
    must also have read the stories that were on it when the check began. Raises Unavailable.
    """
    with cluster.topics() as topics:
        sharding, stories = Sharding(cluster.documents, topics), topics.ends("stories")
        inputs, outputs = len(topics.require("canaries")), len(topics.require("vectors"))
        token = uuid.uuid4().hex
        waiting = {
            _id_in(shard, f"canary-{token}-{number}"): number
            for number in range(max(inputs, outputs))
            for shard in sharding.in_use()
        }
        sent = len(waiting)
        with topics.reader("decisions", topics.ends("decisions")) as consumer:
            cluster.connect()
            began = time.monotonic()
            ends = cluster.send(
                _canary(cluster, name, at % inputs, at % outputs) for name, at in waiting.items()
            )
            while True:
                for records in consumer.poll(100, 2_000).values():
                    for record in records:
                        waiting.pop(_answered(record, token), None)
                took = time.monotonic() - began
                if not waiting and reached(topics.unread_from("ingest", "stories"), stories):
                    return sent, took
                if took >= seconds:
                    break
        ingested = reached(topics.committed("ingest", "canaries"), {at: end for (_, at), end in ends.items()})
        late = "score" if waiting and ingested else "ingest"
        cause = f"{late} is behind or stopped: see `tdtstream status`"
        if missing := missing_workers(topics, sharding):
            cause = f"{missing[0]} has no worker"
    what = f"{len(waiting)} of {sent} canaries were not decided" if waiting else "the stories were not read"
    raise Unavailable(f"{what} in {seconds:g} seconds. {cause}")


def _id_in(shard: Shard, prefix: str) -> str:
    """A story id that only this shard answers."""
    return next(filter(shard.holds, (f"{prefix}-{attempt}" for attempt in count())))


def _canary(cluster: Cluster, story_id: str, partition: int, vectors_partition: int) -> Message:
    story = Story(story_id, "tdtstream canary", "This is no news. It shows that stories reach a decision.")
    message = story_message(cluster.settings, story)
    headers = [*message.headers, (CANARY_HEADER, b"%d" % vectors_partition)]
    return message._replace(topic=cluster.settings.topic("canaries"), headers=headers, partition=partition)


def _answered(record: Record, token: str) -> str:
    value = record.value or b""
    return msgspec.json.decode(value, type=_Answer).story_id if token.encode() in value else ""
