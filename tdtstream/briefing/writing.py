"""Write a briefing as plain text, Markdown or HTML. Text from stories and users is escaped.

Each function takes the desk's address, for links to what was left out. With None, it gives no such links.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import css_inline
import jinja2
from markupsafe import Markup

from tdtstream.briefing.model import Briefing, BriefingItem, BriefingSection, long_date
from tdtstream.core.addresses import development_path, link_from, timeline_path

_LONGEST_TITLE = 140
_BREAKS_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_SENTENCE_END = re.compile(r"(?<![A-Z])[.。…][\s'\"”’]*$")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#$!]|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


def one_line(text: str, limit: int = 1_000) -> str:
    """Keep a text on one line, so that it cannot pose as another item or as a mail header."""
    text = _BREAKS_AND_CONTROLS.sub(" ", text).strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def as_lines(
    briefing: Briefing, desk_url: str | None, escape: Callable[[str], str] = str, heading: str = ""
) -> list[str]:
    """Plain text for mail and chat. The first line serves as a subject. `escape` escapes chat markup."""

    def text(given: str) -> str:
        return escape(one_line(given))

    lines = [text(heading) or f"Briefing: {text(briefing.title)}", _dateline(briefing)]
    lines += ["", escape(briefing.introduction)] if briefing.introduction else []
    if briefing.top:
        lines += ["", "TOP STORIES"]
        lines += [f"• {text(name)}: {text(item.summary)}{_remark(item)}" for name, item in _top(briefing)]
    for section in briefing.events:
        lines += ["", "", text(section.name.upper())] if _has_heading(briefing, section) else []
        for day, items in _by_day(briefing, section):
            lines += ["", day] if day else []
            for item in items:
                details = [text(_detail(item)), text(item.coverage), link_from(item.url)]
                details += [f"Coverage: {page}"] if (page := _page(item, desk_url)) else []
                details += [f"Comment: {escape(item.comment)}"] if item.comment else []
                lines += ["", f"• {text(item.summary)}{_remark(item)}", *filter(None, details)]
        if more := _with_link(_left_out(section), desk_url, timeline_path(section.event_id)):
            lines += ["", more]
    if briefing.events_left_out:
        lines += ["", _with_link(_events_left_out(briefing), desk_url, "/events")]
    return lines


def _with_link(words: str, desk_url: str | None, path: str) -> str:
    return words if desk_url is None else f"{words or 'On the desk'}: {desk_url}{path}"


def as_markdown(briefing: Briefing, desk_url: str | None = None) -> str:
    def note(words: str, path: str) -> str:
        return f"*{words}*" if desk_url is None else f"*[{words}]({link_from(desk_url + path)})*"

    blocks = [f"# Briefing: {_escaped(briefing.title)}", _dateline(briefing)]
    if briefing.top:
        top = (
            f"- **{_escaped(name)}:** {_escaped(item.summary)}{_remark(item)}"
            for name, item in _top(briefing)
        )
        blocks += ["## Top stories", "\n".join(top)]
    for section in briefing.events:
        blocks += [f"## {_escaped(section.name)}"] if _has_heading(briefing, section) else []
        for day, items in _by_day(briefing, section):
            blocks += [f"### {day}"] if day else []
            blocks += (_markdown_item(item, _page(item, desk_url)) for item in items)
        blocks += [note(_left_out(section), timeline_path(section.event_id))] if section.left_out else []
    blocks += [note(_events_left_out(briefing), "/events")] if briefing.events_left_out else []
    return "\n\n".join(blocks if briefing.events else [*blocks, "Nothing was new."]) + "\n"


def _markdown_item(item: BriefingItem, page: str) -> str:
    def linked(text: str, url: str | None) -> str:
        return f"[{_escaped(text)}]({link})" if (link := link_from(url)) else _escaped(text)

    if item.key_moment:
        lines, source = [_escaped(item.sentence) + _remark(item)], linked(_source(item), item.url)
    else:
        lines = [f"**{linked(item.headline, item.url)}**{_remark(item)}", _escaped(item.sentence)]
        source = _escaped(item.coverage)
    note = " · ".join(filter(None, [source, page and linked("Coverage", page)]))
    return "- " + "  \n  ".join(filter(None, [*lines, note and f"*{note}*"]))


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def as_article(briefing: Briefing) -> Markup:
    """HTML for a page of the desk, which must also load `style_sheet`."""
    return Markup(_TEMPLATES.get_template("briefing.html").render(_context(briefing, "")))


def as_html(briefing: Briefing, desk_url: str | None = None, heading: str = "") -> str:
    """A self-contained page, to mail or to save."""
    return document("briefing.html", **_context(briefing, desk_url, heading))


def as_letter(briefing: Briefing, team: str, logo: str, unsubscribe: str) -> tuple[str, str]:
    """An edited briefing as a mail's text and HTML. Its recipients may have no account, so nothing links to the desk.

    `logo` is an image's address, or empty.
    """
    lines = [team, ""] * bool(team) + as_lines(briefing, None, heading=briefing.title)
    text = "\n".join([*lines, "", "-- ", f"Unsubscribe: {unsubscribe}", ""])
    letter = {"team": team, "logo": logo, "unsubscribe": unsubscribe}
    return text, document("letter.html", **_context(briefing, None, briefing.title), **letter)


def document(template: str, heading: str, **context: Any) -> str:
    """Render a template as a whole page. Its styles are inline, because many mail readers drop a style sheet."""
    page = _TEMPLATES.get_template("document.html").render(context, template=template, heading=heading)
    return css_inline.inline(page, load_remote_stylesheets=False)


def style_sheet() -> str:
    return _TEMPLATES.get_template("briefing.css").render()


def _context(briefing: Briefing, desk_url: str | None, heading: str = "") -> dict[str, Any]:
    return {"briefing": briefing, "desk_url": desk_url, "heading": heading or f"Briefing: {briefing.title}"}


# The wording that all three forms share


def _dateline(briefing: Briefing) -> str:
    return f"{briefing.period} ({briefing.time_zone})"


def _top(briefing: Briefing) -> list[tuple[str, BriefingItem]]:
    names = {section.event_id: section.name for section in briefing.events}
    return [(names[item.event_id], item) for item in briefing.top]


def _has_heading(briefing: Briefing, section: BriefingSection) -> bool:
    return section.name != briefing.title or len(briefing.events) > 1


def _by_day(briefing: Briefing, section: BriefingSection) -> Iterator[tuple[str, list[BriefingItem]]]:
    """Yield each day's heading and items. A briefing of one day needs no such heading."""
    for day, items in groupby(section.items, lambda item: item.day):
        yield "" if briefing.first_day == briefing.last_day else f"{day:%A} {long_date(day)}", list(items)


