"""Initialise a cluster, and rebuild its store: after Redis was emptied, or to change the analyser."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.cluster.events_topic import DurableStore, EventsTopic, initialised_message, read_events_topic
from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.records import Record, decision_in, vector_in
from tdtstream.cluster.shards import Sharding
from tdtstream.cluster.topics import Topics
from tdtstream.core.errors import BadInput, Conflict, Emptied, Incompatible
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.score.corrections import note_matches
from tdtstream.stores.admission import content_of
from tdtstream.stores.base import key
from tdtstream.stores.lifecycle import Lifecycle, get_life, put_life
from tdtstream.stores.memory import MemoryStore
from tdtstream.stores.pages import Pages

T = TypeVar("T")

Say = Callable[[str], None]

_BATCH = 500
_RESERVED = "reserved-seqs"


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
            say("reading the vectors and decisions topics, to remember each story's versions and matches")
            _rebuild(cluster, on_topic, *_from_topics(cluster, topics), say)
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


def reserve_seqs(cluster: Cluster, last: int) -> None:
    """Record that the seqs up to this one are in use though no topic shows them, so that a recovery skips them."""
    cluster.documents.put(_RESERVED, str(last), b"1")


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
            lives = {number: page for part in old.all_pages("lives") for number, page in part.items()}
        except Emptied:
            past, lives = _from_topics(cluster, topics)
        on_topic = read_events_topic(topics)
    _rebuild(cluster, on_topic, past, lives, say)


def _rebuild(cluster: Cluster, on_topic: EventsTopic, past: list[PastStory], lives: Pages, say: Say) -> None:
    """Admit past stories again, so that their seqs end at or after the last one used. Then restore all else."""
    store, analyser = cluster.store, cluster.profile.analyser
    ingest, registry = Ingest(store, analyser), cluster.registry
    distinct = _without_repeats(past)
    reserved = map(int, cluster.documents.latest(_RESERVED))
    last = max(
        [0, *reserved, *(one.seq for one in past), *(each.registered or 0 for each in on_topic.definitions)]
    )
    Ingest(MemoryStore(), analyser).weigh(Story("trial", "Test"))  # fail before anything is deleted
    store.begin_again(max(0, last - len(distinct)), on_topic.revision)
    for batch in chunked(distinct, _BATCH):
        ingest.process(
            [one.story for one in batch], arrived=[one.arrived or datetime.now(UTC) for one in batch]
        )
    for batch in chunked(distinct, _BATCH):
        for story_id, recounted in store.lives(one.story.id for one in batch).items():
            life = get_life(lives, key(story_id)) or recounted
            put_life(lives, key(story_id), replace(life, seq=recounted.seq))
    for part in chunked(lives.items(), _BATCH):
        store.put_pages("lives", dict(part))
    with cluster.topics() as topics:
        for decisions in chunked(_readable(topics, "decisions", decision_in), _BATCH):
            note_matches(store, decisions)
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
        life, content = lives.get(one.story.id), content_of(one.story)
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


def _from_topics(cluster: Cluster, topics: Topics) -> tuple[list[PastStory], Pages]:
    """Read the vectors topic. Return the latest stories that the store would retain, and every lifecycle."""
    limits = cluster.store.limits
    latest: list[tuple[int, int, int, PastStory]] = []
    lives: Pages = {}
    size = 0
    for number, weighed in enumerate(_readable(topics, "vectors", vector_in)):
        past, name = PastStory(weighed.seq, weighed.story, weighed.arrived), key(weighed.story.id)
        life = get_life(lives, name)
        version = (past.story, content_of(past.story), past.seq)
        life = life.changed(*version) if life else Lifecycle.begun(*version)
        put_life(lives, name, life, past.seq - limits.remembered)
        its_size = past.story.text.__sizeof__() + past.story.title.__sizeof__()
        heapq.heappush(latest, (past.seq, number, its_size, past))
        size += its_size
        while len(latest) > limits.recent_stories or size > limits.recent_bytes:
            size -= heapq.heappop(latest)[2]
    return [past for *_, past in sorted(latest)], lives


def _readable(topics: Topics, topic: str, read: Callable[[Record], T | None]) -> Iterator[T]:
    for record in topics.read(topic, topics.starts(topic), topics.ends(topic)):
        with suppress(BadInput):
            if value := read(record):
                yield value
