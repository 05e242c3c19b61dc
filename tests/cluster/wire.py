"""A few invented stories, and ways to look at what a system did with them."""

import json
from contextlib import closing

from tdtstream.cluster import Cluster, ClusterSettings
from tdtstream.cluster.dead_letters import waiting
from tdtstream.cluster.records import Message
from tdtstream.cluster.recovery import initialise
from tdtstream.core.event import Event
from tdtstream.core.story import Story

FIRE = (
    "Fire crews in Port Aldry fought a blaze at the Kestrel grain terminal, where a silo exploded and "
    "harbour master Ines Varga closed the northern quay to shipping"
)
SUBJECTS = ["council", "budget", "cricket", "orchestra", "vaccine", "railway", "drought", "museum", "tariff"]


def fire(number):
    return Story(f"fire-{number}", "Kestrel terminal burns", f"{FIRE}. Bulletin number{number}.")


def other(number):
    words = [f"{SUBJECTS[(number + step) % 9]} item{number * step % 97}" for step in range(1, 12)]
    return Story(f"other-{number}", f"Report {number}", " ".join(words))


def fire_event(event_id="fire", **settings):
    return Event(id=event_id, examples=(Story("pasted", "Kestrel terminal burns", FIRE),), **settings)


def connect(service, **settings):
    return Cluster(ClusterSettings.load(service.environment(**settings)))


def init(cluster, partitions=1, recover=False):
    initialise(cluster, partitions, None, recover, lambda message: None)


def all_in_sync(cluster, replicas=None):
    with closing(cluster.clients.admin()) as admin:
        partitions = [partition for topic in admin.describe_topics() for partition in topic["partitions"]]
    return all(len(one["isr_nodes"]) == (replicas or len(one["replica_nodes"])) for one in partitions)


def run_through(cluster, stories):
    cluster.wait(cluster.publish(stories))


def send_raw(cluster, *values, headers=()):
    ends = cluster.send(Message(cluster.settings.topic("stories"), b"k", value, headers) for value in values)
    return {partition: end for (_, partition), end in ends.items()}


def records(cluster, name):
    with cluster.topics() as topics:
        return list(topics.read(name, topics.starts(name), topics.ends(name)))


def decisions(cluster):
    return [json.loads(record.value) for record in records(cluster, "decisions")]


def dead_letters(cluster):
    with cluster.topics() as topics:
        return list(waiting(topics, topics.ends("dead-letters")))


def empty_redis(cluster):
    client = cluster.store.scripts.client
    client.delete(*client.keys(f"{{{cluster.settings.namespace}}}:*"))


def timeless(decided):
    return [
        {name: value for name, value in one.items() if not name.endswith("_at") and name != "origin"}
        for one in decided
    ]
