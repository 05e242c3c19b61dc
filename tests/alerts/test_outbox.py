"""The outbox, on both databases."""

from contextlib import suppress

import pytest
from msgspec.structs import replace

from tdtstream.core.errors import Incompatible
from tdtstream.database.deliveries import Delivery, Progress
from tdtstream.database.outbox import KEEP_SECONDS, Outbox
from tests.alerts.receivers import decision


def delivery(seq, due=100.0, **fields):
    return Delivery(decision=decision(f"s{seq}", seq=seq, **fields), since=due, due=due)


@pytest.fixture
def outbox(database):
    return Outbox(database, "a")


def test_deliveries_come_back_whole_by_time_then_story_and_only_when_due(outbox, open_database):
    odd = '"\0\\ 洪水 🌊'
    late, tenth = delivery(1, 1.8e9 + 0.001), delivery(10)
    ninth = delivery(9, title=odd, story_id=odd * 500, source=odd, copy_of=odd, event_id=odd)
    Outbox(open_database(), "a").add([late, tenth, ninth])
    assert outbox.due(1.8e9, 10) == [ninth, tenth]
    assert outbox.due(late.due, 10) == [ninth, tenth, late]
    assert outbox.due(late.due, 1) == [ninth]
    assert outbox.originals([odd * 500]) == {odd}
    assert Outbox(outbox.database, "b").due(late.due, 10) == []


def test_adding_again_keeps_the_back_off(outbox):
    tried = replace(delivery(1), attempts=3, due=500.0)
    outbox.add([delivery(1)])
    outbox.move([tried], "waiting", 100)
    outbox.add([delivery(1)])
    assert (outbox.due(499, 10), outbox.due(500, 10)) == ([], [tried])


def test_neither_a_replay_nor_a_late_dispatcher_brings_back_what_was_sent(outbox):
    outbox.add([delivery(1)])
    assert [outbox.move([delivery(1)], state, 100) for state in ("sent", "waiting", "dead")] == [1, 0, 0]
    outbox.add([delivery(1)])
    assert outbox.sizes() == (0, 0, 0)


def test_no_number_of_waiting_alerts_pushes_one_out(outbox):
    outbox.add(map(delivery, range(10_500)))
    assert (outbox.sizes(), outbox.due(100, 1)) == ((10_500, 0, 0), [delivery(0)])


def test_time_drops_the_dead_and_the_unsent_but_not_what_was_sent_or_is_needed(outbox):
    sent, dead, suppressed, needed = all_four = [delivery(seq) for seq in range(4)]
    embargoed = delivery(4, 10.0**10, story_id="s3")
    outbox.add([*all_four, embargoed])
    outbox.advance([sent], Progress.DELIVERED)
    for moved, state in [([sent], "sent"), ([dead], "dead"), ([suppressed, needed], "suppressed")]:
        outbox.move(moved, state, 100)
    outbox.expire(99 + KEEP_SECONDS)
    assert outbox.dead() == [dead]
    for _ in range(2):
        outbox.expire(100 * KEEP_SECONDS)
    assert outbox.sizes() == (1, 0, 1)
    assert {each.gist.seq for each in outbox.entries([each.decision for each in all_four])} == {0, 3, 4}


def test_a_claim_excludes_others_until_it_ends(outbox, open_database):
    other = Outbox(open_database(), "a")
    assert outbox.claim("one", now=0, until=30)
    assert not other.claim("other", now=29, until=59)
    assert Outbox(other.database, "b").claim("other", now=29, until=59)
    assert other.claim("other", now=30, until=60)
    assert not outbox.claim("one", now=31, until=0)
    assert other.claim("other", now=32, until=0)
    assert outbox.claim("one", now=33, until=63)


def test_a_newer_format_is_refused(outbox):
    outbox.add([replace(delivery(1), format=2)])
    with pytest.raises(Incompatible, match="upgrade"):
        outbox.due(100, 1)


def test_it_joins_the_callers_transaction(outbox):
    with suppress(KeyboardInterrupt), outbox.database.writing():
        outbox.add([delivery(1)])
        raise KeyboardInterrupt
    assert outbox.sizes().waiting == 0
