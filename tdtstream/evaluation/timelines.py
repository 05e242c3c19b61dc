"""Measure key moments, and major alerts, against timelines that editors wrote, beside baselines."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from statistics import fmean

import msgspec
import numpy as np

from tdtstream.core.decision import Decision
from tdtstream.core.errors import BadInput
from tdtstream.core.profile import Profile
from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus, note
from tdtstream.evaluation.developments import develop_true_matches
from tdtstream.evaluation.protocol import Conditions
from tdtstream.evaluation.rouge import Overlap, Timeline, Tokeniser, alignment_rouge, date_overlap
from tdtstream.evaluation.tables import Table, figure
from tdtstream.reading.references import Reference
from tdtstream.scoring.moments import FITTED, Chooser, Constants, Option, key_moments
from tdtstream.text.analyser import Analyser
from tdtstream.text.dates import mentions, reference_day
from tdtstream.text.language_detection import with_language
from tdtstream.text.sentences import sentences
from tdtstream.text.synopsis import LEAD, Candidate, Synopsis, synopsis_of

MOMENTS, SIMPLE, MAJOR, SPREAD = "key moments", "simple rule", "major", "as many new, evenly spread"

Rule = Callable[[Reference], Timeline]
Overlaps = tuple[Overlap, Overlap, Overlap]
"""Of days, unigrams and bigrams."""


class Figures(msgspec.Struct, frozen=True):
    """Each is the F1 of the mean precision and the mean recall over references."""

    date_f1: float
    rouge_1: float
    rouge_2: float

    @classmethod
    def of(cls, scored: Iterable[Overlaps]) -> "Figures":
        measures = zip(*scored, strict=True)
        return cls(*(Overlap(*map(fmean, zip(*each, strict=True))).f1 for each in measures))


class Measured(msgspec.Struct, frozen=True):
    references: int
    rules: dict[str, Figures]
    alerts: dict[str, Figures]
    """The alerts within each reference's range, taken as a timeline. An event with too few stories has none."""
    events: dict[str, dict[str, Figures]]
    major_share: dict[str, float]
    notes: list[str]

    def tables(self, per_event: bool = False) -> list[Table]:
        events = {
            f"{event}, {rule}": each for event, rules in self.events.items() for rule, each in rules.items()
        }
        shares = [[event, figure(share)] for event, share in self.major_share.items()]
        details = [_table("Each event", events), Table("Matches that are major", ["Event", "Share"], shares)]
        return [
            *(details if per_event else ()),
            _table(f"Timelines, against {self.references:,} references", self.rules),
            *([_table("Alerts, taken as a timeline", self.alerts)] if self.alerts else ()),
        ]


def measure(corpus: Corpus, profile: Profile, conditions: Conditions, given: Sequence[Reference]) -> Measured:
    """Give each rule an event's labelled stories, with a reference's range, number of days and sentences a day."""
    references = [each for each in given if corpus.yes.get(each.event)]
    if not references:
        raise BadInput("no reference timeline names an event that has labelled stories")
    analyser = Analyser.of(profile.analyser)
    stories = {
        event: [with_language(corpus.stories[at], analyser.language) for at in corpus.yes[event]]
        for event in dict.fromkeys(each.event for each in references)
    }
    synopses = {event: [synopsis_of(story, analyser) for story in its] for event, its in stories.items()}
    simple = {event: SimpleRule(its, analyser) for event, its in stories.items()}
    rules: dict[str, Rule] = {
        MOMENTS: lambda reference: by_key_moments(synopses[reference.event], reference),
        SIMPLE: lambda reference: simple[reference.event].timeline(reference),
    }
    matches = develop_true_matches(corpus, profile, conditions)
    alerting: dict[str, Rule] = {
        MAJOR: lambda reference: by_major_alerts(matches[reference.event], reference),
        SPREAD: lambda reference: by_spread_alerts(matches[reference.event], reference),
    }

    tokens = {event: tokeniser(analyser, its[0]) for event, its in stories.items()}

    def compare(rule: Rule, reference: Reference) -> Overlaps:
        return overlaps(rule(reference), reference, tokens[reference.event])

    scores = {
        name: [(each.event, compare(rule, each)) for each in references] for name, rule in rules.items()
    }
    alerted = [each for each in references if each.event in matches]
    return Measured(
        references=len(references),
        rules={name: Figures.of(each for _, each in scored) for name, scored in scores.items()},
        alerts={
            name: Figures.of(compare(rule, each) for each in alerted)
            for name, rule in alerting.items()
            if alerted
        },
        events={
            event: {name: Figures.of(each for its, each in scores[name] if its == event) for name in rules}
            for event in stories
        },
        major_share={event: fmean(each["major"] for each in its) for event, its in matches.items()},
        notes=note(
            "references with no labelled story",
            [repr(each.event) for each in given if each not in references],
        ),
    )


