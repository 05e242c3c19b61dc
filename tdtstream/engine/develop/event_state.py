"""What the develop stage remembers of one event, and the rules that place a match and judge its facts.

A match is *told* if it was marked `new`, and *alerted* if it was marked `major`.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec

from tdtstream.core.vectors import Vector
from tdtstream.engine.develop.importance import DAY, TOLL_JUMP, Attention
from tdtstream.engine.develop.lead import DEAD, NAME, Fact, Wording
from tdtstream.scoring.compiled.gists import cosines, heaviest_of_sum
from tdtstream.scoring.moments import SAME_SOURCE

FORMAT = 1

JOIN = 0.18
"""A match joins a development if its nearness is above this. See `EventState.compare`."""
PULL = 0.1
"""The power by which a development's number of matches raises its nearness."""
SOON = 0.25
"""In days. Until about then, a headline in other words is more likely a rewrite than a new development."""
BUSY = 8
"""When this many developments have opened within a day, `JOIN` is halved."""

MAX_DEVELOPMENTS = 32
MAX_REPORTS = 32
MAX_OUTLETS = 500
MAX_WITHDRAWN = 32
MAX_PAST_FACTS = 128
CENTROID_TERMS = 192
_KEPT_FOR_BACKFILL = 8
_ID_LENGTH = 16
_TOUCHED = attrgetter("touched")


class Report(msgspec.Struct, array_like=True, gc=False):
    """A match in a development. `story`, `outlet` and `original` are 64-bit keys."""

    story_id: str
    story: int
    seq: int
    outlet: int
    told: bool
    """Whether it was `new`, in this version or an earlier one."""
    embargo: float
    """When it may be passed on, in seconds since 1970; 0 if it has no embargo."""
    original: int
    """The story that it is a copy of, or itself."""
    facts: tuple[tuple[str, int], ...] = ()
    score: float | None = None
    threshold: float | None = None
    major: bool | None = None
    """Whether it was `major`, in this version or an earlier one. None for an example, and in an older saved state."""
    wording: Wording | None = None
    """None for an example, and in an older saved state."""

    @property
    def alerted(self) -> bool:
        """Whether those who get only major alerts know of it. Before there were any, all that was told was sent."""
        return self.told if self.major is None else self.major


class Development(msgspec.Struct, gc=False):
    """One turn of an event."""

    id: str
    opened: float | None
    """In seconds since 1970; None until one of its stories has a time."""
    centroid: Vector
    """The heaviest terms of the sum of its matches' gists. It is not of unit length."""
    touched: int = 0
    """A counter by which the event's developments are ordered from least to most recently used."""
    matches: int = 1
    reports: list[Report] = []
    outlets: dict[int, int] = {}
    """How many of its stories each source has."""
    major: bool = False
    """Whether one of its matches has been major, even if that match is under embargo or has been withdrawn."""
    format: int = FORMAT

    @classmethod
    def opened_by(cls, decision_id: str, time: float | None, gist: Vector) -> "Development":
        return cls(decision_id[:_ID_LENGTH], time, gist)

    def days_from(self, time: float | None) -> float:
        return 0.0 if time is None or self.opened is None else abs(time - self.opened) / DAY

    def add(self, report: Report) -> Report | None:
        """Add a report. If that makes too many, drop one from the middle, untold if possible, and return it."""
        self.reports.append(report)
        if report.outlet in self.outlets or len(self.outlets) < MAX_OUTLETS:
            self.outlets[report.outlet] = self.outlets.get(report.outlet, 0) + 1
        if len(self.reports) <= MAX_REPORTS:
            return None
        middle = MAX_REPORTS // 2
        untold = (
            at for at in range(middle, MAX_REPORTS) if not (self.reports[at].told or self.reports[at].major)
        )
        return self.reports.pop(next(untold, middle))

    def remove(self, report: Report) -> None:
        self.reports.remove(report)
        if self.outlets.get(report.outlet, 0) > 1:
            self.outlets[report.outlet] -= 1
        else:
            self.outlets.pop(report.outlet, None)

    def announced(self, time: float) -> Iterator[Report]:
        """The reports of which people have been told by this time."""
        return (report for report in self.reports if report.told and report.embargo <= time)

    def is_told(self, time: float) -> bool:
        return next(self.announced(time), None) is not None

    def is_alerted(self, time: float) -> bool:
        return any(report.alerted and report.embargo <= time for report in self.reports)

    def sources(self, time: float, joining: int) -> float:
        """Its independent sources by this time, with the outlet that is `joining` it.

        A copy is not a source, and an outlet's further stories count for less than its first.
        """
        by_original = {each.original: each.outlet for each in reversed(self.reports) if each.embargo <= time}
        return float(sum(count**SAME_SOURCE for count in Counter([*by_original.values(), joining]).values()))

    def absorb(self, gist: Vector, time: float | None) -> None:
        self.centroid = heaviest_of_sum(self.centroid, gist, CENTROID_TERMS)
        self.matches += 1
        if self.opened is None:
            self.opened = time


