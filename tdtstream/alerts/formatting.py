"""Write alerts, digests and briefings as plain text for people, within the size that a receiver accepts."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import quote

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.decision import NOT_DECIDED, Decision, headline_and_sentence

DIGEST_STORIES = 10
BRIEFING_STORIES = 30

_SHORT_SUBJECT = 120
_BREAKS_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_REMARKS = {
    "update": " (updated)",
    "correction": " (corrected, no longer a match)",
    "successor": " (in place of a story that was taken back)",
}


class Text(NamedTuple):
    lines: list[str]
    """The first line serves as a subject."""
    deferred: set[str]
    """The ids of the decisions that are left for a later part of a briefing."""


class Formatter:
    """`escape` stops a service from reading markup or mentions into a text. `fits` tests the service's size limit."""

    def __init__(
        self,
        desk_url: str = "",
        escape: Callable[[str], str] = str,
        fits: Callable[[list[str]], bool] = lambda lines: True,
    ) -> None:
        self._desk, self._escape, self._fits = desk_url.rstrip("/"), escape, fits

    def format(self, decisions: list[Decision], reason: str | None) -> Text:
        """Format one decision or, given a reason, several.

        To fit, a briefing defers stories to a later part, a digest shows fewer headlines, and an alert is shortened.
        """
        if reason == "briefing":
            return self._first_part(decisions)
        if reason:
            digests = (self._digest(decisions, reason, most) for most in range(DIGEST_STORIES, 0, -1))
            lines = next(filter(self._fits, digests), None) or self._digest(decisions, reason, 1)
        else:
            lines = self._alert(decisions[0])
        return Text(self._shortened(lines), set())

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

    def _alert(self, decision: Decision) -> list[str]:
        if decision["kind"] == "retraction":
            return [f"Retracted: {self._headline(decision)}"]
        heading = f"{self._event(decision)}{_remark(decision)}: {self._headline(decision)}"
        return [heading, *self._details(decision), *self._desk_link(decision)]

    def _details(self, decision: Decision) -> list[str]:
        outlets, terms = decision.get("outlets"), ", ".join(decision["terms"][:6])
        facts = [
            self._text(decision["source"] or "", 60),
            _date(decision["published"] or decision["arrived_at"]),
            f"{outlets:,} outlet{'s' * (outlets > 1)}"
            if outlets
            else terms and f"matched {self._text(terms, 120)}",
        ]
        lines = [
            self._text(headline_and_sentence(decision)[1], 400),
            " · ".join(filter(None, facts)),
            _link(decision),
        ]
        return [line for line in lines if line]

    def _desk_link(self, decision: Decision) -> list[str]:
        event_id = decision["event_id"]
        path = f"/events/{quote(event_id, safe='')}" if event_id else "/breaking"
        return [f"On the desk: {self._desk}{path}"] if self._desk else []

    def _digest(self, decisions: list[Decision], reason: str, most: int) -> list[str]:
        """Show `most` headlines: the best-scoring ones of the events with the most alerts."""
        events = _busiest_first(
            sorted(decisions, key=lambda each: (_is_outdated_copy(each), -(each["score"] or 0)))
        )[:most]
        lines = [f"{len(decisions):,} {'delayed' if reason == 'backlog' else 'more'} alerts"]
        shown = 0
        for stories in events:
            best = stories[: most // len(events)]
            lines.append(f"{self._event(stories[0])} ({len(stories):,})")
            lines += [f"• {self._headline(each)}{_remark(each)} {_link(each)}".rstrip() for each in best]
            lines += self._desk_link(stories[0])
            shown += len(best)
        return lines + _not_shown(len(decisions) - shown)

    def _first_part(self, decisions: list[Decision]) -> Text:
        """Choose a briefing's stories, taking from each event in turn the story that most outlets have.

        The first part also counts the stories that were not chosen, so the later parts have only chosen stories.
        """
        events = _busiest_first(
            sorted(decisions, key=lambda each: (_is_outdated_copy(each), -each.get("outlets", 0)))
        )
        ranked = [each for turn in zip_longest(*events) for each in turn if each]
        ranked.sort(key=_is_outdated_copy)
        chosen, omitted = ranked[:BRIEFING_STORIES], ranked[BRIEFING_STORIES:]
        for count in range(len(chosen), 0, -1):
            lines = self._briefing(chosen[:count], omitted, len(chosen) - count)
            if self._fits(lines):
                break
        else:
            lines = self._shortened(self._alert(chosen[0]) + _not_shown(len(omitted)))
        return Text(lines, {each["id"] for each in chosen[count:]})

    def _briefing(self, shown: list[Decision], omitted: list[Decision], deferred: int) -> list[str]:
        total, events = len(shown) + len(omitted), len({each["event_id"] for each in shown + omitted})
        topic = self._event(shown[0]) if events == 1 else f"{events:,} events"
        lines = [f"Briefing: {total:,} {'story' if total == 1 else 'stories'} on {topic}"]
        for stories in _busiest_first(shown):
            lines += ["", self._event(stories[0])]
            for each in sorted(stories, key=lambda each: (_is_outdated_copy(each), each["seq"])):
                lines += ["", f"• {self._headline(each)}{_remark(each)}", *self._details(each)]
            lines += [line for link in self._desk_link(stories[0]) for line in ("", link)]
        return lines + _not_shown(len(omitted)) + ([f"{deferred} more to follow"] if deferred else [])

    def _event(self, decision: Decision) -> str:
        return self._text(decision["event_name"] or decision["event_id"] or "Breaking", 100)

    def _headline(self, decision: Decision) -> str:
        headline, _ = headline_and_sentence(decision)
        return self._text(headline, 300) or f"story {self._text(decision['story_id'], 100)}"

    def _text(self, text: str, limit: int) -> str:
        """Keep a story's text on one line, so that it cannot pose as another alert or as a mail header."""
        text = _BREAKS_AND_CONTROLS.sub(" ", text).strip()
        return self._escape(text if len(text) <= limit else text[: limit - 1] + "…")


def _busiest_first(decisions: list[Decision]) -> list[list[Decision]]:
    """Group decisions by event, the largest group first. A group that has only outdated copies comes last."""
    by_event = defaultdict(list)
    for decision in decisions:
        by_event[decision["event_id"]].append(decision)
    return sorted(by_event.values(), key=lambda group: (all(map(_is_outdated_copy, group)), -len(group)))


def _is_outdated_copy(decision: Decision) -> bool:
    return decision.get("original_corrected", False)


def _remark(decision: Decision) -> str:
    if _is_outdated_copy(decision) and decision["decision"] == "YES":
        return " (a copy of a story that has since been corrected)"
    if decision["kind"] == "correction" and decision["ruled_out"] in NOT_DECIDED:
        return " (corrected)"
    return _REMARKS.get(decision["kind"], "")


def _not_shown(count: int) -> list[str]:
    return [f"and {count:,} not shown"] if count > 0 else []


def _date(time: str | None) -> str:
    if not time:
        return ""
    moment = datetime.fromisoformat(time).astimezone(UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M} UTC"


def _link(decision: Decision) -> str:
    url = quote(decision["url"] or "", safe="%/:?#!$&'+,;=")
    return url if len(url) <= 1000 and is_web_address(url) else ""