def tokeniser(analyser: Analyser, story: Story) -> Tokeniser:
    """Terms in the story's language, with the profile's stemmer and stop list."""
    return cache(lambda text: analyser.terms(text, story))


def overlaps(made: Timeline, reference: Reference, tokens: Tokeniser) -> Overlaps:
    return date_overlap(made, reference.timeline), *alignment_rouge(made, reference.timeline, tokens)


def by_key_moments(
    synopses: Sequence[Synopsis], reference: Reference, constants: Constants = FITTED
) -> Timeline:
    days = reference.timeline
    moments = key_moments(
        synopses, len(days), reference.sentences_a_day, min(days), max(days), constants=constants
    )
    return _by_day((moment.date, moment.sentence) for moment in moments if moment.date)


class SimpleRule:
    """The baseline: the days that most stories refer to, told by the sentences nearest to each day's centroid.

    A day's candidates are the sentences that refer to it, and the first three of its own and the next day's stories.
    """

    def __init__(self, stories: Iterable[Story], analyser: Analyser) -> None:
        self._references = Counter[date]()
        self._options = defaultdict[date, list[Option]](list)
        for story in stories:
            today, language, referred = (
                reference_day(story.published),
                analyser.language_of(story).code,
                set(),
            )
            for place, text in enumerate(
                sentences(story.text or story.title, len(story.text or story.title))
            ):
                days = {mention.day for mention in mentions(text, today, language)}
                referred |= days
                if days := days | ({today, today - timedelta(1)} if today and place < LEAD else set()):
                    terms = np.unique(np.array(analyser.terms(text, story), np.uint32)).tobytes()
                    for day in days:
                        self._options[day].append(
                            Option(1, Candidate(text, terms, place, (), (), True), story.id)
                        )
            self._references.update(referred)

    def timeline(self, reference: Reference) -> Timeline:
        first, last = min(reference.timeline), max(reference.timeline)
        days = sorted(
            (day for day in self._options if first <= day <= last),
            key=lambda day: (-self._references[day], day),
        )
        chooser = Chooser(option.candidate for options in self._options.values() for option in options)
        return {
            day: [
                each.candidate.text for each in chooser.choose(self._options[day], reference.sentences_a_day)
            ]
            for day in days[: len(reference.timeline)]
        }


def by_major_alerts(matches: Sequence[Decision], reference: Reference) -> Timeline:
    return _by_day((day, match["sentence"]) for day, match in _in_range(matches, reference) if match["major"])


def by_spread_alerts(matches: Sequence[Decision], reference: Reference) -> Timeline:
    """As many `new` matches as there are major ones, at even steps through the stream."""
    dated = _in_range(matches, reference)
    new = [(day, match["sentence"]) for day, match in dated if match["new"]]
    count = min(sum(match["major"] for _, match in dated), len(new))
    return _by_day(new[int((step + 0.5) * len(new) / count)] for step in range(count))


def _in_range(matches: Sequence[Decision], reference: Reference) -> list[tuple[date, Decision]]:
    first, last = min(reference.timeline), max(reference.timeline)
    dated = (
        (datetime.fromisoformat(each["published"]).date(), each) for each in matches if each["published"]
    )
    return [(day, match) for day, match in dated if first <= day <= last]


def _by_day(dated: Iterable[tuple[date, str]]) -> Timeline:
    timeline = defaultdict[date, list[str]](list)
    for day, sentence in dated:
        timeline[day].append(sentence)
    return timeline


def _table(title: str, rows: Mapping[str, Figures]) -> Table:
    cells = [[name, *map(figure, msgspec.structs.astuple(row))] for name, row in rows.items()]
    return Table(title, ["Rule", "Date F1", "ROUGE-1", "ROUGE-2"], cells)
