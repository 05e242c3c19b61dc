"""`tdtstream backup` and `restore`, for a cluster or for the file of `serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import say
from tdtstream.cli.desk import with_backend, with_new_backend

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend

File = Annotated[Path, typer.Argument(dir_okay=False)]


@with_backend
def backup(backend: "Backend", file: File) -> None:
    """Write the whole system to a file: events, stories, matches, alerts, feeds and all that it has learned."""
    from tdtstream.backends.backup import back_up

    written = back_up(backend, file)
    say(f"events written to {file}: {written.events}")
    say(f"matches written: {written.matches}")
    if written.behind:
        say(f"warning: the backup lacks what these stages had yet to read: {', '.join(written.behind)}")


@with_new_backend
def restore(backend: "Backend", file: File) -> None:
    """Restore a backup, made from a cluster or from `serve`. A system with no stories yet resumes from the backup."""
    from tdtstream.backends import backup

    restored = backup.restore(backend, file)
    say(f"events restored: {restored.events}")
    say(f"matches restored: {restored.matches}")
    if not restored.exact:
        say("warning: this system has other backgrounds or another analyser, so their scores will differ")
