"""`tdtstream briefing`: print what mattered in some events."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import emit, printable
from tdtstream.cli.desk import with_backend
from tdtstream.cli.inputs import DeskUrlOption
from tdtstream.core.errors import BadInput
from tdtstream.core.lengths import BRIEFING_LENGTH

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
    length: Annotated[int, typer.Option(metavar="N", help="The most items to show.")] = BRIEFING_LENGTH,
    format: Annotated[BriefingFormat, typer.Option(case_sensitive=False)] = BriefingFormat.markdown,
    desk_url: DeskUrlOption = "",
) -> None:
    """Print what mattered over some days. Embargoed stories are left out."""
    from tdtstream.briefing.writing import as_html, as_markdown
    from tdtstream.core.addresses import is_web_address
    from tdtstream.desk.briefing import build_briefing
    from tdtstream.desk.desk import Desk
    from tdtstream.desk.selection import Selection

    if desk_url and not is_web_address(desk_url):
        raise BadInput("--desk-url must be an http:// or https:// address")
    built = build_briefing(Desk(backend), Selection(event, tag), first, last, time_zone, length)
    if format is BriefingFormat.json:
        emit([built])
    else:
        write = as_html if format is BriefingFormat.html else as_markdown
        print("\n".join(map(printable, write(built, desk_url.rstrip("/") or None).splitlines())))
