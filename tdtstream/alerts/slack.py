"""Alerts for people: Slack messages in which whatever came from a story or an event stays plain text."""

import html
import re
from collections import defaultdict
from urllib.parse import quote

import msgspec

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.decision import Decision

DIGEST_EVENTS = 10
DIGEST_STORIES = 10

BREAKS_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def request(decisions: list[Decision], reason: str | None) -> tuple[bytes, dict[str, str]]:
    """The body and headers for one decision or, given a reason, for a digest of several."""
    lines = _digest(decisions, reason) if reason else _alert(decisions[0])
    text = html.escape("\n".join(filter(None, lines)), quote=False)
    return msgspec.json.encode({"text": text, "mrkdwn": False, "unfurl_links": False}), {}


def _alert(decision: Decision) -> list[str]:
    if decision["kind"] == "retraction":
        return [f"Retracted: {_headline(decision)}"]
    updated = " (updated)" if decision["kind"] == "update" else ""
    terms = ", ".join(decision["terms"][:6])
    facts = [_line(decision["source"] or "", 60), terms and f"matched {_line(terms, 120)}"]
    return [
        f"{_event(decision)}{updated}: {_headline(decision)}",
        " · ".join(filter(None, facts)),
        _link(decision),
    ]


def _digest(decisions: list[Decision], reason: str) -> list[str]:
    """The busiest events, each with its best stories."""
    by_event = defaultdict(list)
    for decision in sorted(decisions, key=lambda each: -(each["score"] or 0)):
        by_event[decision["event_id"]].append(decision)
    events = sorted(by_event.values(), key=len, reverse=True)[:DIGEST_EVENTS]
    lines = [f"{len(decisions):,} {'delayed' if reason == 'backlog' else 'more'} alerts"]
    shown = 0
    for stories in events:
        best = stories[: DIGEST_STORIES // len(events)]
        lines.append(f"{_event(stories[0])} ({len(stories):,})")
        lines += [f"• {_headline(story)} {_link(story)}".rstrip() for story in best]
        shown += len(best)
    if shown < len(decisions):
        lines.append(f"and {len(decisions) - shown:,} not shown")
    return lines


def _event(decision: Decision) -> str:
    return _line(decision["event_name"] or decision["event_id"] or "", 100)


def _headline(decision: Decision) -> str:
    return _line(decision["title"], 300) or f"story {_line(decision['story_id'], 100)}"


def _link(decision: Decision) -> str:
    url = quote(decision["url"] or "", safe="%/:?#[]@!$&'()*+,;=")
    return url if len(url) <= 1000 and is_web_address(url) else ""


def _line(text: str, limit: int) -> str:
    text = BREAKS_AND_CONTROLS.sub(" ", text).strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"
