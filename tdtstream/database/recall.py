"""Reload old matches from the database into the stream's store, which forgets them sooner.

A new version of a story can only be recognised as a correction if the store knows that the story once matched.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from sqlalchemy import select

from tdtstream.core.vectors import Weighed
from tdtstream.database import decisions
from tdtstream.database.base import Database
from tdtstream.database.story_state import StoryState, story_states
from tdtstream.stores.base import Matches, Store, key
from tdtstream.stores.lifecycle import CONTENTS, Lifecycle


def filed_matches(database: Database, story_ids: Iterable[str]) -> dict[str, Matches]:
    """Return the events that have matched each of these stories, for the stories that have a match on file."""
    table, found = decisions.decisions, defaultdict[str, Matches](dict)
    query = select(table.c.packed).where(database.among(table.c.story, story_ids))
    for (packed,) in database.rows(query):
        decision = decisions.unpack_decision(packed)
        if decision["decision"] == "YES" and (event_id := decision["event_id"]):
            events = found[decision["story_id"]]
            events[event_id] = min(decision["seq"], events.get(event_id, decision["seq"]))
    return dict(found)


def recall(database: Database, store: Store, story_ids: Iterable[str]) -> None:
    """Reload into the store what it has forgotten of these stories.

    Call it before admitting the stories, and only from the store's single writer.
    """
    if not (matches := filed_matches(database, story_ids)):
        return
    seq, lives = store.seq(), store.lives(matches)
    remembered = {
        story_id for story_id, life in lives.items() if life.seq > seq - store.limits.remembered // 2
    }
    states = story_states(database, matches.keys() - lives.keys())
    store.put_lives(
        {story_id: _lifecycle(state, seq) for story_id, state in states.items()}
        | {story_id: replace(lives[story_id], seq=seq) for story_id in lives.keys() - remembered}
    )
    store.note_matches(matches)


def recall_late(database: Database, store: Store, filed: Sequence[Weighed]) -> list[Weighed]:
    """Reload the matches of stories that have already been admitted.

    In a cluster, the stream sees a version before the database does. Return the versions that follow a match
    which the store had forgotten. The scorers must check those versions for corrections.
    """
    matches = filed_matches(database, (each.story.id for each in filed))

    def follows(version: Weighed, events: Matches) -> bool:
        return any(seq < version.seq for seq in events.values())

    later = [
        each for each in filed if not each.story.withdrawn and follows(each, matches.get(each.story.id, {}))
    ]
    known = zip(later, store.matches([each.story.id for each in later]), strict=True)
    late = [each for each, events in known if each.kind == "live" or not follows(each, events)]
    store.note_matches({each.story.id: matches[each.story.id] for each in late})
    states = story_states(database, (each.story.id for each in late))
    return [each for each in late if not states[each.story.id].overtakes(each.seq)]


def _lifecycle(state: StoryState, seq: int) -> Lifecycle:
    first, *later = (
        (each.story, key(each.story.id, each.content) % CONTENTS, seq) for each in state.versions
    )
    life = Lifecycle.begun(*first)
    for version in later:
        life = life.changed(*version)
    return life
