"""Write alerts, digests and briefings for people: as plain text within a receiver's size limit, and as HTML."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import MAXYEAR, MINYEAR, UTC, datetime, tzinfo
from itertools import filterfalse
from operator import itemgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from more_itertools import map_reduce
from msgspec.structs import replace

from tdtstream.alerts.endpoints import BriefingTimes
from tdtstream.briefing.editing import laid_out, ranked, without_repeats
from tdtstream.briefing.model import Briefing, BriefingItem, relevance_of, weight_of
from tdtstream.briefing.writing import as_html, as_lines, document, one_line
from tdtstream.core.addresses import development_path, is_web_address, link_from
from tdtstream.core.days import is_date_only, local_day
from tdtstream.core.decision import NOT_DECIDED, Decision, headline_and_sentence
from tdtstream.core.lengths import BRIEFING_LENGTH
from tdtstream.core.outlets import outlet_of
from tdtstream.core.vectors import when

DIGEST_STORIES = 10

_SHORT_SUBJECT = 120
_LONG_MESSAGE = 10_000
"""A service that takes fewer characters gets a briefing in parts, the main items first, and so needs no summary."""
_REPEAT = 0.1
"""The factor on the weight of a match that says nothing new."""
_TAKES_BACK = ("correction", "successor")
_REMARKS = {
    "update": "updated",
    "correction": "corrected, no longer a match",
    "successor": "in place of a story that was taken back",
}


class Text(NamedTuple):
    lines: list[str]
    """The first line serves as a subject."""
    html: Callable[[], str]
    """Writes the same message as a web page, for mail."""
    deferred: frozenset[str] = frozenset()
    """The ids of the decisions that are left for a later part of a briefing, or for another digest."""


class Formatter:
    """`escape` stops a service from reading markup or mentions into a text. `fits` tests the service's size limit."""

    def __init__(
        self,
        desk_url: str = "",
        escape: Callable[[str], str] = str,
        fits: Callable[[list[str]], bool] = lambda lines: True,
        briefing: BriefingTimes | None = None,
    ) -> None:
        self._desk, self._escape, self._fits = desk_url.rstrip("/") or None, escape, fits
        self._zone: tzinfo = ZoneInfo(briefing.time_zone) if briefing else UTC
        self._length = briefing.length if briefing else BRIEFING_LENGTH

    def format(self, decisions: list[Decision], reason: str | None) -> Text:
        """Format one decision or, given a reason, several.

        To fit, a briefing defers stories to a later part, a digest shows fewer headlines, and an alert is shortened.
        """
        if reason == "briefing":
            return self._first_part(decisions)
        if reason:
            digests = (self._digest(decisions, reason, most) for most in range(DIGEST_STORIES, 0, -1))
            fitting = (each for each in digests if self._fits(each.lines))
            text = next(fitting, None) or self._digest(decisions, reason, 1)
        else:
            text = self._alert(decisions[0])
        return text._replace(lines=self._shortened(text.lines))

    def _shortened(self, lines: list[str]) -> list[str]:
        """Drop lines from the end, and then cut the subject. Keep the story's link whole if there is room for it."""
        subject, *body = lines
        kept = [
            line for line in body if is_web_address(line) and self._fits([subject[:_SHORT_SUBJECT], line])
        ][:1]
        while body != kept and not self._fits([subject, *body]):
            body.remove(next((line for line in reversed(body) if line not in kept), body[-1]))
        while len(subject) > 1 and not self._fits([subject, *body]):
            subject = subject[:-2] + "…"
        return [subject, *body]

    def _alert(self, decision: Decision) -> Text:
        headline = _headline(decision)
        if decision["kind"] == "retraction":
            label = written_label = "Retracted"
            sentence, byline, link, desk_link = "", "", "", ""
        else:
            remark = _in_brackets(_remark(decision))
            label, written_label = _event(decision) + remark, self._escape(_event(decision)) + remark
            sentence, byline = _sentence(decision), _byline(decision, self._zone)
            link, desk_link = (
                link_from(decision["url"]),
                self._desk_link(decision["event_id"], decision.get("development")),
            )
        body = [self._escape(sentence), self._escape(byline), link, desk_link and f"On the desk: {desk_link}"]
        links = [("Read the story", link), ("See all coverage", desk_link)]
        return Text(
            [f"{written_label}: {self._escape(headline)}", *filter(None, body)],
            lambda: document(
                "alert.html", headline, label=label, sentence=sentence, byline=byline, links=links
            ),
        )

    def _desk_link(self, event_id: str | None, development: str | None = None) -> str:
        return self._desk + development_path(event_id or "", development) if self._desk else ""

    def _digest(self, decisions: list[Decision], reason: str, most: int) -> Text:
        """Show `most` headlines: the best-scoring ones of the events with the most alerts.

        Corrections and changed facts are never merely counted. They take up to half the room, and the rest of them are
        left for another digest.
        """
        most_changes = most if all(map(_changes_the_news, decisions)) else max(most // 2, 1)
        deferred = frozenset(each["id"] for each in list(filter(_changes_the_news, decisions))[most_changes:])
        decisions = [each for each in decisions if each["id"] not in deferred]
        ordered = sorted(decisions, key=lambda each: (_is_outdated_copy(each), -(each["score"] or 0)))
        changes, others = (
            list(filter(_changes_the_news, ordered)),
            _busiest_first([*filterfalse(_changes_the_news, ordered)]),
        )
        room = most - len(changes)
        shown = changes + [each for own in others[:room] for each in own[: room // len(others[:room])]]
        totals = Counter(each["event_id"] for each in decisions)
        subject = f"{len(decisions):,} {'delayed' if reason == 'backlog' else 'more'} alerts"
        lines = [subject]
        for event_id, stories in map_reduce(shown, itemgetter("event_id")).items():
            lines.append(f"{self._escape(_event(stories[0]))} ({totals[event_id]:,})")
            for each in stories:
                headline = self._escape(_headline(each)) + _in_brackets(_remark(each))
                lines.append(f"• {headline} {link_from(each['url'])}".rstrip())
            lines += [f"On the desk: {self._desk_link(event_id)}"] if self._desk else []
        return Text(
            lines + _not_shown(len(decisions) - len(shown)),
            lambda: as_html(
                replace(self._briefing(shown, decisions), title=subject, top=[]), self._desk, subject
            ),
            deferred,
        )

    def _first_part(self, decisions: list[Decision]) -> Text:
        """Choose a briefing's stories, and write as many as fit. Whoever has a story is always shown its correction.

        The first part also counts the stories that were not chosen, so the later parts have only chosen stories.
        """
        items = _items(decisions, self._zone)
        by_item = {id(item): decision for item, decision in zip(items, decisions, strict=True)}
        best = [by_item[id(item)] for item in ranked(without_repeats(items))[: self._length]]
        owed = [each for each in decisions if each["kind"] in _TAKES_BACK]
        by_id = {each["id"]: each for each in best + owed}
        chosen, omitted = list(by_id.values()), [each for each in decisions if each["id"] not in by_id]
        has_room_for_top = self._fits(["x" * _LONG_MESSAGE])
        for count in range(len(chosen), 0, -1):
            briefing = self._briefing(chosen[:count], chosen[:count] + omitted)
            briefing = briefing if has_room_for_top else replace(briefing, top=[])
            lines = as_lines(briefing, self._desk, self._escape)
            lines += [f"{len(chosen) - count} more to follow"] if count < len(chosen) else []
            if self._fits(lines):
                break
        else:
            lines = self._shortened(self._alert(chosen[0]).lines + _not_shown(len(omitted)))
        deferred = frozenset(each["id"] for each in chosen[count:])
        return Text(lines, lambda: as_html(briefing, self._desk), deferred)

    def _briefing(self, shown: list[Decision], covered: list[Decision]) -> Briefing:
        """`covered` are the decisions that are `shown`, and those that are only counted."""
        names = {each["event_id"] or "": _event(each) for each in covered}
        totals = Counter(each["event_id"] or "" for each in covered)
        items = _items(shown, self._zone)
        title = _title(
            names[event_id] for event_id in dict.fromkeys([*(item.event_id for item in items), *names])
        )
        days = min(item.day for item in items), max(item.day for item in items)
        return laid_out(title, days, self._zone, items, names, totals)


def _title(names: Iterable[str]) -> str:
    first, *others = names
    return f"{first} and {len(others):,} more event{'s' * (len(others) > 1)}" if others else first


def _items(decisions: list[Decision], zone: tzinfo) -> list[BriefingItem]:
    """A new match changes a fact if an earlier match opened its development."""
    latest_first = sorted(decisions, key=lambda each: -each["seq"])
    openers = {(each["event_id"], each.get("development")): each for each in latest_first}
    return [
        _item(
            each,
            zone,
            each.get("new", False) and openers[each["event_id"], each.get("development")] is not each,
        )
        for each in decisions
    ]


def _item(decision: Decision, zone: tzinfo, changes_a_fact: bool) -> BriefingItem:
    published, arrived, embargo_end = (
        datetime.fromisoformat(time) if time else None
        for time in (decision["published"], decision["arrived_at"], decision["embargoed"])
    )
    time, is_later_version = when(published, arrived), decision["kind"] in ("update", "correction")
    outlets, major = decision.get("outlets", 1), decision.get("major", False)
    weight = weight_of(decision, outlets=outlets, major=major, changes_a_fact=changes_a_fact)
    return BriefingItem(
        event_id=decision["event_id"] or "",
        development=decision.get("development"),
        changes_a_fact=changes_a_fact,
        time=time,
        day=local_day(max(filter(None, (time, embargo_end, arrived if is_later_version else None))), zone),
        headline=_headline(decision),
        sentence=_sentence(decision),
        story_id=decision["story_id"],
        source=decision["source"],
        url=decision["url"],
        outlets=list(filter(None, [one_line(outlet_of(decision["source"], decision["url"]), 60)])),
        weight=0 if _is_outdated_copy(decision) else weight * (1 if decision.get("new", True) else _REPEAT),
        relevance=relevance_of(decision),
        remark=_remark(decision),
    )


def _event(decision: Decision) -> str:
    return one_line(decision["event_name"] or decision["event_id"] or "Breaking", 100)


def _headline(decision: Decision) -> str:
    return one_line(headline_and_sentence(decision)[0], 300) or f"story {one_line(decision['story_id'], 100)}"


def _sentence(decision: Decision) -> str:
    return one_line(headline_and_sentence(decision)[1], 400)


def _byline(decision: Decision, zone: tzinfo) -> str:
    """The source, the date, and the reason for the alert."""
    outlets, terms = decision.get("outlets"), ", ".join(decision["terms"][:6])
    reason = (
        f"{outlets:,} outlet{'s' * (outlets > 1)}" if outlets else terms and f"matched {one_line(terms, 120)}"
    )
    if outlets and outlets > 1 and decision.get("major") and not decision.get("new"):
        reason = f"now reported by {reason}"
    source = one_line(decision["source"] or "", 60)
    return " · ".join(
        filter(None, [source, _date(decision["published"] or decision["arrived_at"], zone), reason])
    )


def _busiest_first(decisions: list[Decision]) -> list[list[Decision]]:
    """Group decisions by event, the largest group first. A group that has only outdated copies comes last."""
    by_event = defaultdict(list)
    for decision in decisions:
        by_event[decision["event_id"]].append(decision)
    return sorted(by_event.values(), key=lambda group: (all(map(_is_outdated_copy, group)), -len(group)))


def _changes_the_news(decision: Decision) -> bool:
    """Whether an alert replaces something that the reader may have been told."""
    is_changed_fact = decision["kind"] == "update" and decision.get("new", False)
    return is_changed_fact or decision["kind"] in _TAKES_BACK


def _is_outdated_copy(decision: Decision) -> bool:
    return decision.get("original_corrected", False)


def _remark(decision: Decision) -> str:
    if _is_outdated_copy(decision) and decision["decision"] == "YES":
        return "a copy of a story that has since been corrected"
    if decision["kind"] == "correction" and decision["ruled_out"] in NOT_DECIDED:
        return "corrected"
    return _REMARKS.get(decision["kind"], "")


def _in_brackets(remark: str) -> str:
    return remark and f" ({remark})"


def _not_shown(count: int) -> list[str]:
    return [f"and {count:,} not shown"] if count > 0 else []


def _date(time: str | None, zone: tzinfo) -> str:
    if not time:
        return ""
    moment = datetime.fromisoformat(time).astimezone(UTC)
    if is_date_only(moment):
        return f"{moment.day} {moment:%b %Y}"
    moment = moment.astimezone(zone) if MINYEAR < moment.year < MAXYEAR else moment
    return f"{moment.day} {moment:%b %Y, %H:%M %Z}"
