"""The order in which `tdtstream serve` takes in stories: --warm first, then files, then pipes and feeds together."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path

import msgspec
import tenacity

from tdtstream.backends.standalone import BATCH
from tdtstream.cli.common import say
from tdtstream.cli.inputs import Skipped
from tdtstream.core.errors import Unavailable
from tdtstream.core.formats import unpack
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.reading import Fields, read_stories
from tdtstream.stores import losses
from tdtstream.stores.base import key

log = logging.getLogger("tdtstream.desk")


FORMAT = 1
_PROGRESS = "files-read"


class _Progress(msgspec.Struct, frozen=True):
    """How many stories have been read from the start of a file, and a hash of them all."""

    count: int = 0
    hash: int = 0
    format: int = FORMAT

    def after(self, story: Story) -> "_Progress":
        return _Progress(self.count + 1, key(str(self.hash), msgspec.json.encode(story).decode()))


def _log_outage(retry: tenacity.RetryCallState) -> None:
    if retry.attempt_number == 1 and retry.outcome:
        log.warning(f"the input waits: {retry.outcome.exception()}")


class StoryInputs:
    def __init__(self, desk: Desk, fields: Fields | None) -> None:
        self._desk, self._fields = desk, fields
        self._feeds_may_publish, self._stopping = threading.Event(), False

    def warm(self, paths: list[str]) -> None:
        for path in paths:
            for batch in self._batches(path, BATCH):
                self._desk.backend.warm(batch)

    def read(self, paths: list[str]) -> None:
        """Publish the stories of the files and pipes, and report the events whose examples were not among them."""
        count = 0
        for path in paths:
            # A pipe may be a live wire. It may never end, and its stories must not wait for a batch to fill.
            source = Path("/dev/stdin" if path == "-" else path)
            if is_pipe := not (source.is_file() or source.is_dir()):
                self._go_live()
            if is_pipe or path == "-":
                for batch in self._batches(path, 1 if is_pipe else BATCH):
                    self._publish(batch)
                    count += len(batch)
            else:
                count += self._read_file(path)
        self._go_live()
        if paths:
            say(f"stories read: {count}")

    def _read_file(self, path: str) -> int:
        """Skip the stories that an earlier run has published, unless the file now begins differently.

        Without version numbers, a story and its correction that were read again would be two further versions.
        """
        documents, name = self._desk.backend.documents, str(Path(path).resolve())
        stored = documents.get(_PROGRESS, name)
        earlier = unpack(stored, _Progress, "a file's progress", FORMAT, json=True) if stored else _Progress()
        beginning = islice(read_stories(path, self._fields, lambda problem: None), earlier.count)
        published_before = earlier.count if reduce(_Progress.after, beginning, _Progress()) == earlier else 0
        progress = _Progress()
        for batch in self._batches(path, BATCH):
            new = batch[max(published_before - progress.count, 0) :]
            progress = reduce(_Progress.after, batch, progress)
            if new:
                self._publish(new)
                with suppress(Unavailable):  # at worst, a restart reads this batch again
                    documents.put(_PROGRESS, name, msgspec.json.encode(progress))
        return progress.count

    def publish_polled(self, stories: Sequence[Story]) -> None:
        """Publish a feed's stories once the files are read, since the files may hold the events' examples."""
        self._feeds_may_publish.wait()
        if self._stopping:
            raise Unavailable("the desk is stopping")
        self._desk.pending.publish(stories)

    def stop(self) -> None:
        self._stopping = not self._feeds_may_publish.is_set()
        self._feeds_may_publish.set()

    def _go_live(self) -> None:
        for message in self._desk.pending.report():
            log.warning(message)
        self._feeds_may_publish.set()

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(Unavailable),
        wait=tenacity.wait_fixed(1),
        before_sleep=_log_outage,
    )
    def _publish(self, batch: list[Story]) -> None:
        """Retry through an outage, since a pipe cannot be read again."""
        self._desk.pending.publish(batch)

    def _batches(self, path: str, size: int) -> Iterator[list[Story]]:
        skipped = Skipped()
        stories = iter(read_stories(path, self._fields, skipped))
        try:
            while batch := list(islice(stories, size)):
                yield batch
        finally:
            if skipped.count:
                losses.note(
                    self._desk.backend.documents, "records", "serve's input", skipped.count, skipped.first
                )
