"""What the commands of `tests.commands` find imported and compiled when they start. It connects to nothing."""

import gc
import os
from importlib import import_module

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy is imported

for module in (
    "alembic.command",
    "psycopg",
    "sqlalchemy.dialects.postgresql.psycopg",
    "tdtstream.backends.standalone",
    "tdtstream.cli.app",
    "tdtstream.web.server",
    "tdtstream_workers.feeds",
    "tests.chaos.worker",
    "tests.commands",
):
    import_module(module)

tracker = import_module("tdtstream").Tracker()
tracker.add_event({"id": "fire", "examples": [{"id": "first", "text": "A fire at the mill"}]})
tracker.process([{"text": "The fire at the mill is out"}], developments=True)
gc.freeze()