def _detail(item: BriefingItem) -> str:
    return "" if item.key_moment else item.sentence


def _source(item: BriefingItem) -> str:
    return item.coverage or ("Source" if item.url else "")


def _page(item: BriefingItem, desk_url: str | None) -> str:
    """The address of the item's development, if it has one and the desk's address is known."""
    has_page = desk_url is not None and item.development
    return f"{desk_url}{development_path(item.event_id, item.development)}" if has_page else ""


def _is_prose(headline: str) -> bool:
    """Whether a headline is really a sentence, as for a story with no title. It is then not set in bold."""
    return len(headline) > _LONGEST_TITLE or bool(_SENTENCE_END.search(headline))


def _with_breaks(text: str) -> Markup:
    return Markup("<br>").join(text.split("\n"))


def _remark(item: BriefingItem) -> str:
    return f" ({item.remark})" if item.remark else ""


def _left_out(section: BriefingSection) -> str:
    count = section.left_out
    return f"{count:,} more development{'s' * (count > 1)} not shown" if count else ""


def _events_left_out(briefing: Briefing) -> str:
    count = briefing.events_left_out
    return f"{count:,} more event{'s' * (count > 1)} with news not shown"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"line": one_line, "link": link_from, "lines": _with_breaks}
_TEMPLATES.tests["prose"] = _is_prose
_TEMPLATES.globals |= {
    function.__name__.lstrip("_"): function
    for function in (
        _dateline,
        _top,
        _has_heading,
        _by_day,
        _source,
        _page,
        _remark,
        _left_out,
        _events_left_out,
    )
} | {"timeline_path": timeline_path}
