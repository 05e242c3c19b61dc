"""Groups a watch's mentions into happenings, ranks them, and turns a happening into an event."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
from more_itertools import map_reduce, unique_everseen
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from tdtstream.core.days import local_day
from tdtstream.core.definition import Definition
from tdtstream.core.errors import BadInput
from tdtstream.core.query.parser import parse
from tdtstream.core.query.tree import phrases
from tdtstream.core.story import Story
from tdtstream.core.vectors import Vector, Weighed, time_of
from tdtstream.database.match import Match
from tdtstream.database.matches import Days
from tdtstream.desk.breaking import Followed, Follower
from tdtstream.desk.desk import Desk
from tdtstream.reading import event_from
from tdtstream.scoring.compiled.neighbours import heaviest
from tdtstream.scoring.formulas import Floats
from tdtstream.scoring.matrix import Matrix
from tdtstream.text.analyser import Analyser

MOST_GROUPED = 1_000
_LEAST_SIMILARITY = 0.12
"""A lower value merges different news in full articles. A higher one splits the same news in headlines."""
_QUERY_WEIGHT = 0.4
"""Every mention has the query's words. At their full weight, a rare name would join unrelated short stories."""
_HALVING_DAYS = 14
"""Two stories this far apart in time count as half as similar."""
_REPEAT_EXPONENT = 0.75
_EXAMPLES = 4
_CACHED = 32
_DAY = timedelta(days=1)
_following = threading.Lock()


@dataclass(frozen=True)
class Happening:
    """Mentions that report the same thing.

    The first mention is the highest-scoring of the more typical half. The others follow, the most typical
    first. Embargoed mentions come last.
    """

    mentions: list[Match]
    followed_by: list[Follower]
    """The events that have one of its stories as an example."""

    @property
    def first(self) -> datetime:
        return min(match.time for match in self.mentions)

    @property
    def last(self) -> datetime:
        return max(match.time for match in self.mentions)

    @property
    def sources(self) -> list[str]:
        return list(unique_everseen(filter(None, (match.outlet for match in self.mentions)), str.casefold))

    @property
    def examples(self) -> list[str]:
        """The ids of the stories that would define it as an event."""
        free = unique_everseen((each for each in self.mentions if not each.embargoed), lambda it: it.original)
        return [match.story_id for match in free][:_EXAMPLES]

    def weight(self, days: Days) -> float:
        """Σ over outlets of (Σ its mentions' scores)^0.75, where a copy adds nothing.

        That is halved if its last mention came a quarter of the period before the period's end.
        """
        by_outlet = defaultdict[str, float](float)
        for match in unique_everseen(self.mentions, lambda match: match.original):
            by_outlet[match.outlet.casefold()] += match.decision["score"] or 1
        age = max((days.last - local_day(self.last, days.zone)).days, 0)
        length = (days.last - days.first).days + 1
        return float(sum(each**_REPEAT_EXPONENT for each in by_outlet.values()) / (1 + 4 * age / length))


def happenings(desk: Desk, event: Definition, days: Days, source: str | None = None) -> list[Happening]:
    """Group the latest MOST_GROUPED standing matches of these days into happenings, the weightiest first.

    With `source`, only that outlet's matches are grouped.
    """
    matches, outlets = desk.matches, None
    if source is not None:
        outlets = [each for each in matches.by_outlet(event.id, days) if each.casefold() == source.casefold()]
    found = matches.standing_on(event.id, days, MOST_GROUPED, outlets)
    found.sort(key=lambda match: (not match.leads_copies, match.seq))
    copies = {same[0].story_id: same for same in map_reduce(found, lambda match: match.original).values()}
    versions = tuple((story_id, same[0].seq) for story_id, same in copies.items())
    followers = map_reduce(
        ((story_id, each) for each, ids in desk.catalogue.examples() for story_id in ids),
        lambda pair: pair[0],
        lambda pair: Follower(pair[1].id, pair[1].name),
    )
    ranked = []
    for group in _grouped(desk, event.settings.query, versions):
        typical = (copies[story_id][0] for story_id in group[: (len(group) + 1) // 2])
        lead = max(typical, key=lambda match: match.decision["score"] or 0).story_id
        mentions = [match for story_id in unique_everseen([lead, *group]) for match in copies[story_id]]
        following = (each for match in mentions for each in followers.get(match.story_id, ()))
        mentions.sort(key=lambda match: bool(match.embargoed))
        ranked.append(Happening(mentions, list(unique_everseen(following))))
    return sorted(ranked, key=lambda each: (each.weight(days), each.last), reverse=True)


def follow(desk: Desk, story_ids: Sequence[str]) -> Followed:
    """Make an event of a happening's examples and backfill it, unless an event has one of them. Raises NotFound."""
    if not story_ids:
        raise BadInput("a happening needs a story to be followed by")
    with _following:
        for event, example_ids in desk.catalogue.examples():
            if example_ids.intersection(story_ids):
                return Followed(event.id, event.name, False, 0)
        name = desk.story(story_ids[0]).story.short_headline()
        registered = desk.register_by_name(event_from({"id": "draft", "name": name, "examples": story_ids}))
    return Followed(registered.id, registered.name, True, len(desk.backfill(registered.id)))


@lru_cache(_CACHED)
def _grouped(desk: Desk, query: str, versions: tuple[tuple[str, int], ...]) -> list[list[str]]:
    """Cluster stories by average linkage. Each group begins with the story that is closest to the others."""
    stories = desk.recent.named(story_id for story_id, _ in versions)
    groups = []
    if len(stories) > 1:
        similarities = _similarities(desk, query, stories)
        tree = linkage(squareform(np.maximum(1 - similarities, 0), checks=False), "average")
        labels = fcluster(tree, 1 - _LEAST_SIMILARITY, "distance")
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            closeness = similarities[np.ix_(members, members)].sum(axis=1).round(6)
            groups.append([stories[at].story.id for at in members[np.argsort(-closeness, kind="stable")]])
    placed = {story_id for group in groups for story_id in group}
    return groups + [[story_id] for story_id, _ in versions if story_id not in placed]


def _similarities(desk: Desk, query: str, stories: Sequence[Weighed]) -> Floats:
    """The cosines between the stories, lowered by the time between them."""
    words = " ".join(phrase.typed for phrase in phrases(parse(query))) if query else ""
    analyser, languages = Analyser.of(desk.profile.analyser), {each.story.lang for each in stories}
    asked = [term for lang in languages for term in analyser.spellings(Story("", text=words, lang=lang))]
    vectors = [heaviest(_discounted(each.vector, asked)) for each in stories]
    days = np.array([time_of(each).timestamp() for each in stories]) / _DAY.total_seconds()
    apart: Floats = np.abs(days[:, None] - days)
    return Matrix(vectors).cosines(vectors) / (1 + apart / _HALVING_DAYS)


def _discounted(vector: Vector, terms: Sequence[int]) -> Vector:
    weights = vector.weights.copy()
    weights[np.isin(vector.terms, terms)] *= _QUERY_WEIGHT
    return Vector(vector.packed_terms, (weights / (np.linalg.norm(weights) or 1)).tobytes())
