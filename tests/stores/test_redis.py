import uuid

import msgspec
import numpy as np
import pytest

from tdtstream.core.errors import Emptied, Incompatible
from tdtstream.core.story import Story
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores.base import Limits
from tdtstream.stores.memory import MemoryStore
from tdtstream.stores.redis.store import RedisStore
from tdtstream.text.analyser import Analyser
from tests.cluster.wire import other
from tests.stores.contract import StoreContract, draft


@pytest.fixture
def make_store(servers):
    def make(limits=None, namespace=None, analyser="first", create=True):
        store = RedisStore(servers.env["TDTSTREAM_REDIS"], namespace or uuid.uuid4().hex, analyser, limits)
        if create:
            store.create()
        return store

    return make


class TestRedisStore(StoreContract):
    pass


def test_it_weighs_as_the_store_in_memory_does_across_generations_and_calls(make_store):
    limits = Limits(generation=170, recent_stories=300)
    wide = Story("wide", "", " ".join(f"w{number}x" for number in range(12_000)))
    stories = [*map(other, range(400)), wide, *map(other, range(300, 700)), Story("other-650", "corrected")]
    ours, theirs = (
        Ingest(store, Analyser()).process(stories) for store in (make_store(limits), MemoryStore(limits))
    )
    assert ours.count(None) == 100
    assert [one and (one.seq, one.kind, one.vector) for one in ours] == [
        one and (one.seq, one.kind, one.vector) for one in theirs
    ]


def test_a_store_that_is_absent_or_half_built_is_emptied_to_others(make_store):
    builder = make_store(create=False)
    onlooker = make_store(namespace=builder.scripts.namespace, create=False)
    with pytest.raises(Emptied):
        Ingest(onlooker, Analyser()).process([other(1)])
    builder.begin_again(seq=70, revision=0)
    with pytest.raises(Emptied):
        onlooker.frequencies(np.zeros(1, np.uint32))
    builder.open()
    assert onlooker.seq() == 70


def test_a_cursor_from_before_a_rebuild_gets_every_event(make_store):
    store = make_store()
    store.put_event(draft(store))
    cursor = store.changes(None).cursor
    store.begin_again(0, cursor)
    store.open()
    assert store.changes(cursor)[1:] == ([], [], True)


def test_another_analyser_and_newer_formats_are_refused(make_store):
    store = make_store()
    namespace = store.scripts.namespace
    with pytest.raises(Incompatible, match="analyser is first, but the profile's is second"):
        make_store(namespace=namespace, analyser="second").seq()
    store.put_event(draft(store))
    store.scripts.client.hset(
        f"{{{namespace}}}:events", "e", msgspec.msgpack.encode({"format": 99, "new": 1})
    )
    with pytest.raises(Incompatible, match="event 'e' has format 99"):
        store.event("e")
    store.scripts.client.hset(f"{{{namespace}}}:meta", "format", 99)
    with pytest.raises(Incompatible, match="has format 99"):
        store.seq()
