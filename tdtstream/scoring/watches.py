"""Deciding stories for watches: the events that have a query and no examples."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

import msgspec

from tdtstream.core.blank_decision import blank_decision
from tdtstream.core.decision import REJECTED, Decision, decision_id
from tdtstream.core.definition import Definition
from tdtstream.core.event import Settings
from tdtstream.core.query.parser import parse
from tdtstream.core.vectors import Weighed, is_after
from tdtstream.scoring.decisions import show_mention
from tdtstream.scoring.rules import Rules
from tdtstream.text.analyser import Analyser
from tdtstream.text.search.index import QueryIndex
from tdtstream.text.search.mentions import Mention

THRESHOLD = 1.0
"""A story that matches the query scores this much plus its mention's salience. Any other story scores 0."""


class Watch(msgspec.Struct, frozen=True, gc=False):
    """What is needed of a watch's definition to decide a story."""

    id: str
    version: int
    registered: int
    settings: Settings
    rejected: tuple[str, ...]
    """The ids of the stories that a person has said No to."""
    has_rules: bool
    """Whether it can have `objections`."""

    @classmethod
    def of(cls, event: Definition) -> "Watch":
        own, rejected = event.settings, tuple(example.story.id for example in event.negatives)
        has_rules = any((rejected, own.sources, own.exclude_sources, own.require, own.exclude))
        return cls(event.id, event.version, event.registered or 0, own, rejected, has_rules)

    def objections(self, rules: Rules) -> Iterator[str]:
        """Why a story is ruled out, even if it matches the query."""
        yield from rules.by_lists(self.settings)
        if rules.weighed.story.id in self.rejected or rules.weighed.copy_of in self.rejected:
            yield REJECTED


class Watches:
    """Decides each story for any number of watches, which share an index of their queries. Not safe for threads."""

    def __init__(self, analyser: Analyser) -> None:
        self._analyser, self._index = analyser, QueryIndex()
        self._by_id: dict[str, Watch] = {}
        self._by_query: dict[str, dict[str, Watch]] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def put(self, event: Definition) -> None:
        self.remove(event.id)
        typed = event.settings.query
        if typed not in self._by_query:
            self._index.add(typed, parse(typed))
        self._by_id[event.id] = self._by_query.setdefault(typed, {})[event.id] = Watch.of(event)

    def remove(self, event_id: str) -> None:
        if watch := self._by_id.pop(event_id, None):
            typed = watch.settings.query
            del self._by_query[typed][event_id]
            if not self._by_query[typed]:
                del self._by_query[typed]
                self._index.remove(typed)

    def decide(
        self,
        weighed: Weighed,
        everything: bool,
        now: datetime | None,
        decided: Callable[[str, Weighed], bool] | None = None,
    ) -> list[Decision]:
        """Return each YES, and each NO too if `everything`. Watches that have `decided` the story are left out."""
        if weighed.kind == "retraction":
            return []
        rules, mentions = Rules(self._analyser, weighed), {}
        story, queries = rules.mentions, self._index.queries
        for typed in self._index.candidates(story):
            if (found := story.find(queries[typed])) is not None:
                mentions[typed] = story.mention(found)
        due = [
            (watch, mentions.get(typed))
            for typed in (self._by_query if everything else mentions)
            for watch in self._by_query[typed].values()
            if watch.registered < weighed.seq
            and not (watch.settings.expires and is_after(weighed, watch.settings.expires))
            and not (decided and decided(watch.id, weighed))
        ]
        decisions = _decisions(rules, due, now) if due else ()
        return [decision for decision in decisions if everything or decision["decision"] == "YES"]


def decide_watch(analyser: Analyser, event: Definition, story: Weighed, now: datetime | None) -> Decision:
    """Return a YES or a NO for one watch, whenever the story came."""
    rules = Rules(analyser, story)
    return next(_decisions(rules, [(Watch.of(event), rules.mention(event.settings.query))], now))


def _decisions(
    rules: Rules, mentions: Iterable[tuple[Watch, Mention | None]], now: datetime | None
) -> Iterator[Decision]:
    weighed = rules.weighed
    blank, story_id, edition = blank_decision(weighed, now), weighed.story.id, weighed.edition
    edition = edition or weighed.story.content
    for watch, mention in mentions:
        decision = blank.copy()
        decision["id"] = decision_id(watch.id, story_id, edition, weighed.kind)
        decision["event_id"], decision["event_version"] = watch.id, watch.version
        decision["event_name"], decision["tags"] = watch.settings.name or watch.id, [*watch.settings.tags]
        decision["score"] = THRESHOLD + mention.salience if mention else 0.0
        decision["threshold"], decision["scores"] = THRESHOLD, {}
        decision["terms"] = [*mention.words] if mention else []
        if mention and watch.has_rules:
            decision["ruled_out"] = next(watch.objections(rules), None)
        if mention and not decision["ruled_out"]:
            decision["decision"] = "YES"
            show_mention(decision, mention)
        yield decision
