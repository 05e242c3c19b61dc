"""Migrate the tables to this release's schema, with Alembic.

Each file `versions/NNNN_subject.py` is one revision. Never edit a released revision: add a new one.
"""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from tdtstream.core.errors import require_format

_ALEMBIC = threading.Lock()
"""Alembic keeps the running migration in module variables."""
_FOLDER = Path(__file__).parent
LATEST = max(int(path.name.partition("_")[0]) for path in _FOLDER.glob("versions/[0-9]*.py"))


def is_current(sql: Connection) -> bool:
    """Whether every revision has run. Raises Incompatible if a later release has migrated the tables."""
    if not inspect(sql).has_table("alembic_version"):
        return False
    found = int(sql.scalar(text("SELECT version_num FROM alembic_version")) or 0)
    require_format("the database", found, LATEST)
    return found == LATEST


def migrate(sql: Connection) -> None:
    """Run the missing revisions. They join the caller's transaction, so either all take effect or none does."""
    from alembic import command  # slow to load, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": sql})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")
