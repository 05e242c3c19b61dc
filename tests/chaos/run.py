"""One system under faults, with its users."""

import json
import random
import time
from contextlib import ExitStack
from typing import NamedTuple

from tdtstream.cluster import Cluster, ClusterSettings
from tdtstream.cluster.recovery import initialise
from tdtstream.core import cuts
from tests.chaos.checker import Audit, Era
from tests.chaos.fleet import STAGES, Fleet
from tests.chaos.wire import Editor, Wire


class Pace(NamedTuple):
    """Times are in seconds. Where there are several, each fault draws one."""

    workers: int = 3
    history: int = cuts.SIZE
    stories_per_second: float = 12
    between_events: float = 5
    session_timeout: float = 3
    poll_timeout: float = 4
    overstays: tuple[float, ...] = (0.5, 0.5, 0.5, 8)
    outages: tuple[float, ...] = (0, 1, 5)
    stalls: tuple[float, ...] = (2, 6, 22)
    idle: float = 45
    same_name: float = 0.7


class Run:
    partitions = 4

    def __init__(self, service, stories, seed, pace, sabotage=None):
        options = json.dumps({"max_poll_interval_ms": int(pace.poll_timeout * 1000)})
        environment = service.environment(
            decisions="all", session_timeout=pace.session_timeout, kafka_options=options
        )
        settings = ClusterSettings.load(environment)
        self.servers, self.pace, self.rng = service.servers, pace, random.Random(seed)
        self.cluster = Cluster(settings)
        self.redis = self.cluster.store.scripts.client
        self.fleet = Fleet(environment, service.folder, sabotage)
        self.wire = Wire(settings, seed, stories, pace.stories_per_second)
        self.editor = Editor(settings, seed, self.wire, pace.between_events)
        self.eras, self.zombies = [], 0

    def __enter__(self):
        """Two events last to the end: one from a young wire, and one from after the history."""
        with ExitStack() as cleanup:
            cleanup.push(self)
            initialise(self.cluster, self.partitions, None, False, lambda message: None)
            for stage in STAGES * self.pace.workers:
                self.fleet.start(stage)
            self.wire.publish(30)
            self.editor.add()
            self.wire.publish(self.pace.history * 11 // 10)
            self.drain()
            self.editor.add()
            self.wire.start()
            self.editor.start()
            cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self.wire.stopping.set()
        self.editor.stopping.set()
        self.fleet.close()
        self.cluster.close()

    def strike(self, fault):
        fault(self)
        assert (self.wire.failure, self.editor.failure) == (None, None)
        time.sleep(self.rng.uniform(0, 0.3))

    def drain(self):
        def caught_up():
            with self.cluster.topics() as topics:
                for stage, source in zip(STAGES, ("stories", "vectors"), strict=True):
                    self.fleet.until(lambda: topics.unread_from(stage, source) == topics.ends(source), stage)  # noqa: B023

        self.wire.insist(caught_up)

    def audit(self):
        self.editor.stop()
        self.wire.stop()
        self.drain()
        problems = list(self.fleet.problems())
        self.fleet.close()
        audit = Audit(
            self.cluster, self.wire.offered, self.editor.lives, [*self.eras, Era.of(self.cluster.store)]
        )
        if problems:
            audit.problems["workers"] = problems
        audit.totals["zombies woken with a batch in hand"] = self.zombies
        return audit
