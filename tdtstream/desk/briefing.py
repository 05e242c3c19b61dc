"""A briefing: what was new in some events over a range of days."""

import re
from datetime import date, datetime, timedelta, tzinfo
from urllib.parse import quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.errors import BadInput
from tdtstream.desk.desk import Desk
from tdtstream.desk.selection import Selection
from tdtstream.desk.timeline import Turn, news
from tdtstream.reading.problems import quoted

_OUTLETS_NAMED = 3
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#$!]|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


class BriefingItem(msgspec.Struct, frozen=True):
    """A turn of an event, told by its first report. `stories` counts all that report it."""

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
        """Who had it first, and who else has it."""
        first, others = self.outlets[:1], self.outlets[1:]
        rest = len(others) - _OUTLETS_NAMED
        also = ", ".join(others[:_OUTLETS_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
        return "; also ".join(filter(None, [*first, also]))


class BriefingSection(msgspec.Struct, frozen=True):
    event_id: str
    name: str
    items: list[BriefingItem]
    """In the order of time."""


class Briefing(msgspec.Struct, frozen=True):
    """Both days are included. The event with the most news comes first, and one with none is left out."""

    title: str
    first_day: date
    last_day: date
    time_zone: str
    events: list[BriefingSection]

    @property
    def period(self) -> str:
        return " to ".join(dict.fromkeys(_spelt(day) for day in (self.first_day, self.last_day)))


def briefing(
    desk: Desk,
    selection: Selection,
    first: str | None = None,
    last: str | None = None,
    time_zone: str = "UTC",
) -> Briefing:
    """With no last day, it runs to the day that the wire has reached. With no first day, it covers a week."""
    title, zone = selection.title(desk), _zone(time_zone)
    first_day = _day(first) if first else None
    last_day = _day(last) if last else max(desk.recent.now().astimezone(zone).date(), first_day or date.min)
    first_day = first_day or last_day - min(timedelta(6), last_day - date.min)
    if first_day > last_day:
        raise BadInput(f"the first day, {first_day}, is after the last, {last_day}")
    sections = []
    for event, turns in news(desk, selection.events(desk)):
        items = [item_of(turn, zone) for turn in reversed(turns)]
        if items := [item for item in items if first_day <= item.time.date() <= last_day]:
            sections.append(BriefingSection(event.id, event.name, items))
    sections.sort(key=lambda section: -len(section.items))
    return Briefing(title, first_day, last_day, str(zone), sections)


def item_of(turn: Turn, zone: tzinfo) -> BriefingItem:
    lead = turn.lead.decision
    return BriefingItem(
        development=lead.get("development"),
        changes_a_fact=turn.changes_a_fact,
        time=turn.time.astimezone(zone) if turn.time.year > 1 else turn.time,
        headline=turn.headline,
        sentence=turn.sentence,
        story_id=lead["story_id"],
        source=lead["source"],
        url=lead["url"] if is_web_address(lead["url"] or "") else None,
        corrected=turn.lead.corrected,
        outlets=turn.outlets,
        stories=1 + len(turn.others),
    )


def as_markdown(whole: Briefing) -> str:
    lines = [f"# Briefing: {_text(whole.title)}", "", f"{whole.period} ({whole.time_zone})"]
    for section in whole.events:
        lines += ["", f"## {_text(section.name)}"] if section.name != whole.title else []
        day = None
        for item in section.items:
            if item.time.date() != day:
                lines += ["", f"### {_spelt(day := item.time.date())}"]
            lines += ["", *_markdown_item(item)]
    return "\n".join(lines if whole.events else [*lines, "", "Nothing was new."]) + "\n"


def _markdown_item(item: BriefingItem) -> list[str]:
    headline = _text(item.headline)
    link = f"[{headline}]({quote(item.url, safe='%/:?#&=+,;@')})" if item.url else headline
    rest = [_text(item.sentence), item.coverage and f"*{_text(item.coverage)}*"]
    return "  \n  ".join([f"- **{link}**{' (corrected)' * item.corrected}", *filter(None, rest)]).split("\n")


def _text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _spelt(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise BadInput(f"a day is written as 2026-03-31, unlike {quoted(text)}") from None


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name.strip() or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"a time zone is named as Europe/London is, unlike {quoted(name)}") from None
