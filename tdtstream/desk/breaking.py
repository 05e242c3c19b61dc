"""The Breaking list: describes the trending storylines, and turns a storyline into an event."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
import numpy as np

from tdtstream.core.errors import NotFound
from tdtstream.core.storyline import Report
from tdtstream.core.vectors import Weighed, time_of
from tdtstream.desk.catalogue import EventSummary
from tdtstream.desk.desk import Desk
from tdtstream.desk.trending import Trend, heat, hottest, trend_of
from tdtstream.reading import event_from
from tdtstream.text.analyser import Analyser
from tdtstream.text.key_names import key_names

_CHART_BARS = 24
_SHORTEST_CHART_SECONDS = 2 * 3_600
_EXAMPLES = 4
_NAMES = 4
_OTHERS = 5
_LATEST = 10
_following = threading.Lock()


class Headline(msgspec.Struct, frozen=True):
    story_id: str
    title: str
    source: str | None
    url: str | None
    time: datetime


class Follower(msgspec.Struct, frozen=True):
    """An event that already follows a storyline."""

    id: str
    name: str


class Storyline(msgspec.Struct, frozen=True):
    """A storyline as the Breaking list shows it. The list is ranked by `heat`.

    `sources` counts the outlets with an original story. `also` names similar storylines that were merged into
    this one. `chart` counts the stories in equal intervals, from `chart_from` to the time of the latest story
    on the wire.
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
    """`now` is the time of the latest story on the wire. `placed` counts the stories that have a storyline."""

    now: datetime
    placed: int
    storylines: list[Storyline]


class Followed(msgspec.Struct, frozen=True):
    """`new` is false if the event already followed the storyline. `filed` counts the matches that were backfilled."""

    event_id: str
    name: str
    new: bool
    filed: int


class Breaking:
    """The Breaking list. Create an instance for each request. It ignores a story until its embargo ends."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._events = desk, desk.catalogue.examples()

    def ranked(self, limit: int) -> Ranking:
        storylines, now = self._storylines(), self._desk.recent.now()
        top = hottest(self._desk.recent, storylines, now.timestamp())[:limit]
        described = (self._described(trend, now.timestamp()) for trend in top)
        return Ranking(now, sum(map(len, storylines.values())), [each for each in described if each])

    def one(self, storyline: str) -> tuple[Storyline, list[Report]]:
        """Describe a storyline, and list its stories in order of time. Raises NotFound.

        `storyline` is the storyline's id, or the id of one of its stories.
        """
        found = self._find(storyline)
        if (described := self._described(found, self._desk.recent.now().timestamp())) is None:
            raise NotFound(f"the stories of storyline {storyline!r} are no longer kept")
        return described, found.reports

    def follow(self, storyline: str, name: str = "") -> Followed:
        """Make an event of a storyline, and backfill it. Raises NotFound.

        `storyline` may also be the id of one of its stories, which stays valid when storylines merge.
        """
        with _following:
            found, self._events = self._find(storyline), self._desk.catalogue.examples()
            for event in self._followers(found):
                return Followed(event.id, event.name, False, 0)
            examples = [each.story for each in self._desk.recent.whole(found.examples(_EXAMPLES))]
            name = name.strip() or examples[0].short_headline()
            draft = event_from({"name": name, "id": "draft", "examples": [story.id for story in examples]})
            registered = self._desk.register_by_name(draft)
        return Followed(registered.id, registered.name, True, len(self._desk.backfill(registered.id)))

    def _storylines(self) -> dict[str, list[Report]]:
        clock = time.time()
        return {
            name: sorted((each for each in reports if each.embargoed <= clock), key=lambda each: each.time)
            for name, reports in self._desk.backend.storylines().items()
        }

    def _find(self, wanted: str) -> Trend:
        storylines, recent = self._storylines(), self._desk.recent
        holders = (
            name for name, reports in storylines.items() if wanted in (one.story_id for one in reports)
        )
        name = wanted if wanted in storylines else next(holders, "")
        listed = (
            each for each in hottest(recent, storylines, recent.now().timestamp()) if name in each.storylines
        )
        if found := next(listed, None) or trend_of(recent, name, storylines.get(name, ())):
            return found
        raise NotFound(f"there is no storyline {wanted!r}: it may have faded, or become part of another")

    def _followers(self, trend: Trend) -> list[Follower]:
        """The events that have a story of the trend as an example, or matched half of its latest stories."""
        story_ids = [report.story_id for report in trend.reports]
        latest, matched = story_ids[-_LATEST:], defaultdict[str, list[int]](list)
        for seqs in self._desk.store.matches(latest):
            for event_id, seq in seqs.items():
                matched[event_id].append(seq)

        def has_matched(event: EventSummary) -> bool:
            if 2 * len(matched.get(event.id, ())) < len(latest):
                return False
            # Matches from before its registration are a backfill's, or those of a removed event with the same id.
            return max(matched[event.id]) > event.registered or bool(
                self._desk.matches.of_stories(event.id, latest)
            )

        every_id = set(story_ids)
        return [Follower(one.id, one.name) for one, ids in self._events if ids & every_id or has_matched(one)]

    def _described(self, found: Trend, now: float) -> Storyline | None:
        """Returns None if its stories are no longer retained."""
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
            followed_by=self._followers(found),
        )


def _headline(weighed: Weighed) -> Headline:
    story = weighed.story
    return Headline(story.id, story.headline, story.source, story.url, time_of(weighed))


def _chart(reports: Sequence[Report], start: float, end: float) -> list[int]:
    counts, _ = np.histogram([min(each.time, end) for each in reports], _CHART_BARS, (start, end))
    return list(map(int, counts))
