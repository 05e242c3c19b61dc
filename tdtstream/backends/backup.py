"""Back up and restore a whole system, in one file that suits both `serve` and a cluster."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from more_itertools import chunked
from msgspec.structs import replace

from tdtstream.alerts.channels import KIND as CHANNELS
from tdtstream.backends.backup_file import (
    Counts,
    Events,
    Filings,
    Head,
    Ids,
    Part,
    StageState,
    read_parts,
    write_parts,
)
from tdtstream.backends.base import Backend
from tdtstream.backends.standalone import Standalone
from tdtstream.core import cuts
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.profile import Profile
from tdtstream.database import dumps, match_tables, retention, search, verdict_log, words
from tdtstream.database.decisions import decisions, unpack_decision
from tdtstream.database.documents import ATOM_SECRETS, documents
from tdtstream.database.dumps import Rows
from tdtstream.database.people import People
from tdtstream.database.stories import FILING, Stories, Version, stories, unpack_text, unpack_version
from tdtstream.database.story_state import version_in
from tdtstream.database.subscriptions import subscriptions
from tdtstream.engine.events.registry import Registry
from tdtstream.engine.ingest.stage import Ingest
from tdtstream.engine.weighing import Weigher
from tdtstream.scoring.model import anchor_of
from tdtstream.stores.base import LastingStore, StoreExport
from tdtstream.stores.pages import TABLES
from tdtstream.stores.sqlite.state_file import StateFile
from tdtstream.stores.sqlite.store import SqliteStore

_EVENTS_A_PART = 100
_RECORDS_A_PART = 1_000
_DERIVED = {
    table.name
    for table in (
        *(match_tables.matches, match_tables.totals, match_tables.coverage, match_tables.synopses),
        *(search.search, search.outlines, search.blocks, search.sizes, words.words, retention.retention),
        verdict_log.verdict_log,
    )
}
"""The tables derived from stories and decisions. Restoring into a database that is in use derives them afresh."""
_TEAM_DOCUMENTS = {CHANNELS, ATOM_SECRETS}


class Summary(NamedTuple):
    events: int
    matches: int
    exact: bool = True
    """After a restore, whether every event has the same vectors and background as before, and so the same scores."""
    behind: tuple[str, ...] = ()
    """After a backup, the stages that had not caught up. What they had yet to read is not in the backup."""


def back_up(backend: Backend, path: Path) -> Summary:
    """Write a backup while the system runs.

    The file of `serve` is read as of one moment. A cluster cannot be, so its remembered story ids are read first,
    and its database only after the stages have caught up. That way, any story that the restored system drops as a
    repeat is already in its database.
    """
    if isinstance(backend, Standalone) and path.exists() and path.samefile(backend.db.path):
        raise BadInput(f"{path} is the state file itself: give the backup another name")
    store, database, behind = backend.store, backend.database, list[str]()
    events, matches = 0, 0

    def parts() -> Iterator[Part]:
        nonlocal events, matches
        yield Head(backend.registry.profile.analyser.name)
        with ExitStack() as snapshot:
            counted = None
            if database.dialect == "sqlite":
                with backend.together():
                    snapshot.enter_context(database.snapshot())
                    counted = _counts_of(store)
            yield from (Ids(table, pages) for table in TABLES for pages in store.all_pages(table))
            behind.extend(backend.catch_up())
            for name, records in backend.stage_states():
                yield from (
                    StageState(name, dict(part)) for part in chunked(records.items(), _RECORDS_A_PART)
                )
            if counted is None:
                snapshot.enter_context(database.snapshot())
                counted = _counts_of(store)
            for part in chunked(backend.registry.all(), _EVENTS_A_PART):
                events += len(part)
                yield Events(part)
            for rows in dumps.export(database):
                matches += _matches_in(rows)
                yield rows
            yield counted

    write_parts(path, parts())
    return Summary(events, matches, behind=tuple(behind))


def restore(backend: Backend, path: Path) -> Summary:
    """Restore a backup. Its events and feeds replace those with the same ids, and other ones are kept.

    A system that has no stories yet also gets the counts, the backgrounds, the memory of ids and the stages' state.
    It gets the counts last, so that a restore that is killed finds the system still new when it is run again.
    """
    head, events, counts, matches = _check(path)
    store, registry = backend.store, backend.registry
    is_new, comparable = not store.seq(), head.analyser == registry.profile.analyser.name
    dumps.has_stories(backend.database)  # a database that is down or unnamed fails before anything is changed
    backend.reserve_seqs(counts.tally.seq)
    if not is_new:
        _skip_past_backup(store, counts, comparable)
    seq = counts.tally.seq if is_new else store.seq()
    if is_new and not comparable:
        counts, events = _count_again(counts.tally, events, registry.profile)
    elif not comparable:
        events = [registry.reweighed(event) for event in events]
    with backend.together():
        for event in events:
            _restore_event(backend, replace(event, registered=min(event.registered or 0, seq)))
    with backend.together():
        for part in read_parts(path) if is_new else ():
            if isinstance(part, Rows):
                break
            if isinstance(part, Ids):
                store.put_pages(part.table, part.pages)
            elif isinstance(part, StageState) and comparable:
                backend.put_stage_state(part.name, part.records)
        _restore_database(backend, read_parts(path))
    if is_new and seq:
        store.adopt(counts.tally, counts.backgrounds)
    used = {cuts.cut_for(anchor_of(event, registry.profile), counts.tally.seq) for event in events}
    same = all(store.background(cut) == counts.backgrounds.get(cut) for cut in used)
    return Summary(len(events), matches, comparable and same)


def _skip_past_backup(store: LastingStore, counts: Counts, comparable: bool) -> None:
    """Move a store in use past the backup's seqs. Otherwise a correction would look older than a restored story."""
    reached = store.seq()
    for cut, background in counts.backgrounds.items():
        if comparable and cut > reached:
            store.put_background(cut, background, [*store.cuts(), *counts.backgrounds])
    store.skip_to(counts.tally.seq)


