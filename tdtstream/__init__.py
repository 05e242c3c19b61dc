"""Follow news events on a newswire, from a few example stories of each.

`Tracker`, `Decision` and `TdtError` are the public interface. The submodules may change between releases.
"""

from typing import TYPE_CHECKING

from tdtstream.core.decision import Decision
from tdtstream.core.errors import TdtError

if TYPE_CHECKING:
    from tdtstream.embedded.tracker import Tracker

__all__ = ["Decision", "TdtError", "Tracker"]


def __getattr__(name: str) -> "type[Tracker]":
    """The compiler is slow to import, and most commands do without it."""
    if name != "Tracker":
        raise AttributeError(f"module 'tdtstream' has no attribute {name!r}")
    from tdtstream.embedded.tracker import Tracker

    return Tracker
