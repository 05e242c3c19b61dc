"""Breaking now: the storylines that independent sources are taking up fastest, and following one."""

import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
import numpy as np

from tdtstream.core.errors import NotFound
from tdtstream.core.storyline import Report
from tdtstream.core.vectors import Weighed
from tdtstream.desk.desk import Desk
from tdtstream.desk.followers import Follower, Followers
from tdtstream.desk.naming import free_id, suggested_name
from tdtstream.desk.trending import Happening, happening, heat, hottest
from tdtstream.engine.rescore.recent import time_of
from tdtstream.reading import event_from
from tdtstream.text.analyser import Analyser
from tdtstream.text.key_names import key_names

BARS = 24
_SHORTEST_CHART_SECONDS = 2 * 3_600
_EXAMPLES = 4
_NAMES = 4
_OTHERS = 5


class Headline(msgspec.Struct, frozen=True):
    story_id: str
    title: str
    source: str | None
    url: str | None
    time: datetime


class Storyline(msgspec.Struct, frozen=True):
    """`sources` counts the outlets with a story that is no copy, and `heat` is what it is ranked by.

    `also` are storylines so like it that they are counted in. `chart` counts its stories in equal steps from
    `chart_from` to the time that the wire has reached.
    """

    storyline: str
    also: list[str]
    headline: Headline
    names: list[str]
    heat: float
    stories: int
    sources: int
    outlets: list[str]
    first_report: Headline
    others: list[Headline]
    chart: list[int]
    chart_from: datetime
    followed_by: list[Follower]


class Ranking(msgspec.Struct, frozen=True):
    """`now` is the time that the wire has reached, and `placed` how many stories have a storyline."""

    now: datetime
    placed: int
    storylines: list[Storyline]


class Followed(msgspec.Struct, frozen=True):
    """Unless `new`, the event followed the storyline already. `filed` counts the earlier matches that were found."""

    event_id: str
    name: str
    new: bool
    filed: int


class Breaking:
    """A story under embargo has no part in any of it until the embargo ends. Safe for threads."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._followers = desk, Followers(desk)
        self._following = threading.Lock()

    def ranked(self, limit: int) -> Ranking:
        storylines, now = self._storylines(), self._desk.recent.now()
        top = hottest(self._desk.recent, storylines, now.timestamp())[:limit]
        followers = self._followers.of([[report.story_id for report in each.reports] for each in top])
        described = (self._described(*pair, now.timestamp()) for pair in zip(top, followers, strict=True))
        return Ranking(now, sum(map(len, storylines.values())), [each for each in described if each])

    def follow(self, storyline: str, name: str = "") -> Followed:
        """Make an event of a storyline, and file its earlier matches. Raises NotFound.

        The id of any of its stories will do too, and stays right when storylines merge.
        """
        with self._following:
            found = self._find(storyline)
            for event in self._followers.of([[report.story_id for report in found.reports]])[0]:
                return Followed(event.id, event.name, False, 0)
            examples = [each.story for each in self._desk.recent.whole(found.examples(_EXAMPLES))]
            name = name.strip() or suggested_name(examples[0])
            given = {"id": free_id(self._desk, name), "name": name, "examples": [one.id for one in examples]}
            registered = self._desk.register(event_from(given))
        return Followed(registered.id, registered.name, True, len(self._desk.backfill(registered.id)))

    def _storylines(self) -> dict[str, list[Report]]:
        clock = time.time()
        return {
            name: sorted((each for each in reports if each.embargoed <= clock), key=lambda each: each.time)
            for name, reports in self._desk.backend.storylines().items()
        }

    def _find(self, wanted: str) -> Happening:
        storylines, recent = self._storylines(), self._desk.recent
        holders = (
            name for name, reports in storylines.items() if wanted in (one.story_id for one in reports)
        )
        name = wanted if wanted in storylines else next(holders, "")
        listed = (
            each for each in hottest(recent, storylines, recent.now().timestamp()) if name in each.storylines
        )
        if found := next(listed, None) or happening(recent, name, storylines.get(name, ())):
            return found
        raise NotFound(f"there is no storyline {wanted!r}: it may have faded, or become part of another")

    def _described(self, found: Happening, followers: list[Follower], now: float) -> Storyline | None:
        """None if its stories have left the store meanwhile."""
        recent, reports = self._desk.recent, found.reports
        own = [report for report in reports if not report.copy]
        central = recent.whole(found.central_first())
        if not central:
            return None
        first = next(iter(recent.whole(recent.named([own[0].story_id]))), None) or min(central, key=time_of)
        weights = dict(zip(found.centroid.terms.tolist(), found.centroid.weights.tolist(), strict=True))
        analyser = Analyser.of(self._desk.profile.analyser)
        start = min(reports[0].time, now - _SHORTEST_CHART_SECONDS)
        return Storyline(
            storyline=found.storylines[0],
            also=found.storylines[1:],
            headline=_headline(central[0]),
            names=key_names(analyser, [each.story for each in central], weights, _NAMES),
            heat=round(heat(reports, now), 3),
            stories=len(reports),
            sources=len({report.outlet for report in own}),
            outlets=list(dict.fromkeys(report.outlet for report in reports if report.outlet)),
            first_report=_headline(first),
            others=[_headline(each) for each in sorted(central[1:], key=time_of, reverse=True)[:_OTHERS]],
            chart=_chart(reports, start, now),
            chart_from=datetime.fromtimestamp(start, UTC),
            followed_by=followers,
        )


def _headline(weighed: Weighed) -> Headline:
    story = weighed.story
    return Headline(story.id, story.headline, story.source, story.url, time_of(weighed))


def _chart(reports: Sequence[Report], start: float, end: float) -> list[int]:
    counts, _ = np.histogram([min(each.time, end) for each in reports], BARS, (start, end))
    return list(map(int, counts))
