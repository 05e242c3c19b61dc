"""Builds a briefing, which lists what was new in some events over a range of days, and writes it as Markdown."""

import re
from datetime import date, datetime, timedelta, tzinfo
from urllib.parse import quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.errors import BadInput
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.desk.timeline import TimelineEntry, news
from tdtstream.reading.problems import quoted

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


class Briefing(msgspec.Struct, frozen=True):
    """Both days are included. The event with the most news comes first, and events without news are left out."""

    title: str
    first_day: date
    last_day: date
    time_zone: str
    events: list[BriefingSection]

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
    sections = []
    for event, entries in news(desk, selection.events(desk)):
        items = [item_of(entry, zone) for entry in reversed(entries)]
        if items := [item for item in items if first_day <= item.time.date() <= last_day]:
            sections.append(BriefingSection(event.id, event.name, items))
    sections.sort(key=lambda section: -len(section.items))
    return Briefing(title, first_day, last_day, str(zone), sections)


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
        day = None
        for item in section.items:
            if item.time.date() != day:
                lines += ["", f"### {_long_date(day := item.time.date())}"]
            lines += ["", *_markdown_item(item)]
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
