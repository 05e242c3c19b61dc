"""Options for reading stories and feeds, and the report of skipped records, shared by several commands."""

from pathlib import Path
from typing import Annotated

import typer

from tdtstream.cli.common import SOME_SKIPPED, say

FieldsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        envvar="TDTSTREAM_FIELDS",
        metavar="OURS=YOURS",
        help="Where your stories keep a field, as in title=headline.main. Repeat it for each field.",
    ),
]
AlertsOption = Annotated[
    Path | None,
    typer.Option("--alerts", envvar="TDTSTREAM_ALERTS", help="A TOML file of the endpoints to alert."),
]
DeskUrlOption = Annotated[
    str,
    typer.Option(
        "--desk-url",
        envvar="TDTSTREAM_DESK_URL",
        metavar="URL",
        help="The address at which people reach the desk, as in https://desk.example.org.",
    ),
]
FeedsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--feed",
        envvar="TDTSTREAM_FEEDS",
        metavar="URL|FILE",
        help="A feed to poll, or a file of them: OPML, or one address a line. Repeat it for more.",
    ),
]
AllowedHostsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host",
        envvar="TDTSTREAM_ALLOW_HOSTS",
        metavar="HOST",
        help="A private host, HOST:PORT or network that feeds and articles may be fetched from. Repeatable.",
    ),
]
PagePaceOption = Annotated[
    float,
    typer.Option(
        "--page-pace",
        envvar="TDTSTREAM_PAGE_PACE",
        metavar="SECONDS",
        min=0,
        help="The delay between two requests for articles to one host.",
    ),
]
FeedIntervalOption = Annotated[
    float,
    typer.Option(
        "--feed-interval",
        envvar="TDTSTREAM_FEED_INTERVAL",
        metavar="SECONDS",
        min=1,
        help="The delay between two polls of one feed.",
    ),
]


class Skipped:
    """An `on_problem` handler that prints and counts skipped records. Call `finish` after writing the output."""

    def __init__(self) -> None:
        self.count, self.first = 0, ""

    def __call__(self, problem: str) -> None:
        self.count, self.first = self.count + 1, self.first or problem
        say(f"skipped {problem}")

    def finish(self) -> None:
        """Exit with the status SOME_SKIPPED if any record was skipped."""
        if self.count:
            say(f"{self.count} {'record was' if self.count == 1 else 'records were'} skipped")
            raise typer.Exit(SOME_SKIPPED)
