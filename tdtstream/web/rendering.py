"""Renders the templates of the pages."""

from datetime import UTC
from typing import Any

import jinja2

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
