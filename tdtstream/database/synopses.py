"""Keep a synopsis of the current version of each story that is a match. Key moments are chosen from these synopses."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace
from sqlalchemy import Connection, exists, select

from tdtstream.database.base import Database
from tdtstream.database.match import Match
from tdtstream.database.match_tables import matches, synopses
from tdtstream.database.stories import Stories
from tdtstream.database.story_state import version_in
from tdtstream.text.analyser import Analyser
from tdtstream.text.language_detection import with_language
from tdtstream.text.synopsis import Synopsis, synopsis_of


def update_synopses(
    database: Database, analyser: Analyser, story_ids: Collection[str], current: Iterable[Match]
) -> None:
    """Bring these stories' synopses up to date, given every event's matches of them.

    Until a version's text is on file, the headline and the sentence of its decision stand in.
    """
    by_story = {match.story_id: match for match in sorted(current, key=lambda match: match.seq)}
    query = select(synopses.c.packed, synopses.c.seq).where(
        database.among(synopses.c.story, by_story), synopses.c.from_text
    )
    done = {(Synopsis.unpack(packed).story_id, seq) for packed, seq in database.rows(query)}
    wanted = {key: match for match in by_story.values() if (key := (match.story_id, match.seq)) not in done}
    texts = Stories(database).whole(story_id for story_id, _ in wanted) if wanted else {}
    rows = []
    for key, match in wanted.items():
        decided = version_in(match.decision)
        story = texts.get(key) or with_language(
            replace(decided.story, text=match.decision.get("sentence", "")), analyser.language
        )
        packed = synopsis_of(story, analyser, match.time).pack()
        rows.append({"story": story.id, "seq": match.seq, "from_text": key in texts, "packed": packed})
    outdated = (set(story_ids) - by_story.keys()) | {story_id for story_id, _ in wanted}
    with database.writing() as sql:
        if outdated:
            sql.execute(synopses.delete().where(database.among(synopses.c.story, outdated)))
        if rows:
            sql.execute(synopses.insert(), rows)


def delete_synopses_of_event(sql: Connection, event_id: str) -> None:
    """Delete the synopses that no other event needs. Call it before the event's matches are deleted."""
    own = select(matches.c.story).where(matches.c.event == event_id)
    shared = exists().where(matches.c.story == synopses.c.story, matches.c.event != event_id)
    sql.execute(synopses.delete().where(synopses.c.story.in_(own), ~shared))