class Summary(msgspec.Struct, gc=False):
    """What is remembered of the event apart from its developments."""

    registered: int | None
    examples: list[int] = []
    withdrawn: list[int] = []
    """The latest matches that were retracted or corrected away. Their copies are never new."""
    unsaid: list[int] = []
    """The names that those matches gave. Such a name is new again if another story gives it."""
    past_facts: list[tuple[str, int]] = []
    """The latest facts that were told in developments which have since been evicted."""
    attention: Attention = msgspec.field(default_factory=Attention)
    format: int = FORMAT

    def withdraw(self, report: Report) -> None:
        self.withdrawn = [*self.withdrawn, report.story][-MAX_WITHDRAWN:]
        self.unsaid = [*self.unsaid, *(term for kind, term in report.facts if kind == NAME)][-MAX_WITHDRAWN:]

    def keep_facts(self, development: Development) -> None:
        told = [fact for report in development.reports if report.told for fact in report.facts]
        others = [fact for fact in self.past_facts if fact not in told]
        self.past_facts = [*others, *dict.fromkeys(told)][-MAX_PAST_FACTS:]


class Comparison(NamedTuple):
    closest: Development | None
    """None if the match opens a development."""
    known: set[int]
    """The terms of the match that some development already has."""
    echo: float = 0.0
    """The sum of its cosines to the developments of the last two days: how much others write of the same."""


