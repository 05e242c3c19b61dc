import pytest

from tdtstream.stores.documents import MemoryDocuments
from tdtstream.stores.sqlite.documents import SqliteDocuments
from tdtstream.stores.sqlite.state_file import StateFile


@pytest.fixture(params=["memory", "sqlite"])
def documents(request, tmp_path):
    return (
        MemoryDocuments() if request.param == "memory" else SqliteDocuments(StateFile(tmp_path / "state.db"))
    )


def test_the_last_change_to_a_name_counts(documents):
    documents.put("feed", "a", b"1")
    documents.put("secret", "a", b"")
    documents.put_many("feed", {"a": b"2", "b": b"3", "never there": None})
    assert documents.all("feed") == {"a": b"2", "b": b"3"}
    assert (documents.get("secret", "a"), documents.get("secret", "b")) == (b"", None)
    documents.put("secret", "a", None)
    assert documents.all("secret") == {}


def test_documents_commit_with_the_transaction_around_them(tmp_path):
    db = StateFile(tmp_path / "state.db")
    documents = SqliteDocuments(db)
    documents.put("feed", "a", b"1")

    def fail():
        with db.writing():
            documents.put_many("feed", {"a": None, "b": b"2"})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert SqliteDocuments(StateFile(db.path)).all("feed") == {"a": b"1"}
