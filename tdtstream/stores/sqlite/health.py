"""The health of the state file, and the health file through which `serve` reports to other processes.

`serve` cannot record in the state file that it is unable to write the state file. So it rewrites its own problems
every second in a second file, PATH-health. That file is overwritten in place, which needs no free disk space.
"""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from tdtstream.core.errors import BadInput, Unavailable
from tdtstream.core.formats import unpack
from tdtstream.core.problem import GRACE_SECONDS, Problem, utc
from tdtstream.stores.sqlite.state_file import StateFile

FORMAT = 1
_STALE_SECONDS = 30

_HEALTH_FILE_BYTES = 4_096
_LOCKED_SECONDS = 10
_HUNG_SECONDS = 120
_LOW_DISK_BYTES = 256 * 2**20


class _Report(msgspec.Struct):
    problems: list[Problem]
    format: int = FORMAT


def write_problems(db: StateFile) -> Iterator[Problem]:
    """Yield whatever is keeping this process from writing the state file."""
    path, write, now = str(db.path), db.open_write, time.time()
    if not Path(path).exists():
        message = f"the state file {path} has been deleted or moved, so what `serve` writes now will be lost"
        yield Problem("state_file_failing", path, message)
    elif failure := db.failure:
        message = f"the state file {path} cannot be written, so no story can be taken in: {failure.cause}"
        yield Problem("state_file_failing", path, message, utc(failure.first))
    elif write and write.waiting and now - write.since >= _LOCKED_SECONDS:
        message = f"the state file {path} cannot be written, so no story can be taken in: another process has locked it"
        yield Problem("state_file_failing", path, message, utc(write.since))
    elif write and now - write.since >= _HUNG_SECONDS:
        message = f"the thread {write.thread.name} hangs in a write to {path}: restart `tdtstream serve`"
        yield Problem("stage_stopped", write.thread.name, message, utc(write.since))


def disk_problems(db: StateFile) -> Iterator[Problem]:
    """Warn when the disk has less than 256 MiB free, and also less than 5%."""
    with suppress(OSError):
        disk = shutil.disk_usage(Path(db.path).parent)
        if disk.free < min(_LOW_DISK_BYTES, disk.total / 20):
            message = f"the disk that holds {db.path} is nearly full: {disk.free / 2**20:,.0f} MiB are free"
            yield Problem("disk_nearly_full", str(db.path), message)


def probe_write(db: StateFile) -> None:
    """Make a test write, so that even an idle `serve` notices when writing fails and when it works again."""
    failure = db.failure
    if failure and time.time() - failure.latest < GRACE_SECONDS:
        return
    # A full disk may still take a small write, in space that the file already has. That is no recovery.
    size = 2**20 if failure else 8
    with suppress(Unavailable):
        with db.writing() as sql:
            sql.execute("INSERT OR REPLACE INTO meta VALUES ('probe', randomblob(?))", [size])
        if db.failure is failure:
            db.failure = None


class HealthFile:
    """The file exists only while `serve` runs, or after it has crashed or was killed."""

    def __init__(self, db: StateFile) -> None:
        self.path = Path(f"{Path(db.path).resolve()}-health")
        self._failing_since: float | None = None

    def write(self, problems: Sequence[Problem]) -> None:
        """If even this write fails, the file is left empty, and dated to the first failure."""
        try:
            self.path.open("ab").close()
            size = max(self.path.stat().st_size, _HEALTH_FILE_BYTES)
            with self.path.open("r+b") as file:
                file.write(msgspec.json.encode(_Report(list(problems))).ljust(size))
            self._failing_since = None
        except OSError:
            since = self._failing_since = self._failing_since or time.time()
            with suppress(OSError):
                self.path.write_bytes(b"")
                os.utime(self.path, (since, since))

    @contextmanager
    def removed_unless_crashed(self) -> Iterator[None]:
        """Delete the file when the block ends. If an error ends the block, leave that error in the file instead."""
        try:
            yield
        except Exception as error:
            message = f"`tdtstream serve` has exited with an error: {error!s:.1000}. Start it again"
            self.write([Problem("stage_stopped", "serve", message, utc(time.time()))])
            raise
        except BaseException:  # SIGTERM and Ctrl-C
            self._remove()
            raise
        self._remove()

    def _remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def read(self) -> list[Problem]:
        try:
            written = self.path.stat().st_mtime
            report = self._decode()
        except FileNotFoundError:
            return []
        except BadInput:
            message = f"`tdtstream serve` cannot write to its disk, not even to {self.path}"
            return [Problem("state_file_failing", str(self.path), message, utc(written))]
        if time.time() - written < _STALE_SECONDS:
            return report.problems
        message = (
            "`tdtstream serve` has stopped reporting: it has crashed or hangs, or its disk has become read-only. "
            f"Start it again, or delete {self.path} if it is meant to stay stopped"
        )
        return [Problem("stage_stopped", "serve", message, utc(written))]

    @retry(
        retry=retry_if_exception_type(BadInput),
        stop=stop_after_attempt(4),
        wait=wait_fixed(0.1),
        reraise=True,
    )
    def _decode(self) -> _Report:
        """Retried, because a read can overlap a write."""
        return unpack(self.path.read_bytes(), _Report, str(self.path), FORMAT, json=True)
