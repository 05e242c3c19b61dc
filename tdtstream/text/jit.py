"""How the inner loops are compiled.

Numba's cache notices a change to a compiled function's own file only: after changing a constant or a
function that one uses from elsewhere, touch that file.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

if precompiled := os.environ.get("TDTSTREAM_PRECOMPILED"):
    # An image's own cache is read-only, and Numba reads only a cache that it could write to.
    with suppress(FileExistsError):
        shutil.copytree(precompiled, numba.config.CACHE_DIR)


def compiled(function: F) -> F:
    """For a function that Python calls. It may not allocate, and checks no bounds.

    The result is cached beside the source, or in the user's cache if that is read-only. With neither, each
    process compiles anew. Reference counting (`_nrt`), which would dominate the short calls, is off.
    """
    try:
        return cast(F, numba.njit(function, cache=True, _nrt=False, error_model="numpy"))
    except RuntimeError:
        return cast(F, numba.njit(function, _nrt=False, error_model="numpy"))


def step(function: F) -> F:
    """For a part of a compiled function."""
    return cast(F, numba.njit(function, _nrt=False, error_model="numpy", no_cpython_wrapper=True))


def unordered_step(function: F) -> F:
    """For a part whose sums may be added in any order, which lets them use vector instructions."""
    options = {"fastmath": {"reassoc", "contract"}, "no_cpython_wrapper": True}
    return cast(F, numba.njit(function, _nrt=False, error_model="numpy", **options))
