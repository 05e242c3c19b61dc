from functools import partial

import pytest

from tests.chaos import faults, worker
from tests.chaos.run import Pace, Run
from tests.chaos.wire import corpus, generated

QUICK = Pace(
    workers=("ingest", "score", "ingest", "score", "develop", "discover", "archive", "notify"),
    stories_per_second=40,
    between_events=1,
    session_timeout=2,
    poll_timeout=3,
    overstays=(0,),
    outages=(0,),
    stalls=(1,),
    idle=1,
    same_name=1,
)


def audited(service, stories, pace, dealt, sabotage=None):
    with Run(service, stories, 0, pace, sabotage) as run:
        for fault in dealt:
            run.strike(fault)
        return run.audit()


def test_nothing_is_lost_or_repeated_through_one_fault_of_each_kind(service):
    dealt = [
        partial(faults.kill, stage="ingest", step="handled"),
        partial(faults.kill, stage="score", step="offsets added"),
        faults.poison,
        partial(faults.pause, stage="ingest", step="sent"),
        partial(faults.hang, stage="score", step="handled"),
        partial(faults.kill, stage="develop", step="sent"),
        partial(faults.kill, stage="discover", step="committing"),
        partial(faults.kill, stage="notify", step="handled"),
        faults.reshard,
        partial(faults.kill_server, server="redis"),
        partial(faults.leave, stage="score"),
        partial(faults.kill_server, server="postgres"),
        faults.slow_redis,
        faults.fill_redis,
        faults.empty_redis,
        faults.idle,
        partial(faults.kill_server, server="kafka"),
    ]
    audit = audited(service, corpus(), QUICK, dealt)
    assert audit.problems == {}
    assert audit.totals["dead letters"] >= 12
    assert audit.totals["scores derived again"] > 100
    assert audit.totals["watches' matches"] > 10
    assert audit.totals["changes of a threshold"] > 0
    assert min(audit.totals[what] for what in ("corrections", "developed", "filed", "alerts received")) > 0


@pytest.mark.parametrize(
    ("sabotage", "stage", "found"),
    [
        (worker.without_transactions, "score", {"decisions repeated"}),
        (worker.without_repeats_known, "ingest", {"versions repeated"}),
        (worker.without_saved_learning, "score", {"thresholds wrong"}),
        (worker.without_origins, "ingest", {"versions lost"}),
        (worker.without_embargoes, "notify", {"alerts under embargo"}),
    ],
)
def test_the_checker_notices_when_a_safeguard_is_taken_away(service, sabotage, stage, found):
    pace = QUICK._replace(workers=("ingest", "score", "develop", "notify"), history=400, session_timeout=1.5)
    audit = audited(service, generated(500), pace, [partial(faults.kill, stage=stage, step="sent")], sabotage)
    assert found <= audit.problems.keys()
    assert "workers" not in audit.problems
