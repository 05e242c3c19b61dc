"""Alerts in words, for people. Whatever came from a story or an event stays plain text, on a line of its own kind."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import quote

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.decision import Decision, headline_and_sentence

DIGEST_EVENTS = 10
DIGEST_STORIES = 10
BRIEFING_STORIES = 30

_BREAKS_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_REMARKS = {
    "update": " (updated)",
    "correction": " (corrected, no longer a match)",
    "successor": " (in place of a story that was taken back)",
}


class Formatter:
    """`escape` keeps a service from reading markup or mentions into a text."""

    def __init__(self, desk_url: str = "", escape: Callable[[str], str] = str) -> None:
        self._desk, self._escape = desk_url.rstrip("/"), escape

    def lines(self, decisions: list[Decision], reason: str | None) -> list[str]:
        """For one decision or, given a reason, for several. The first line serves as a subject."""
        if reason == "briefing":
            return self._briefing(decisions)
        return self._digest(decisions, reason) if reason else self._alert(decisions[0])

    def _alert(self, decision: Decision) -> list[str]:
        if decision["kind"] == "retraction":
            return [f"Retracted: {self._headline(decision)}"]
        heading = f"{self._event(decision)}{_remark(decision)}: {self._headline(decision)}"
        return [heading, *self._details(decision), *self._on_the_desk(decision)]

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

    def _on_the_desk(self, decision: Decision) -> list[str]:
        event_id = decision["event_id"]
        path = f"/events/{quote(event_id, safe='')}" if event_id else "/breaking"
        return [f"On the desk: {self._desk}{path}"] if self._desk else []

    def _digest(self, decisions: list[Decision], reason: str) -> list[str]:
        """The busiest events, each with its best stories."""
        events = _busiest_first(sorted(decisions, key=lambda each: -(each["score"] or 0)))[:DIGEST_EVENTS]
        lines = [f"{len(decisions):,} {'delayed' if reason == 'backlog' else 'more'} alerts"]
        shown = 0
        for stories in events:
            best = stories[: DIGEST_STORIES // len(events)]
            lines.append(f"{self._event(stories[0])} ({len(stories):,})")
            lines += [f"• {self._headline(each)}{_remark(each)} {_link(each)}".rstrip() for each in best]
            lines += self._on_the_desk(stories[0])
            shown += len(best)
        return lines + _rest(len(decisions) - shown)

    def _briefing(self, decisions: list[Decision]) -> list[str]:
        """By event, in order. If there are too many, each event keeps those that most outlets have."""
        events = _busiest_first(sorted(decisions, key=lambda each: -each.get("outlets", 0)))
        count = f"{len(decisions):,} {'story' if len(decisions) == 1 else 'stories'}"
        lines = [
            f"Briefing: {count} on {self._event(decisions[0]) if len(events) == 1 else f'{len(events):,} events'}"
        ]
        in_turn = sorted((rank, at) for at, stories in enumerate(events) for rank in range(len(stories)))
        chosen = defaultdict[int, list[Decision]](list)
        for rank, at in in_turn[:BRIEFING_STORIES]:
            chosen[at].append(events[at][rank])
        for stories in chosen.values():
            lines += ["", self._event(stories[0])]
            for each in sorted(stories, key=lambda each: each["seq"]):
                lines += ["", f"• {self._headline(each)}{_remark(each)}", *self._details(each)]
            lines += [line for link in self._on_the_desk(stories[0]) for line in ("", link)]
        return lines + _rest(len(decisions) - BRIEFING_STORIES)

    def _event(self, decision: Decision) -> str:
        return self._text(decision["event_name"] or decision["event_id"] or "Breaking", 100)

    def _headline(self, decision: Decision) -> str:
        headline, _ = headline_and_sentence(decision)
        return self._text(headline, 300) or f"story {self._text(decision['story_id'], 100)}"

    def _text(self, text: str, limit: int) -> str:
        text = _BREAKS_AND_CONTROLS.sub(" ", text).strip()
        return self._escape(text if len(text) <= limit else text[: limit - 1] + "…")


def _busiest_first(decisions: list[Decision]) -> list[list[Decision]]:
    by_event = defaultdict(list)
    for decision in decisions:
        by_event[decision["event_id"]].append(decision)
    return sorted(by_event.values(), key=len, reverse=True)


def _remark(decision: Decision) -> str:
    return _REMARKS.get(decision["kind"], "")


def _rest(count: int) -> list[str]:
    return [f"and {count:,} not shown"] if count > 0 else []


def _date(time: str | None) -> str:
    if not time:
        return ""
    moment = datetime.fromisoformat(time).astimezone(UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M} UTC"


def _link(decision: Decision) -> str:
    url = quote(decision["url"] or "", safe="%/:?#!$&'+,;=")
    return url if len(url) <= 1000 and is_web_address(url) else ""