def _check(path: Path) -> tuple[Head, list[Definition], Counts, int]:
    """Read the whole file before anything is changed. Return its small parts, and its number of matches."""
    head, events, counts, matches = None, [], None, 0
    for part in read_parts(path):
        match part:
            case Head():
                head = part
            case Events():
                events += part.events
            case Counts():
                counts = part
        matches += _matches_in(part)
    if head is None or counts is None:
        raise BadInput(f"{path} is not a whole file from `tdtstream backup`")
    return head, events, counts, matches


def _matches_in(part: Part) -> int:
    if isinstance(part, Rows):
        return len(part.values) if part.table == decisions.name else 0
    return len(part.matches) if isinstance(part, Filings) else 0


def _counts_of(store: LastingStore) -> Counts:
    tally = store.tally(cuts.SIZE)
    kept = {cut: store.background(cut) for cut in store.cuts() if cut <= tally.seq}
    return Counts(tally, {cut: packed for cut, packed in kept.items() if packed})


def _count_again(
    tally: StoreExport, events: list[Definition], profile: Profile
) -> tuple[Counts, list[Definition]]:
    """Rebuild the counts from the backup's latest stories, and the events' vectors, with this profile's analyser.

    The last seq is kept. The work is done in a temporary store, so that the system's own store stays new.
    """
    with (
        TemporaryDirectory() as folder,
        closing(StateFile(Path(folder) / "counts.db")) as file,
        file.writing(),
    ):
        store = SqliteStore(file, profile.analyser.name)
        store.adopt(StoreExport(tally.seq - len(tally.entries), [b"0", b""] * 2, []), {})
        ingest, registry = Ingest(store, profile.analyser), Registry(store, profile)
        for arrival in (entry.arrival for entry in tally.entries):
            ingest.process([arrival.story], None, [arrival.arrived] if arrival.arrived else None)
        return _counts_of(store), [registry.reweighed(event) for event in events]


def _restore_event(backend: Backend, event: Definition) -> None:
    if (now := backend.registry.find(event.id)) is None:
        backend.store.restore_event(event)
    elif replace(now, version=event.version, restarts=event.restarts) != event:
        version, restarts = max(event.version, now.version + 1), now.restarts + 1
        backend.store.restore_event(replace(event, version=version, restarts=restarts))


def _restore_database(backend: Backend, parts: Iterable[Part]) -> None:
    """In one transaction, copy the rows as they are or, if the database has stories of its own, file them anew."""
    database = backend.database
    with database.writing(FILING):
        is_in_use, has_team = dumps.has_stories(database), People(database).ever_any()
        for part in parts:
            if isinstance(part, Filings):
                for matches in chunked(part.matches, _RECORDS_A_PART):
                    backend.archive.add(matches)
                for kind, named in part.documents.items():
                    for name, value in named.items():
                        backend.documents.put(kind, name, value)
            elif isinstance(part, Rows) and is_in_use:
                _merge(backend, part, has_team)
            elif isinstance(part, Rows):
                dumps.load(database, part, replace=True)


def _merge(backend: Backend, rows: Rows, has_team: bool) -> None:
    """Add a backup's rows to a database in use.

    A system that has accounts gets no subscriptions, channels or Atom addresses, since people may have ended them.
    """
    if rows.table == decisions.name:
        decided = [unpack_decision(row["packed"]) for row in rows.dicts()]
        on_file = Stories(backend.database).versions(each["story_id"] for each in decided)
        backend.archive.add(each for each in decided if not _would_overrule(version_in(each), on_file))
    elif rows.table == stories.name:
        _merge_stories(backend, rows)
    elif rows.table == documents.name:
        kind = rows.columns.index("kind")
        own = [row for row in rows.values if row[kind] in _TEAM_DOCUMENTS]
        others = [row for row in rows.values if row[kind] not in _TEAM_DOCUMENTS]
        for values, replaces in (others, True), ([] if has_team else own, False):
            if values:
                dumps.load(backend.database, replace(rows, values=values), replace=replaces)
    elif rows.table not in _DERIVED and not (has_team and rows.table == subscriptions.name):
        dumps.load(backend.database, rows, replace=False)


def _merge_stories(backend: Backend, rows: Rows) -> None:
    """File the versions that the database lacks. They get their vectors from this system's counts."""
    weigher = Weigher(backend.store, backend.registry.profile.analyser)
    given = [(unpack_version(row["version"]), row["text"]) for row in rows.dicts()]
    on_file = Stories(backend.database).versions(version.story.id for version, _ in given)
    new = []
    for version, text in given:
        is_on_file = any(version.seq == each.seq for each in on_file.get(version.story.id, ()))
        if text and not is_on_file and not _would_overrule(version, on_file):
            weighed = weigher.weigh(replace(version.story, text=unpack_text(text)))
            kind = "update" if version.update else "live"
            new.append(
                replace(weighed, seq=version.seq, kind=kind, copy_of=version.copy_of, arrived=version.arrived)
            )
    backend.archive.add([], new)


def _would_overrule(restored: Version, on_file: Mapping[str, list[Version]]) -> bool:
    """Whether another system's seq would put a version after one that arrived later, such as its retraction."""
    return any(
        own.seq < restored.seq and own.arrived and restored.arrived and own.arrived > restored.arrived
        for own in on_file.get(restored.story.id, ())
    )
