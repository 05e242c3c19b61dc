"""`tdtstream briefing`: print what was new in some events."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import emit, printable
from tdtstream.cli.desk import with_backend

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend


class BriefingFormat(StrEnum):
    markdown = "markdown"
    html = "html"
    json = "json"


@with_backend
def briefing(
    backend: "Backend",
    event: Annotated[str, typer.Argument(metavar="[ID]", help="An event's id.  [default: all events]")] = "",
    tag: Annotated[str, typer.Option(help="The events with this tag.")] = "",
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="[default: a week back]")] = "",
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="[default: the latest story's day]")] = "",
    time_zone: Annotated[
        str, typer.Option(metavar="NAME", help="The zone in which days begin and end.")
    ] = "UTC",
    format: Annotated[BriefingFormat, typer.Option(case_sensitive=False)] = BriefingFormat.markdown,
) -> None:
    """Print what was new over some days. Embargoed stories are left out."""
    from tdtstream.desk import briefing
    from tdtstream.desk.desk import Desk
    from tdtstream.desk.selection import Selection
    from tdtstream.web.rendering import briefing_as_html

    built = briefing.build_briefing(Desk(backend), Selection(event, tag), first, last, time_zone)
    if format is BriefingFormat.json:
        emit([built])
    else:
        text = briefing_as_html(built) if format is BriefingFormat.html else briefing.as_markdown(built)
        print("\n".join(map(printable, text.splitlines())))
