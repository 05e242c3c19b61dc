"""The workers of a run."""

import json
import signal
from functools import partial
from itertools import count

from tdtstream.cluster.shards import shards
from tests.chaos import worker
from tests.commands import Command
from tests.servers import until

SOURCES = {
    "ingest": ["stories"],
    "score": ["vectors"],
    "discover": ["vectors"],
    "develop": ["decisions", "develop-retractions"],
    "archive": ["developments", "vectors"],
    "notify": ["developments"],
}
"""Each stage comes after those that it waits for."""


class Member:
    def __init__(self, stage, name, shard, environment, log, change):
        self.stage, self.name, self.shard, self.log = stage, name, shard, log
        self.group = shard.group if shard else stage
        flags = ("--shards", shard.of, "--shard", shard.number) if shard else ()
        arguments = ["tdtstream-worker", stage, "--worker-id", name, *flags]
        prepare = partial(worker.prepare, stage, log.parent, change)
        self.process = Command(arguments, environment, log, prepare=prepare)

    def signal(self, how):
        self.process.send_signal(how)

    def ended(self):
        return self.process.wait(90)

    def says(self):
        """The last whole line of its log."""
        lines = self.log.read_text().split("\n")[:-1]
        return lines[-1] if lines else ""

    def is_ready(self):
        return '"message": "ready"' in self.log.read_text()


class Fleet:
    def __init__(self, environment, folder, change=None):
        self.environment, self.folder, self.change, self.shards = environment, folder, change, 1
        self.members, self.everyone, self._numbers = [], [], count(1)

    def of(self, stage):
        return [member for member in self.members if member.stage == stage]

    def start(self, stage, name=None):
        number = next(self._numbers)
        log = self.folder / f"{stage}-{number}.log"
        shard = self._neediest_shard() if stage == "score" else None
        member = Member(stage, name or f"{stage}-{number}", shard, self.environment, log, self.change)
        self.members.append(member)
        self.everyone.append(member)
        return member

    def _neediest_shard(self):
        return min(shards(self.shards), key=[member.shard for member in self.of("score")].count)

    def end(self, member, how):
        """Return its exit status."""
        member.signal(how)
        self.members.remove(member)
        return member.ended()

    def trap(self, stage, step, action):
        """Return the worker that was struck, and the file whose removal ends a hang."""
        draft = self.folder / "draft"
        draft.write_text(f"{step}:{action}")
        draft.rename(self.folder / f"{stage}.trap")
        (sprung,) = self.until(
            lambda: list(self.folder.glob(f"{stage}.sprung.*")), f"{stage} to reach {step!r}"
        )
        (struck,) = [member for member in self.members if sprung.suffix == f".{member.process.pid}"]
        return struck, sprung

    def until(self, condition, what):
        return until(condition, 180, f"{what} (the logs are in {self.folder})")

    def problems(self):
        """No fault is a reason for a worker to end, or to log anything but its own lines."""
        for member in self.members:
            if member.process.poll() is not None:
                yield f"{member.name} ended by itself, with status {member.process.poll()}: see {member.log}"
        for member in self.everyone:
            for line in member.log.read_text().split("\n")[:-1]:
                if not line.startswith("{") or json.loads(line)["level"] not in ("info", "warning"):
                    yield f"{member.log} has an error: {line[:200]}"
                    break
        if (self.folder / "unfenced").exists():
            yield "a worker committed after it had lost its partitions"

    def close(self):
        for member in self.everyone:
            member.signal(signal.SIGKILL)
            member.ended()
