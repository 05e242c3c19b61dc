"""Stages that keep state. It is saved on the compacted topic NAME-state, in the same transaction as each batch."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

from tdtstream.cluster import Cluster
from tdtstream.cluster.records import Message, Record
from tdtstream.cluster.topics import Offsets, Topics
from tdtstream.engine.stateful import Stateful

from .stage import Stage

S = TypeVar("S", bound=Stateful)


class StatefulStage(Stage, Generic[S]):
    """A stage with one state for each source partition that it holds or, if it is `single`, one state in all.

    A subclass implements `new_state` and `handle`. The loop saves what `handle` changes, and restores a state
    that has moved here from another worker, or was changed by a batch that was not committed.
    """

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.state_topic = f"{self.name}-state"
        self.states: dict[int, S] = {}
        """By partition, or under 0 if the stage is `single`. A standby has none."""
        self._offsets: dict[int, Offsets] = {}
        """For each state, the committed offsets that it reflects. Absent while it has uncommitted changes."""
        self._state_partitions: dict[int, int] = {}
        """For each state, its partition of the state topic."""

    def new_state(self) -> S:
        """Return an empty state. The loop then calls its `restore`."""
        raise NotImplementedError

    def owns(self, name: str) -> bool:
        """Whether a record on the state topic belongs to this worker's group, if several groups share that topic."""
        return True

    def state_for(self, record: Record) -> S:
        """Return the state of a record's partition. `handle` may change only the states of its batch's records."""
        return self.states[self._number(record.partition)]

    def hold(self, committed: Offsets, topics: Topics, beat: Callable[[], None]) -> bool:
        """Make the states match the committed offsets of the worker's partitions.

        Other states are dropped, and missing or outdated ones are restored. Return whether any was restored.
        """
        wanted = self._by_state(committed)
        for number in list(self.states):
            if number not in wanted or self._offsets.get(number) != wanted[number]:
                del self.states[number]
        if missing := wanted.keys() - self.states.keys():
            for number, records in self._read(missing, topics, beat).items():
                state = self.new_state()
                state.restore(records)
                self.states[number], self._offsets[number] = state, wanted[number]
        return bool(missing)

    def changing(self, records: Iterable[Record]) -> set[int]:
        """Mark the states that these records may change as unsaved, and return their keys. Call it before `handle`."""
        numbers = {self._number(record.partition) for record in records}
        for number in numbers:
            del self._offsets[number]
        return numbers

    def changes(self, numbers: Iterable[int]) -> list[Message]:
        topic = self.cluster.settings.topic(self.state_topic)
        return [
            Message(topic, f"{number}/{name}".encode(), value, partition=self._state_partitions[number])
            for number in numbers
            for name, value in self.states[number].take_changes().items()
        ]

    def saved(self, committed: Offsets) -> None:
        self._offsets = self._by_state(committed)

    def _number(self, partition: int) -> int:
        return 0 if self.single else partition

    def _by_state(self, committed: Offsets) -> dict[int, Offsets]:
        grouped: dict[int, Offsets] = {}
        for partition, offset in committed.items():
            grouped.setdefault(self._number(partition), {})[partition] = offset
        return grouped

    def _read(
        self, numbers: set[int], topics: Topics, beat: Callable[[], None]
    ) -> Mapping[int, dict[str, bytes]]:
        """Read these states' records. It waits for open transactions, so the previous holder's last commit is seen."""
        starts, ends = topics.starts(self.state_topic), topics.ends(self.state_topic)
        self._state_partitions |= {number: number % len(ends) for number in numbers}
        ends = {self._state_partitions[number]: ends[self._state_partitions[number]] for number in numbers}
        found: dict[int, dict[str, bytes]] = {number: {} for number in numbers}
        for record in topics.read(self.state_topic, starts, ends):
            beat()
            number, _, name = (record.key or b"").decode(errors="replace").partition("/")
            if number.isdecimal() and (records := found.get(int(number))) is not None and self.owns(name):
                if record.value is None:
                    records.pop(name, None)
                else:
                    records[name] = record.value
        return found
