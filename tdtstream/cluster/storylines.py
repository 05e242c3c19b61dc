"""Storylines in a cluster: the records on their topic, and a reader of the discover worker's current state."""

import threading

import msgspec
from kafka import TopicPartition
from more_itertools import map_reduce

from tdtstream.cluster.clients import PATIENCE
from tdtstream.cluster.events_topic import Kafka
from tdtstream.cluster.records import Message, Record, cloud_event_headers
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.cluster.topics import Topics
from tdtstream.core.formats import unpack
from tdtstream.core.storyline import FORMAT, Placement, Report

_STATE = "discover-state"


def placement_message(settings: ClusterSettings, placement: Placement) -> Message:
    headers = cloud_event_headers(settings, placement["id"], f"storyline.{placement['kind']}")
    key = placement["storyline"].encode()
    return Message(settings.topic("storylines"), key, msgspec.json.encode(placement), headers)


def placement_in(record: Record) -> Placement:
    return unpack(record.value or b"", Placement, "a story's storyline", FORMAT, json=True)


class StorylineReader:
    """Follows the discover worker's state topic, which reflects merges and expired stories. Safe for threads."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self._lock = kafka, threading.Lock()
        self._reports: dict[str, Report] = {}
        self._identity, self._offset = "", 0

    def storylines(self) -> dict[str, list[Report]]:
        """The storylines as of the worker's last commit. Raises Unavailable."""
        with self._lock, self._kafka.topics() as topics:
            if (identity := topics.identity(_STATE)) != self._identity:
                self._reports, self._identity, self._offset = {}, identity, 0
            if topics.ends(_STATE)[0] != self._offset:
                self._catch_up(topics)
            return map_reduce(self._reports.values(), lambda report: report.storyline)

    def _catch_up(self, topics: Topics) -> None:
        """Read up to the first open transaction, so that no page waits for a worker that has died."""
        # Imported here because it loads Numba, which most commands do not need.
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