class EventState:
    """An event's latest developments. Their number is bounded, so a match costs the same at any age."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.developments: dict[str, Development] = {}

    def place(
        self, gist: Vector, time: float | None, closest: Development | None, opener: str
    ) -> Development:
        """Add a gist to the closest development. If there is none, open one with an id made from the decision's."""
        development = closest or self.developments.get(opener[:_ID_LENGTH])
        if development:
            development.absorb(gist, time)
        else:
            development = Development.opened_by(opener, time, gist)
            self.developments[development.id] = development
        development.touched = max(map(_TOUCHED, self.developments.values())) + 1
        return development

    def find(self, story: int) -> tuple[Development, Report] | None:
        for development in self.developments.values():
            for report in development.reports:
                if report.story == story:
                    return development, report
        return None

    def compare(self, gist: Vector, time: float | None, own: Development | None = None) -> Comparison:
        """Find the development that is nearest to a match's gist, where

            nearness = (cosine to it - background) * its matches ** PULL
                       * (1 - unseen * days / (days + SOON)) / (1 + days)

        `days` is the time since the development opened, and `unseen` the share of the headline's words that are new to
        the event. `background` is the sum of the cosines to the other developments over the number of developments:
        words that run through the whole event do not tell its developments apart.

        `own` is the development of the match's earlier version, or of its original. It is preferred at any age.
        """
        developments = sorted(self.developments.values(), key=_TOUCHED, reverse=True)
        if not developments or not len(gist):
            return Comparison(own, set())
        found, known = cosines(gist, [development.centroid for development in developments])
        ages = [development.days_from(time) for development in developments]
        today = sum(days < 1 for days in ages) if time else 0
        words = [term - 1 for term in gist.terms.tolist() if term % 2]  # the headline's: see `gists.gist`
        unseen = sum(word not in known and word + 1 not in known for word in words) / max(len(words), 1)
        echo = sum(cosine for cosine, days in zip(found, ages, strict=True) if days < 2)
        total, closest, highest = sum(found), None, JOIN / (1 + (today / BUSY) ** 4)
        for development, cosine, days in zip(developments, found, ages, strict=True):
            margin = cosine - (total - cosine) / len(found)
            if development is own and margin >= JOIN:
                return Comparison(own, known, echo)
            fresh = 1 - unseen * days / (days + SOON)
            nearness = fresh * margin * development.matches**PULL / (1 + days)
            if nearness > highest:
                closest, highest = development, nearness
        return Comparison(closest, known, echo)

    def changed_fact(
        self,
        facts: Iterable[Fact],
        development: Development,
        time: float,
        earlier: Report | None,
        known: Collection[int],
    ) -> Fact | None:
        """Return the first fact that people have not been told by this time. `earlier` is the story's last version."""
        for fact in facts:
            if fact.kind != NAME:
                if self._changes_count(fact, development, time, earlier):
                    return fact
            elif not self._has_name(fact.number, time, known):
                return fact
        return None

    def _has_name(self, term: int, time: float, known: Collection[int]) -> bool:
        """Whether people have heard of a name. They have not if only embargoed or withdrawn stories gave it."""
        reports = [each for development in self.developments.values() for each in development.reports]
        if giving := [report for report in reports if (NAME, term) in report.facts]:
            return any(report.embargo <= time for report in giving)
        is_known = term in known or (NAME, term) in self.summary.past_facts
        return is_known and term not in self.summary.unsaid

    def _changes_count(
        self, fact: Fact, development: Development, time: float, earlier: Report | None
    ) -> bool:
        """Whether a count is news: a story's correction of its own figure, a rise, or a stated revision.

        Any other lower figure is taken to come from an outlet that is behind.
        """
        here = _counts([development], fact.kind, time)
        before = dict(earlier.facts).get(fact.kind) if earlier else None
        if before == fact.number:
            return False
        if earlier and before is not None and (earlier.told or here[-1:] == [before]):
            return here[-1:] != [fact.number]
        anywhere = _counts(list(self.developments.values()), fact.kind, time)
        anywhere += [number for kind, number in self.summary.past_facts if kind == fact.kind]
        if fact.number in anywhere:
            return False
        return fact.revised or fact.number > (here[-1] if here else max(anywhere, default=0))

    def overturns_toll(self, facts: Iterable[Fact], time: float) -> bool:
        """Whether a death toll is far above the highest in any major alert so far, or is said to revise that one."""
        toll = next((fact for fact in facts if fact.kind == DEAD), None)
        if toll is None:
            return False
        reports = (report for development in self.developments.values() for report in development.reports)
        alerted = [
            fact for report in reports if report.alerted and report.embargo <= time for fact in report.facts
        ]
        tolls = [number for kind, number in (*alerted, *self.summary.past_facts) if kind == DEAD]
        is_revision = toll.revised and toll.number not in tolls
        return is_revision or toll.number >= TOLL_JUMP * max(tolls, default=0)

    def evictable(self) -> Development | None:
        """Return the development to drop if there are too many: the oldest that has not been used just now."""
        if len(self.developments) <= MAX_DEVELOPMENTS:
            return None
        idle = sorted(self.developments.values(), key=_TOUCHED)[:-_KEPT_FOR_BACKFILL]
        return min(idle, key=lambda each: each.opened or 0.0)


def _counts(developments: Sequence[Development], kind: str, time: float) -> list[int]:
    """The figures that people have been told, the latest last."""
    return [
        number
        for development in developments
        for report in development.announced(time)
        for counted, number in report.facts
        if counted == kind
    ]
