"""Decorators that compile inner loops with Numba.

Numba's cache notices only changes to a compiled function's own file. After changing a constant or a function that it
imports, touch that file.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_njit = partial(numba.njit, _nrt=False, error_model="numpy")

if precompiled := os.environ.get("TDTSTREAM_PRECOMPILED"):
    # An image's own cache is read-only, and Numba reads only a cache that it could write to.
    with suppress(FileExistsError):
        shutil.copytree(precompiled, numba.config.CACHE_DIR)


def compiled(function: F) -> F:
    """Compile a function that Python calls. It must not allocate arrays, and its indexes are not checked.

    The result is cached beside the source, or in the user's cache folder if that is read-only. If both are read-only,
    each process compiles again. Reference counting (`_nrt`) is off, since it would dominate short calls.
    """
    try:
        return cast(F, _njit(function, cache=True))
    except RuntimeError:
        return cast(F, _njit(function))


def step(function: F) -> F:
    """Compile a helper that only other compiled functions call."""
    return cast(F, _njit(function, no_cpython_wrapper=True))


def unordered_step(function: F) -> F:
    """Like `step`, but sums may be reordered, which lets them use vector instructions."""
    return cast(F, _njit(function, fastmath={"reassoc", "contract"}, no_cpython_wrapper=True))
