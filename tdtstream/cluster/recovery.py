"""Initialise a cluster, and rebuild its store: after Redis was emptied, or to change the analyser."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from more_itertools import chunked

from tdtstream.cluster.events_topic import DurableStore, EventsTopic, initialised_message, read_events_topic
from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import vector_in
from tdtstream.cluster.shards import Sharding
from tdtstream.cluster.topics import Topics
from tdtstream.core.errors import BadInput, Conflict, Emptied, Incompatible
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores import losses
from tdtstream.stores.base import key
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.stores.memory import MemoryStore

Say = Callable[[str], None]

_BATCH = 500


class PastStory(NamedTuple):
    seq: int
    story: Story
    arrived: datetime | None


def initialise(cluster: Cluster, partitions: int, replication: int | None, recover: bool, say: Say) -> None:
    """Create whatever is missing. If Redis has lost data, restore it if `recover` is set, and else raise Emptied."""
    store, analyser = cluster.store, cluster.profile.analyser.name
    with cluster.topics() as topics:
        on_topic = read_events_topic(topics)
        if on_topic.analyser is None and not on_topic.events:
            store.create()
        topics.create_missing(partitions, replication, say)
        try:
            store.state()
        except Emptied:
            if not recover:
                raise Emptied(
                    f"Redis at {store.scripts.address} has been emptied: this is not a new system. "
                    f"`tdtstream init --recover` brings back its {len(on_topic.definitions)} events"
                ) from None
            if on_topic.analyser not in (None, analyser):
                raise Incompatible(
                    f"this system's analyser is {on_topic.analyser}, but the profile's is {analyser}: "
                    "give the system's --profile"
                ) from None
            _rebuild(cluster, on_topic, _latest_stories(cluster, topics), say)
            if "notify" in topics.stages() or topics.committed("notify", "decisions"):
                why = "Redis was emptied, with any that were still waiting to be delivered"
                losses.note(cluster.documents, "alerts", "notify", None, why)
            return
    if lost := [event.id for event in on_topic.ahead_of(store.revisions())]:
        if not recover:
            raise Emptied(f"Redis has lost changes to {len(lost)} events: run `tdtstream init --recover`")
        _put_back(store, on_topic, lost)
        say(f"brought back the latest changes to {len(lost)} events")
    revisions = store.revisions()
    store.save(
        [name for name in on_topic.last_written if on_topic.last_written[name] < revisions.get(name, 0)]
    )
    store.save(
        [event.id for event in store.revised(sorted(revisions.keys() - on_topic.events)) if event.definition]
    )
    if on_topic.analyser != analyser:
        cluster.send([initialised_message(cluster.settings, analyser)])


def reanalyse(cluster: Cluster, say: Say) -> None:
    """Recompute the vectors of the retained stories and of every event with the profile's analyser. Safe to repeat."""
    old = DurableStore(cluster, analyser="")
    with cluster.topics() as topics:
        if workers := topics.workers("ingest"):
            raise Conflict(f"stop the ingest workers first (stories will wait): {', '.join(workers)}")
        scored = Sharding(cluster.documents, topics).progress().complete()
        done = {at: max(start, scored.get(at, 0)) for at, start in topics.starts("vectors").items()}
        if any(True for _ in topics.read("vectors", done, topics.ends("vectors"))):
            raise Conflict(
                "some stories are ingested but not yet scored: let a score worker finish them first"
            )
        try:
            state = old.state()
            old.save(old.unsaved())
            entries = old.entries(range(state.oldest, state.seq + 1))
            past = [PastStory(entry.seq, entry.arrival.story, entry.arrival.arrived) for entry in entries]
            del entries
        except Emptied:
            past = _latest_stories(cluster, topics)
        on_topic = read_events_topic(topics)
    _rebuild(cluster, on_topic, past, say)


def _rebuild(cluster: Cluster, on_topic: EventsTopic, past: list[PastStory], say: Say) -> None:
    """Admit past stories again, so that their seqs end at or after the last one used. Then restore the events."""
    store, analyser = cluster.store, cluster.profile.analyser
    ingest, registry = Ingest(store, analyser), cluster.registry
    distinct = _without_repeats(past)
    last = max([0, *(one.seq for one in past), *(event.registered or 0 for event in on_topic.definitions)])
    Ingest(MemoryStore(), analyser).weigh(Story("trial", "Test"))  # fail before anything is deleted
    store.begin_again(max(0, last - len(distinct)), on_topic.revision)
    for batch in chunked(distinct, _BATCH):
        ingest.process(
            [one.story for one in batch], arrived=[one.arrived or datetime.now(UTC) for one in batch]
        )
    with store.together():
        for definition in on_topic.definitions:
            same = definition.analyser == analyser.name
            store.restore_event(
                definition if same else registry.reweighed(registry.with_learning(definition))
            )
    cluster.send([initialised_message(cluster.settings, analyser.name)])
    store.open()
    say(
        f"brought back {len(on_topic.definitions)} events, and counted the last {len(distinct)} stories again"
    )


def _without_repeats(past: list[PastStory]) -> list[PastStory]:
    """Drop the stories that the store would drop as repeats, to know in advance how many seqs the rest will take."""
    lives: dict[str, Lifecycle] = {}
    distinct = []
    for one in past:
        life, content = lives.get(one.story.id), key(one.story.content)
        if not (life and life.is_repeated_by(one.story, content)):
            lives[one.story.id] = Lifecycle.begun(one.story, content, one.seq)
            distinct.append(one)
    return distinct


def _put_back(store: DurableStore, on_topic: EventsTopic, event_ids: list[str]) -> None:
    with store.together():
        for event_id in event_ids:
            if definition := on_topic.events[event_id].definition:
                store.restore_event(definition)
            else:
                store.remove_event(event_id)


def _latest_stories(cluster: Cluster, topics: Topics) -> list[PastStory]:
    """The latest stories on the vectors topic, as many as the store would retain, by seq."""
    limits = cluster.store.limits
    latest: list[tuple[int, int, int, PastStory]] = []
    size = 0
    for number, past in enumerate(_tail(topics, limits.recent_stories)):
        its_size = past.story.text.__sizeof__() + past.story.title.__sizeof__()
        heapq.heappush(latest, (past.seq, number, its_size, past))
        size += its_size
        while len(latest) > limits.recent_stories or size > limits.recent_bytes:
            size -= heapq.heappop(latest)[2]
    return [past for *_, past in sorted(latest)]


def _tail(topics: Topics, stories: int) -> Iterator[PastStory]:
    starts, ends = topics.starts("vectors"), topics.ends("vectors")
    share = 2 * stories // len(ends)  # a commit marker may follow each record
    starts = {partition: max(start, ends[partition] - share) for partition, start in starts.items()}
    for record in topics.read("vectors", starts, ends):
        with suppress(BadInput):
            if weighed := vector_in(record):
                yield PastStory(weighed.seq, weighed.story, weighed.arrived)
