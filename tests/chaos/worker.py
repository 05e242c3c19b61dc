"""The real `tdtstream-worker`, wrapped so that it can be struck at any step of a batch.

Workers are forked from a process that has imported this module, which saves seconds at each start.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer

from tdtstream.cluster import Cluster, ClusterSettings
from tdtstream.cluster.clients import send
from tdtstream.stores.redis import scripts as redis_scripts
from tdtstream_workers import cli, session
from tdtstream_workers.ingest import IngestStage
from tdtstream_workers.score import ScoreStage

STEPS = ("fetched", "polled", "handled", "begun", "sent", "offsets added", "committing", "committed")
FENCED_STEPS = STEPS[1:5]
"""A worker that loses its partitions at one of these must not commit the batch in its hands."""

_GUARD = "local first = known.first[version]"
_ORIGIN = "origin == '' or origin ~= first_origin"


class Trap:
    """`FOLDER/STAGE.trap` names a step and an action. The first worker to reach the step takes the file."""

    def __init__(self, folder, stage):
        self.armed, self.sprung = folder / f"{stage}.trap", folder / f"{stage}.sprung.{os.getpid()}"
        self.unfenced = folder / "unfenced"
        self.has_records = self.struck = False

    def reach(self, step):
        try:
            wanted, action = self.armed.read_text().split(":")
            if wanted != step or not self.has_records:
                return
            self.armed.rename(self.sprung)
        except FileNotFoundError:
            return
        self.struck = step in FENCED_STEPS
        if action == "hang":
            while self.sprung.exists():
                time.sleep(0.05)
        elif step == "committing":
            threading.Timer(0.001, os.kill, (os.getpid(), signal.Signals[action])).start()
        else:
            signal.raise_signal(signal.Signals[action])

    def after_poll(self, fetched):
        self.has_records, self.struck = bool(fetched), False
        self.reach("fetched")

    def after_commit(self, _):
        if self.struck:
            self.unfenced.touch()
        self.reach("committed")

    def install(self):
        def at(step):
            return lambda *_: self.reach(step)

        _wrap(KafkaConsumer, "poll", after=self.after_poll)
        for stage in (IngestStage, ScoreStage):
            _wrap(stage, "handle", at("polled"), at("handled"))
        _wrap(KafkaProducer, "begin_transaction", after=at("begun"))
        _wrap(session, "send", after=at("sent"))
        _wrap(KafkaProducer, "send_offsets_to_transaction", after=at("offsets added"))
        _wrap(KafkaProducer, "commit_transaction", at("committing"), self.after_commit)


def _wrap(owner, name, before=lambda: None, after=lambda result: None):
    real = getattr(owner, name)

    def wrapped(*arguments, **keywords):
        before()
        result = real(*arguments, **keywords)
        after(result)
        return result

    setattr(owner, name, wrapped)


def without_transactions():
    """Messages go out at once, and only the offsets wait for the commit."""
    plain = Cluster().clients.producer()
    session.send = lambda producer, messages: send(plain, messages)


def without_guard():
    """Redis takes every record for a new story."""
    _edit_script(_GUARD, "local first = nil")


def without_origins():
    """Redis takes a record that comes again for a duplicate."""
    _edit_script(_ORIGIN, "true")


def _edit_script(old, new):
    source = redis_scripts._source
    assert old in source("admit")
    redis_scripts._source = lambda name: source(name).replace(old, new)


def run(stage, name, environment, log, sabotage):
    os.environ.clear()
    os.environ.update(environment)
    with Path(log).open("a") as output:
        os.dup2(output.fileno(), sys.stderr.fileno())
    if sabotage:
        sabotage()
    Trap(Path(log).parent, stage).install()
    sys.argv = ["tdtstream-worker", stage, "--worker-id", name]
    cli.main()


ScoreStage(Cluster(ClusterSettings()), everything=True)  # loads the compiled code, and connects to nothing
