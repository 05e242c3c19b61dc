"""Decorators that give a command the flags to work on either the file of `tdtstream serve` or a cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdtstream.cli.connect import CLUSTER_FLAGS, cluster_from, flag, flags_for
from tdtstream.core.errors import NotFound

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend
    from tdtstream.cluster import Cluster
    from tdtstream.database.base import Database
    from tdtstream.desk.desk import Desk
    from tdtstream.stores.documents import Documents
    from tdtstream.stores.sqlite.state_file import StateFile


@contextmanager
def backend_from(state: Path | None, may_be_new: bool = False, **flags: str | None) -> Iterator["Backend"]:
    """Open the state file if one is named, and otherwise connect to the cluster."""
    if state is None:
        from tdtstream.backends.clustered import Clustered

        with cluster_from(**flags) as cluster:
            yield Clustered(cluster)
        return
    from tdtstream.backends.standalone import Standalone
    from tdtstream.core.profile import load_profile

    if not may_be_new:
        _require(state)
    with closing(Standalone(state, load_profile(flags["profile"] or "default"))) as backend:
        yield backend


@contextmanager
def _desk_from(**flags: Any) -> Iterator["Desk"]:
    from tdtstream.desk.desk import Desk

    with backend_from(**flags) as backend:
        yield Desk(backend)


@contextmanager
def _system_from(state: Path | None, **flags: str | None) -> Iterator["Cluster | StateFile"]:
    from tdtstream.stores.sqlite.state_file import StateFile

    with closing(StateFile(_require(state))) if state else cluster_from(**flags) as system:
        yield system


@contextmanager
def _documents_from(state: Path | None, **flags: str | None) -> Iterator["Documents"]:
    from tdtstream.backends.databases import documents_of

    with _system_from(state, **flags) as system:
        yield documents_of(system)


@contextmanager
def database_from(state: Path | None, **flags: str | None) -> Iterator["Database"]:
    """Open the database alone, which needs neither Kafka nor Redis. A missing state file is created."""
    from tdtstream.database.sqlite import SqliteDatabase
    from tdtstream.stores.sqlite.state_file import StateFile

    if state is None:
        with cluster_from(**flags) as cluster:
            yield cluster.database
    else:
        with closing(StateFile(state)) as file:
            yield SqliteDatabase(file)


def _require(state: Path) -> Path:
    if not state.is_file():
        raise NotFound(f"there is no file {state}")
    return state


_STATE = flag("state", Path | None, None, "FILE", "The file of `tdtstream serve`, in place of a cluster.")

_FLAGS = [_STATE, *CLUSTER_FLAGS]

with_backend = flags_for("backend", _FLAGS, backend_from)
"""Gives a command --state and the cluster's flags, and passes it a Backend as `backend`."""
with_new_backend = flags_for("backend", _FLAGS, partial(backend_from, may_be_new=True))
"""Like `with_backend`, but creates the state file if it is missing."""
with_desk = flags_for("desk", _FLAGS, _desk_from)
with_new_database = flags_for("database", _FLAGS, database_from)
with_system = flags_for("system", _FLAGS, _system_from)
with_documents = flags_for("documents", _FLAGS, _documents_from)
"""`with_system` and `with_documents` start faster than `with_backend`, since they load no profile and no scorer."""
