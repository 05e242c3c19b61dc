"""The HTML templates, which the pages and the API's exports share."""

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


def fragment(template: str, **context: Any) -> Markup:
    """A template's text, to be placed in a page or sent as a file."""
    return Markup(_TEMPLATES.get_template(template).render(context))


def briefing_as_html(whole: Briefing) -> str:
    """A page that needs no other file."""
    style = files(__package__).joinpath("static/briefing.css").read_text(encoding="utf-8")
    return str(fragment("briefing_file.html", briefing=whole, style=Markup(style)))
