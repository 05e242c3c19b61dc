import pkgutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Column, MetaData, Table, select, text

import tdtstream.database
from tdtstream.core.errors import BadInput, Incompatible, Unavailable
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed
from tdtstream.database.columns import AnyText, Hashed, metadata
from tdtstream.database.postgres import PostgresDatabase
from tdtstream.database.stories import Stories


def version(story_id, seq, text="Some words"):
    return Weighed(Story(story_id, "Title", text), Vector(b"", b""), seq, "")


def test_the_migrations_make_the_tables_that_the_code_declares(database):
    for module in pkgutil.iter_modules(tdtstream.database.__path__, "tdtstream.database."):
        import_module(module.name)

    def declared(name, kind, _):  # the state file also has the stream's tables
        return kind != "table" or name in metadata.tables

    def portable(item, name, kind, *_):
        table = getattr(item, "table", item)
        return not metadata.tables[table.name].info.get("by_dialect")

    with database.reading() as sql:
        context = MigrationContext.configure(sql, opts={"include_name": declared, "include_object": portable})
        assert compare_metadata(context, metadata) == []


def test_many_can_migrate_at_once(open_database):
    def file(seq):
        Stories(open_database()).add([version("a", seq)], 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(file, range(4)))
    assert len(Stories(open_database()).versions(["a"])["a"]) == 4


def test_a_later_releases_tables_are_refused(open_database):
    with open_database().writing() as sql:
        sql.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Incompatible, match="upgrade tdtstream"):
        open_database().value(select(1))


def test_nested_blocks_are_one_transaction(open_database):
    database, other = open_database(), Stories(open_database())
    stories = Stories(database)

    def fail_after_filing():
        with database.writing():
            stories.add([version("a", 1)], 0)
            assert stories.versions(["a"])
            assert not other.versions(["a"])
            database.value(text("SELECT * FROM absent"))

    with pytest.raises(Unavailable, match="absent"):
        fail_after_filing()
    assert not stories.versions(["a"])


def test_any_text_and_any_id_can_be_stored(database):
    table = Table("odd", MetaData(), Column("id", Hashed, primary_key=True), Column("words", AnyText))
    odd = ["", "a\0b", "\ud800", "\x010000", "é😀'%s", "".join(map(chr, range(0x4E00, 0x9000)))]
    with database.writing() as sql:
        table.create(sql)
        sql.execute(table.insert(), [{"id": words, "words": words} for words in odd])
    for words in odd:
        assert database.value(select(table.c.words).where(table.c.id == words)) == words
    many = [*odd, *map(str, range(70_000))]
    for column in table.c:
        assert len(database.rows(select(table).where(database.among(column, many)))) == len(odd)
        assert not database.rows(select(table).where(database.among(column, [])))


def test_versions_are_filed_once_with_their_text(database):
    stories, long_id = Stories(database), "\0" + "長" * 2_000
    for _ in range(2):
        stories.add([version(long_id, 2, "Two\0"), version(long_id, 1, "One")], 0)
    assert [each.seq for each in stories.versions([long_id, "absent"])[long_id]] == [1, 2]
    assert [stories.whole([long_id])[long_id, seq].text for seq in (1, 2)] == ["One", "Two\0"]


def test_an_unnamed_database_says_what_to_do():
    with pytest.raises(Unavailable, match="set TDTSTREAM_DATABASE"):
        PostgresDatabase(None, "any").value(select(1))


@pytest.mark.parametrize(
    "url", ["postgresql://u:se@cret@h/d", "postgresql://u:se/cret@h/d", "postgresql://u:%cret@h", "cret"]
)
def test_a_mistyped_url_is_refused_without_quoting_it(url):
    with pytest.raises(BadInput, match="%40") as raised:
        PostgresDatabase(url, "any")
    assert "cret" not in str(raised.value)


def test_a_server_that_refuses_is_unavailable():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        database = PostgresDatabase(f"postgresql://u:secret@127.0.0.1:{reserved.getsockname()[1]}/d", "any")
        with pytest.raises(Unavailable, match="refused") as raised:
            database.value(select(1))
    assert "secret" not in str(raised.value)


def test_a_server_that_does_not_answer_is_given_up(service):
    url, namespace = service.env["TDTSTREAM_DATABASE"], service.env["TDTSTREAM_NAMESPACE"]
    with closing(PostgresDatabase(url, namespace, timeout=1)) as database:
        with pytest.raises(Unavailable, match="has not answered"), database.writing() as sql:
            sql.execute(text("SET statement_timeout = 0; SELECT pg_sleep(20)"))
        assert database.value(select(1)) == 1
