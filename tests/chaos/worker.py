"""The real `tdtstream-worker`, wrapped so that it can be struck at any step of a batch."""

import faulthandler
import os
import signal
import threading
import time
from functools import partial

from kafka import KafkaConsumer, KafkaProducer

from tdtstream.cluster import Cluster
from tdtstream.cluster.clients import send
from tdtstream.core import cuts
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.stores.base import Limits
from tdtstream.stores.lifecycle import Lifecycle
from tdtstream.stores.redis import store as redis_store
from tdtstream_workers import session
from tdtstream_workers.archive import ArchiveStage
from tdtstream_workers.develop import DevelopStage
from tdtstream_workers.discover import DiscoverStage
from tdtstream_workers.ingest import IngestStage
from tdtstream_workers.notify import NotifyStage
from tdtstream_workers.score import ScoreStage

STEPS = ("fetched", "polled", "handled", "begun", "sent", "offsets added", "committing", "committed")
FENCED_STEPS = STEPS[1:5]
"""A worker that loses its partitions at one of these must not commit the batch in its hands."""

_STAGES = (IngestStage, ScoreStage, DevelopStage, DiscoverStage, ArchiveStage, NotifyStage)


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
        if fetched:
            self.has_records = True
            self.reach("fetched")

    def before_batch(self, *_):
        self.has_records = self.struck = False

    def transact(self, real):
        def stepping(producer, request, *arguments, **keywords):
            if request == "begin_commit":
                self.reach("committing")
            real(producer, request, *arguments, **keywords)
            if request == "begin_commit":
                self.after_commit()
            elif request == "send_offsets_to_transaction":
                self.reach("offsets added")

        return stepping

    def after_commit(self):
        if self.struck:
            self.unfenced.touch()
        self.reach("committed")

    def install(self):
        def at(step):
            return lambda *_: self.reach(step)

        _wrap(KafkaConsumer, "poll", after=self.after_poll)
        _wrap(session.Session, "poll", self.before_batch)
        for stage in _STAGES:
            _wrap(stage, "handle", at("polled"), at("handled"))
        _wrap(KafkaProducer, "begin_transaction", after=at("begun"))
        _wrap(session, "send", after=at("sent"))
        session.transact = self.transact(session.transact)


def _wrap(owner, name, before=lambda *arguments: None, after=lambda result: None):
    real = getattr(owner, name)

    def wrapped(*arguments, **keywords):
        before(*arguments)
        result = real(*arguments, **keywords)
        after(result)
        return result

    setattr(owner, name, wrapped)


def without_transactions():
    """Messages go out at once, and only the offsets wait for the commit."""
    plain = Cluster().clients.producer()
    session.send = lambda producer, *given: send(plain, *given)


def without_saved_learning():
    """A scorer keeps what the events learn in its memory alone."""
    ScoreStage.changes = lambda *_: []


def without_repeats_known():
    """Every record is taken for a new version."""
    Lifecycle.is_repeated_by = lambda *_: False


def without_origins():
    """A record that comes again is taken for a repeat of its story."""
    real = Ingest.process
    Ingest.process = lambda self, stories, origins=None, arrived=None: real(self, stories, None, arrived)


def without_embargoes():
    """Alerts leave as soon as they are decided."""
    from tdtstream.alerts import dispatcher, routing

    real = dispatcher.standings_of
    routing.seconds = lambda time: 0
    dispatcher.standings_of = lambda *given: {
        name: standing._replace(embargo_end=0) for name, standing in real(*given).items()
    }


def with_small_windows():
    """So that a run of some thousand stories sees counts forgotten, stories evicted and backgrounds thinned."""
    redis_store.Limits = partial(Limits, generation=3_000, recent_stories=3_500)
    cuts._RECENT = 1


def prepare(stage, folder, change):
    """Called in a worker's process before it starts."""
    faulthandler.enable()
    if change:
        change()
    Trap(folder, stage).install()
