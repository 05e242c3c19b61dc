"""Storylines in a cluster: their records on the topic, and the storylines that the discover worker now holds."""

import threading

import msgspec
from kafka import TopicPartition

from tdtstream.cluster.clients import PATIENCE
from tdtstream.cluster.events_topic import Kafka
from tdtstream.cluster.records import Message, Record
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.cluster.topics import Topics
from tdtstream.core.formats import unpack
from tdtstream.core.storyline import FORMAT, Placement, Report, by_storyline

_STATE = "discover-state"


def placement_message(settings: ClusterSettings, placement: Placement) -> Message:
    """JSON with the headers of CloudEvents' binary mode."""
    headers = [
        ("ce_specversion", b"1.0"),
        ("ce_id", placement["id"].encode()),
        ("ce_source", f"/tdtstream/{settings.namespace}".encode()),
        ("ce_type", f"tdtstream.storyline.{placement['kind']}".encode()),
        ("content-type", b"application/json"),
    ]
    key = placement["storyline"].encode()
    return Message(settings.topic("storylines"), key, msgspec.json.encode(placement), headers)


def placement_in(record: Record) -> Placement:
    return unpack(record.value or b"", Placement, "a story's storyline", FORMAT, json=True)


class StorylineReader:
    """Follows the worker's state topic, where merges are applied and old stories are gone. Safe for threads."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self._lock = kafka, threading.Lock()
        self._reports: dict[str, Report] = {}
        self._identity, self._offset = "", 0

    def storylines(self) -> dict[str, list[Report]]:
        """As of the worker's last commit; none if it has never run. Raises Unavailable."""
        with self._lock, self._kafka.topics() as topics:
            if (identity := topics.identity(_STATE)) != self._identity:
                self._reports, self._identity, self._offset = {}, identity, 0
            if topics.ends(_STATE)[0] != self._offset:
                self._catch_up(topics)
            return by_storyline(self._reports.values())

    def _catch_up(self, topics: Topics) -> None:
        """It stops short of an open transaction, so that no page waits for a worker that has died."""
        # It loads the compiler, which most commands do without.
        from tdtstream.engine.discover.stage import report_in

        place = TopicPartition(self._kafka.settings.topic(_STATE), 0)
        with topics.reader(_STATE, {0: self._offset}) as consumer:
            committed = consumer.end_offsets([place], PATIENCE * 1000)[place]
        for record in topics.read(_STATE, {0: self._offset}, {0: committed}):
            name = (record.key or b"").decode(errors="replace").partition("/")[2]
            self._reports.pop(name, None)
            if record.value and (report := report_in(name, record.value)):
                self._reports[name] = report
        self._offset = committed
