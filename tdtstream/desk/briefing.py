"""Builds a briefing, which lists what was new in some events over a range of days, and writes it as Markdown."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from urllib.parse import quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.errors import BadInput
from tdtstream.database.matches import Period
from tdtstream.database.timeline import TimelineEntry
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.reading.problems import quoted

MOST_ITEMS, MOST_EVENTS = 1_000, 100
_OUTLETS_NAMED = 3
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#$!]|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


class BriefingItem(msgspec.Struct, frozen=True):
    """One piece of news, as its first report gave it. `stories` counts every story that reports it."""

    development: str | None
    changes_a_fact: bool
    time: datetime
    headline: str
    sentence: str
    story_id: str
    source: str | None
    url: str | None
    corrected: bool
    outlets: list[str]
    stories: int

    @property
    def coverage(self) -> str:
        """The outlet that reported it first, and then the others."""
        first, others = self.outlets[:1], self.outlets[1:]
        rest = len(others) - _OUTLETS_NAMED
        also = ", ".join(others[:_OUTLETS_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
        return "; also ".join(filter(None, [*first, also]))


class BriefingSection(msgspec.Struct, frozen=True):
    event_id: str
    name: str
    items: list[BriefingItem]
    """The earliest first."""
    left_out: int = 0
    """How many earlier items there was no room for."""


class Briefing(msgspec.Struct, frozen=True):
    """Both days are included. The event with the most news comes first, and events without news are left out."""

    title: str
    first_day: date
    last_day: date
    time_zone: str
    events: list[BriefingSection]
    events_left_out: int = 0
    """How many more events had news, but less than these."""

    @property
    def period(self) -> str:
        return " to ".join(dict.fromkeys(_long_date(day) for day in (self.first_day, self.last_day)))


def build_briefing(desk: Desk, selection: Selection, first: str, last: str, time_zone: str) -> Briefing:
    """By default it ends on the day of the latest story on the wire, and covers a week."""
    title, zone = selection.title(desk), _zone(time_zone)
    first_day = _day(first) if first else None
    last_day = _day(last) if last else max(desk.recent.now().astimezone(zone).date(), first_day or date.min)
    first_day = first_day or last_day - min(timedelta(6), last_day - date.min)
    if first_day > last_day:
        raise BadInput(f"the first day, {first_day}, is after the last, {last_day}")
    start, end = datetime.combine(first_day, time.min, zone), datetime.combine(last_day, time.max, zone)
    period, events, matches = (
        Period(start.timestamp(), end.timestamp() + 1e-6),
        selection.events(desk),
        desk.matches,
    )
    counts = matches.news_counts(events, period)
    chosen = sorted(counts, key=lambda event_id: (-counts[event_id], event_id))[:MOST_EVENTS]
    sections, room = list[BriefingSection](), MOST_ITEMS
    while chosen:  # from the quietest event up, so that the busier ones share the room that it leaves
        share, event_id = room // len(chosen), chosen.pop()
        items = [item_of(entry, zone) for entry in reversed(matches.news(event_id, share, period=period))]
        sections.insert(
            0, BriefingSection(event_id, events[event_id].name, items, max(counts[event_id] - share, 0))
        )
        room -= len(items)
    return Briefing(title, first_day, last_day, str(zone), sections, len(counts) - len(sections))


def item_of(entry: TimelineEntry, zone: tzinfo) -> BriefingItem:
    lead = entry.lead.decision
    return BriefingItem(
        development=lead.get("development"),
        changes_a_fact=entry.changes_a_fact,
        time=entry.time.astimezone(zone) if entry.time.year > 1 else entry.time,
        headline=entry.headline,
        sentence=entry.sentence,
        story_id=lead["story_id"],
        source=lead["source"],
        url=lead["url"] if is_web_address(lead["url"] or "") else None,
        corrected=entry.lead.corrected,
        outlets=entry.outlets,
        stories=1 + len(entry.others),
    )


def as_markdown(briefing: Briefing) -> str:
    lines = [f"# Briefing: {_escaped(briefing.title)}", "", f"{briefing.period} ({briefing.time_zone})"]
    for section in briefing.events:
        lines += ["", f"## {_escaped(section.name)}"] if section.name != briefing.title else []
        lines += (
            ["", f"*Earlier items left out for length: {section.left_out:,}*"] if section.left_out else []
        )
        day = None
        for item in section.items:
            if item.time.date() != day:
                lines += ["", f"### {_long_date(day := item.time.date())}"]
            lines += ["", *_markdown_item(item)]
    if briefing.events_left_out:
        lines += ["", f"*Events with less news, left out for length: {briefing.events_left_out:,}*"]
    return "\n".join(lines if briefing.events else [*lines, "", "Nothing was new."]) + "\n"


def _markdown_item(item: BriefingItem) -> list[str]:
    headline = _escaped(item.headline)
    link = f"[{headline}]({quote(item.url, safe='%/:?#&=+,;@')})" if item.url else headline
    rest = [_escaped(item.sentence), item.coverage and f"*{_escaped(item.coverage)}*"]
    return "  \n  ".join([f"- **{link}**{' (corrected)' * item.corrected}", *filter(None, rest)]).split("\n")


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise BadInput(f"{quoted(text)} is not a day: write it like 2026-03-31") from None


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name.strip() or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"{quoted(name)} is not a time zone: use a name like Europe/London") from None
