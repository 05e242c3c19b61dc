"""The flags of a command that works on the file of `tdtstream serve` as well as on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tdtstream.cli.connect import CLUSTER_FLAGS, cluster_from, flag, flags_for
from tdtstream.core.errors import NotFound

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend


@contextmanager
def backend_from(state: Path | None, **flags: str | None) -> Iterator["Backend"]:
    """The state file if one is named, and the cluster if not."""
    if state is None:
        from tdtstream.backends.clustered import Clustered

        with cluster_from(**flags) as cluster:
            yield Clustered(cluster)
        return
    from tdtstream.backends.standalone import Standalone
    from tdtstream.core.profile import load_profile

    if not state.is_file():
        raise NotFound(f"there is no file {state}")
    with closing(Standalone(state, load_profile(flags["profile"] or "default"))) as backend:
        yield backend


_STATE = flag("state", Path | None, None, "FILE", "The file of `tdtstream serve`, in place of a cluster.")

with_backend: Callable[[Callable[..., None]], Callable[..., None]] = flags_for(
    "backend", [_STATE, *CLUSTER_FLAGS], backend_from
)
"""Give a command those flags, and pass it a Backend as `backend`."""
