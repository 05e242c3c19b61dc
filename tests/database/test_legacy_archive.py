import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tdtstream.backends.standalone import Standalone
from tdtstream.core.profile import load_profile
from tdtstream.database.archive import Archive
from tdtstream.database.matches import Matches

RELEASES = sorted((Path(__file__).parents[1] / "compatibility" / "stored").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_an_import_that_fails_is_done_again_and_keeps_numbers_and_text(release, tmp_path, monkeypatch):
    path, profile = tmp_path / "state.db", load_profile(str(release / "profile.toml"))
    path.write_bytes(gzip.decompress((release / "state.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as old:
        rows = old.execute("SELECT number, packed FROM archive ORDER BY number").fetchall()
    add = Archive.add_numbered

    def fail_after_filing(*arguments):
        add(*arguments)
        raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(Archive, "add_numbered", fail_after_filing)
        with pytest.raises(InterruptedError):
            Standalone(path, profile)
    with closing(Standalone(path, profile)) as backend:
        assert backend.archive.after(0, 10**6) == [(number, json.loads(packed)) for number, packed in rows]
        matches = Matches(backend.database)
        found = [match for event in backend.archive.latest() for match in matches.every(event)]
        assert found
        assert matches.stories(found).keys() == {match.story_id for match in found}
