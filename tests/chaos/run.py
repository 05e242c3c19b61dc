"""One system under faults, with its users."""

import json
import random
import time
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from tdtstream.cluster import Cluster, ClusterSettings
from tdtstream.cluster.facade import reached
from tdtstream.cluster.recovery import initialise
from tdtstream.cluster.shards import Sharding
from tdtstream.core import cuts
from tdtstream.database.outbox import Outbox
from tests.alerts.receivers import Receiver, endpoints_file
from tests.chaos.checker import Audit, Era
from tests.chaos.fleet import SOURCES, Fleet
from tests.chaos.wire import Editor, Wire


class Pace(NamedTuple):
    """Times are in seconds. Where there are several, each fault draws one."""

    workers: tuple[str, ...] = (
        *["ingest", "score"] * 3,
        *["develop", "discover", "notify"] * 2,
        "archive",
    )
    history: int = cuts.SIZE
    stories_per_second: float = 12
    between_events: float = 5
    session_timeout: float = 3
    poll_timeout: float = 4
    overstays: tuple[float, ...] = (0.5, 0.5, 0.5, 8)
    outages: tuple[float, ...] = (0, 1, 5)
    stalls: tuple[float, ...] = (2, 6, 22)
    database_stalls: tuple[float, ...] = (2, 6, 36)
    idle: float = 45
    same_name: float = 0.7


class Run:
    partitions = 4

    def __init__(self, service, stories, seed, pace, change=None):
        """Each worker calls `change` before it starts."""
        self.webhook = Receiver()
        hook = {"url": self.webhook.url, "copies": True, "burst": 10**6}
        options = json.dumps({"max_poll_interval_ms": int(pace.poll_timeout * 1000)})
        environment = service.environment(
            decisions="all",
            session_timeout=pace.session_timeout,
            kafka_options=options,
            alerts=endpoints_file(service.folder, hook=hook),
        )
        settings = ClusterSettings.load(environment)
        self.servers, self.pace, self.rng = service.servers, pace, random.Random(seed)
        self.cluster = Cluster(settings)
        self.redis = self.cluster.store.scripts.client
        self.fleet = Fleet(environment, service.folder, change)
        self.wire = Wire(settings, seed, stories, pace.stories_per_second)
        self.editor = Editor(settings, seed, self.wire, pace.between_events)
        self.eras, self.zombies, self.stalls = [Era()], 0, []

    def __enter__(self):
        """Two events last to the end, from a young wire and from after the history. So do two watches."""
        with ExitStack() as cleanup:
            cleanup.push(self)
            initialise(self.cluster, self.partitions, None, False, lambda message: None)
            for stage in self.pace.workers:
                self.fleet.start(stage)
            self.wire.publish(30)
            self.editor.add()
            self.wire.publish(self.pace.history * 11 // 10)
            self.drain()
            self.editor.add()
            self.editor.watch()
            self.editor.watch()
            self.wire.start()
            self.editor.start()
            cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self.wire.stopping.set()
        self.editor.stopping.set()
        self.fleet.close()
        self.cluster.close()
        self.webhook.close()

    def strike(self, fault):
        self.wire.insist(lambda: self.eras[-1].catch_up(self.cluster.store))
        fault(self)
        assert (self.wire.failure, self.editor.failure) == (None, None)
        time.sleep(self.rng.uniform(0, 0.3))

    def drain(self):
        def has_read(topics, stage, source):
            if stage == "score":
                done = Sharding(self.cluster.documents, topics).progress().complete()
            else:
                done = topics.committed(stage, source)
            return reached(done, topics.ends(source))

        def caught_up():
            with self.cluster.topics() as topics:
                for stage, sources in SOURCES.items():
                    for source in sources if stage in self.pace.workers else ():
                        self.fleet.until(
                            partial(has_read, topics, stage, source), f"{stage} to read {source}"
                        )

        self.wire.insist(caught_up)

    def audit(self):
        self.editor.stop()
        self.wire.stop()
        self.drain()
        if "notify" in self.pace.workers:
            outbox = Outbox(self.cluster.database, "hook")
            self.fleet.until(lambda: not outbox.due(time.time() + 3_600, 1), "the last alerts")
        problems = list(self.fleet.problems())
        self.fleet.close()
        self.eras[-1].close(self.cluster.store)
        audit = Audit(self)
        if problems:
            audit.problems["workers"] = problems
        audit.totals["zombies woken with a batch in hand"] = self.zombies
        return audit
