"""Removes events, and brings them back with their matches."""

import time
from datetime import UTC, datetime

from msgspec.structs import replace

from tdtstream.backends.base import Backend
from tdtstream.core.definition import Definition, Edit
from tdtstream.core.errors import Conflict, NotFound
from tdtstream.database.history import LIVE, Change, History
from tdtstream.database.matches import Matches
from tdtstream.database.removed_events import DAYS, Removal, RemovedEvents
from tdtstream.database.stories import FILING
from tdtstream.database.story_state import story_states
from tdtstream.desk import atom_secrets, history
from tdtstream.desk.search import KeptStories
from tdtstream.engine.rescore.rescorer import Rescorer
from tdtstream.engine.score.corrections import correction_of


def remove(backend: Backend, event_id: str, version: int | None = None) -> None:
    """Remove an event. Raises Conflict.

    A copy for `restore` is stored in the database first, so removal fails while the database is down.
    """
    database, registry = backend.database, backend.registry
    if not database.named:
        registry.remove(event_id, version)
        return
    event, removed = registry.get(event_id), RemovedEvents(database)
    pause = Edit(
        backend.store.seq(), ("paused",), paused=True
    )  # it explains the stories that the event will miss
    removal = removed.keep(
        replace(event, edits=(*event.edits, pause)), history.author.get().label, time.time()
    )
    try:
        registry.remove(event_id, version)
    except (Conflict, NotFound):
        removed.delete(event_id, removal)
        raise
    with database.writing(FILING):
        backend.archive.forget(event_id)
        history.record(database, event_id, [Change("removed")])
        History(database).move(event_id, LIVE, removal)
    atom_secrets.revoke_all(backend.documents, lambda feed: feed.event == event_id)


def removals(backend: Backend) -> list[Removal]:
    """The events that can be brought back, the latest first."""
    return RemovedEvents(backend.database).all(time.time())


def restore(backend: Backend, event_id: str, removal_id: str = "") -> Definition:
    """Bring back the last event that was removed with this id, or the one of `removal_id`.

    It is tracked from the next story on, and its matches alert nobody. Raises NotFound, or Conflict for an id in use.
    """
    database, removed = backend.database, RemovedEvents(backend.database)
    found = [
        each.id for each in removals(backend) if each.event_id == event_id and removal_id in ("", each.id)
    ]
    if not found:
        raise NotFound(f"no event {event_id!r} was removed in the last {DAYS} days")
    as_removed = removed.event(found[0])
    event = _resumed(backend, as_removed)
    with database.writing(FILING):
        if is_free := backend.store.event(event_id) is None:
            backend.archive.put_back(event_id, removed.decisions(found[0]))
            History(database).move(event_id, found[0], LIVE)
            history.record(database, event_id, [Change("restored")])
            removed.delete(event_id, found[0])
            backend.store.restore_event(event)
    if not is_free:
        raise Conflict(f"another event now has the id {event_id!r}: remove that one first")
    _correct_matches(backend, event, after=as_removed.edits[-1].seq)
    return event


def _correct_matches(backend: Backend, event: Definition, after: int) -> None:
    """File a correction for each match whose story changed after this seq, and no longer matches."""
    matches = Matches(backend.database).every(event.id)
    changed = [each.story_id for each in matches if each.seq > after and each.standing and not each.verdict]
    if not changed or event.idle:
        return
    profile = backend.registry.profile
    kept = KeptStories(backend.store, profile.analyser, backend.database)
    stories = {each.seq: each for each in kept.whole(kept.named(changed))}
    decided = Rescorer(backend.store, profile).decide(event, [*stories.values()])
    now = datetime.now(UTC)
    backend.archive.add(
        correction_of(stories[each["seq"]], event, now) for each in decided if each["decision"] == "NO"
    )


def _resumed(backend: Backend, event: Definition) -> Definition:
    """The event's next version, allowing for what has happened since it was removed."""
    if event.analyser != backend.registry.profile.analyser.name:
        event = backend.registry.reweighed(event)
    states = story_states(backend.database, [example.story.id for example in event.given])
    withdrawn = {story_id for story_id, state in states.items() if state.withdrawn}
    seq = backend.store.seq()
    return replace(
        event,
        version=event.version + 1,
        restarts=event.restarts + 1,
        registered=min(event.registered or 0, seq),
        edits=(*event.edits, Edit(seq, ("paused",), event.settings.paused)),
        withdrawn=tuple(sorted(withdrawn | set(event.withdrawn) - states.keys())),
    )
