"""An event's key moments, chosen from the synopses of its standing matches and from its examples."""

import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import func, select, true

from tdtstream.core.analysis import AnalyserSettings
from tdtstream.core.definition import Definition
from tdtstream.core.story import Story
from tdtstream.database.base import Database
from tdtstream.database.match import Match
from tdtstream.database.match_tables import matches, synopses
from tdtstream.database.matches import Matches
from tdtstream.database.stories import Stories
from tdtstream.database.story_state import story_states
from tdtstream.scoring.moments import Moment, key_moments
from tdtstream.text.analyser import Analyser
from tdtstream.text.language_detection import with_language
from tdtstream.text.synopsis import Synopsis, synopsis_of

MOST_MATCHES = 10_000
"""An event with more standing matches is represented by a random sample of this size."""
_CACHED = 256
_DAY = 86_400


class KeyMoment(NamedTuple):
    """A `Moment`, with the story that its sentence is from."""

    date: date | None
    sentence: str
    story_id: str
    weight: float
    rank: int
    match: Match | None
    """None if the sentence is from an example that is not a match."""
    example: Story | None
    """The example that the sentence is from, if `match` is None."""

    @property
    def development(self) -> str | None:
        return self.match.development if self.match else None

    @property
    def reported(self) -> datetime | None:
        """The time of its story."""
        return self.match.time if self.match else self.example.published if self.example else None


def event_moments(
    database: Database,
    analyser: AnalyserSettings,
    event: Definition,
    days: int = 20,
    sentences: int = 1,
    first: date | None = None,
    last: date | None = None,
    zone: tzinfo = UTC,
) -> list[KeyMoment]:
    """Return the moments in date order, as `key_moments` does. Raises BadInput as it does, too.

    Only what may be shown counts: matches that stand and are not embargoed, and the event's examples. The result is
    cached until one of those changes. Call `Archive.follow_events` first, so that the latest verdicts apply.
    """
    read = Matches(database)
    totals, examples = read.totals(event.id), {story.id: story for story in _examples(database, event)}
    held = select(func.count()).where(matches.c.event == event.id, matches.c.embargoed > time.time())
    # Earlier stories tell little about a range, so a sample leaves them out.
    since = _seconds(first) - 2 * _DAY if first and totals.standing > MOST_MATCHES else None
    source = _Source(database, event.id, since, (event.registered, totals, database.value(held)))
    of_examples = tuple(_example_synopsis(story, analyser) for story in examples.values())
    moments = _chosen(source, of_examples, days, sentences, first, last, zone)
    found = read.of_stories(event.id, {moment.story_id for moment in moments})
    return [
        KeyMoment(
            each.date,
            each.sentence,
            each.story_id,
            each.weight,
            each.rank,
            match,
            examples.get(each.story_id),
        )
        for each in moments
        if (match := found.get(each.story_id)) or each.story_id in examples
    ]


class _Source(NamedTuple):
    """Which synopses to read. It is part of the cache's key."""

    database: Database
    event_id: str
    since: float | None
    state: object
    """A value that changes whenever the matches that may be shown change, and so invalidates the cache."""

    def read(self) -> list[Synopsis]:
        """Read up to MOST_MATCHES synopses. Story keys are hashes, so the lowest ones are a stable random sample."""
        chosen = select(matches.c.story).where(
            matches.c.event == self.event_id,
            matches.c.standing == true(),
            func.coalesce(matches.c.embargoed, 0) <= time.time(),
        )
        chosen = chosen if self.since is None else chosen.where(matches.c.time >= self.since)
        sample = chosen.order_by(matches.c.story).limit(MOST_MATCHES).subquery()
        query = select(synopses.c.packed).join(sample, sample.c.story == synopses.c.story)
        return [Synopsis.unpack(packed) for (packed,) in self.database.rows(query)]


@lru_cache(_CACHED)
def _chosen(
    source: _Source,
    examples: tuple[Synopsis, ...],
    days: int,
    sentences: int,
    first: date | None,
    last: date | None,
    zone: tzinfo,
) -> list[Moment]:
    return key_moments([*source.read(), *examples], days, sentences, first, last, zone)


def _examples(database: Database, event: Definition) -> Iterator[Story]:
    """Yield the current version of each example that may be shown, except those that are also matches."""
    given = {each.story.id: each.story for each in event.examples}
    left_out = {*event.withdrawn, *(each.story.id for each in event.negatives)}
    ids = given.keys() - left_out - Matches(database).of_stories(event.id, given).keys()
    states = story_states(database, ids)
    corrected = Stories(database).whole(story_id for story_id, state in states.items() if state.corrected)
    for story_id in sorted(ids):
        story = given[story_id]
        if state := states.get(story_id):
            if state.withdrawn or state.original_withdrawn or state.original_corrected:
                continue
            story = corrected.get((story_id, state.latest.seq), story)
        embargo = state.embargoed if state else story.embargoed
        if not (story.withdrawn or (embargo and embargo > datetime.now(UTC))):
            yield story


@lru_cache(_CACHED)
def _example_synopsis(story: Story, settings: AnalyserSettings) -> Synopsis:
    analyser = Analyser.of(settings)
    return synopsis_of(with_language(story, analyser.language), analyser)


def _seconds(day: date) -> float:
    return (day - date(1970, 1, 1)).total_seconds()
