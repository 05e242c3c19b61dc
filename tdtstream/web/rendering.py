"""Renders the templates, for the pages and for the API's HTML export."""

from datetime import UTC
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from tdtstream.desk.briefing import Briefing
from tdtstream.web import filters

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= filters.FILTERS


def render(template: str, **context: Any) -> str:
    """The filters give times in the context's `zone`, or else in UTC."""
    filters.page_zone.set(context.get("zone", UTC))
    return _TEMPLATES.get_template(template).render(context)


def briefing_as_html(briefing: Briefing) -> str:
    """A self-contained page, with its style sheet inline."""
    style = files(__package__).joinpath("static/briefing.css").read_text(encoding="utf-8")
    return render("briefing_file.html", briefing=briefing, style=Markup(style))
