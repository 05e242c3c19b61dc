"""Processes that only pass records on must not load the compiler. `archive` needs it, to index the text."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "module",
    [
        *(f"tdtstream_workers.{stage}" for stage in ("notify", "feeds")),
        "tdtstream.backends.monitor",
    ],
)
def test_it_loads_neither_numba_nor_scipy(module):
    program = f"import sys, tdtstream_workers.cli, tdtstream_workers.loop, {module}; print(*sys.modules)"
    assert {"numba", "scipy"}.isdisjoint(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )
