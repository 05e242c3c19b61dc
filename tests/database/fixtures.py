import uuid
from contextlib import ExitStack, closing

import pytest


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def open_database(request, tmp_path):
    """Opens one empty database, on SQLite and then on PostgreSQL. Each further call stands for another process."""
    from tdtstream.database.postgres import PostgresDatabase
    from tdtstream.database.sqlite import SqliteDatabase, StateFile

    url = request.param == "postgres" and request.getfixturevalue("servers").env["TDTSTREAM_DATABASE"]
    namespace = f"test-{uuid.uuid4().hex[:8]}"
    with ExitStack() as opened:

        def open_database():
            if url:
                return opened.enter_context(closing(PostgresDatabase(url, namespace)))
            return SqliteDatabase(opened.enter_context(closing(StateFile(tmp_path / "database.db"))))

        yield open_database


@pytest.fixture
def database(open_database):
    """Runs a test on both databases."""
    return open_database()
