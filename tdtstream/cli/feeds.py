"""`tdtstream feeds`: manage the feeds that a running system polls."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import emit, printable, say
from tdtstream.cli.desk import with_documents
from tdtstream.cli.inputs import AllowedHostsOption, Skipped
from tdtstream.core.errors import BadInput
from tdtstream.core.feed import FeedSettings
from tdtstream.stores.feeds import FeedList, FeedReport, checked_settings

if TYPE_CHECKING:
    from tdtstream.stores.documents import Documents

app = typer.Typer(help="Add, change and watch the feeds of a running system.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="FEED", help="The feed's id or address.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="A tag for the feed. Repeatable.")]


@app.command()
@with_documents
def add(
    documents: "Documents",
    address: Annotated[str, typer.Argument(help="The address of a feed, or of its site.")],
    tag: Tags = None,
    title: Annotated[str, typer.Option(help="The name to show, instead of the feed's own title.")] = "",
    allow_host: AllowedHostsOption = None,
) -> None:
    """Add a feed, and start polling it."""
    from tdtstream.desk.feeds import add_feed
    from tdtstream.feeds.addresses import AddressGuard

    settings = checked_settings({"title": title, "tags": tag or ()})
    _show([add_feed(FeedList(documents), address, settings, AddressGuard(allow_host or ()))])


@app.command("list")
@with_documents
def list_feeds(documents: "Documents") -> None:
    """List the feeds with their health: as a table on a terminal, and otherwise as JSON Lines."""
    _show(FeedList(documents).reports())


@app.command("set")
@with_documents
def set_settings(
    documents: "Documents",
    feed: Name,
    settings: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="As in articles=never.")],
) -> None:
    """Change title, tags, articles or language. Repeat tags= for several; a name with no value is reset."""
    defaults, changes = FeedSettings(), dict[str, object]()
    pairs = [tuple(part.strip() for part in pair.partition("=")) for pair in settings]
    for name, equals, value in pairs:
        if not equals or name not in defaults.__struct_fields__:
            raise BadInput(f"{name!r} is not NAME=VALUE with one of {', '.join(defaults.__struct_fields__)}")
        tags = [value for name, _, value in pairs if name == "tags"]
        changes[name] = tags if name == "tags" else value or getattr(defaults, name)
    _update(documents, feed, changes)


@app.command()
@with_documents
def pause(documents: "Documents", feed: Name) -> None:
    """Stop polling a feed until it is resumed."""
    _update(documents, feed, {"paused": True})


@app.command()
@with_documents
def resume(documents: "Documents", feed: Name) -> None:
    """Poll a paused, failing or gone feed at once, and then on its schedule."""
    _update(documents, feed, {"paused": False})


@app.command()
@with_documents
def remove(documents: "Documents", feed: Name) -> None:
    """Remove a feed. Its stories are kept."""
    say(f"removed the feed {FeedList(documents).remove(feed).id}")


@app.command("import")
@with_documents
def import_list(
    documents: "Documents",
    file: Annotated[str, typer.Argument(help="OPML, or one address a line; - for standard input.")],
    tag: Tags = None,
) -> None:
    """Add the feeds of a file. OPML's folders become tags."""
    from tdtstream.desk.feeds import import_feeds
    from tdtstream.reading.streams import name_of, opened

    with opened(file) as lines:
        done = import_feeds(FeedList(documents), lines.whole(), name_of(file), tag or ())
    say(f"feeds added: {done.added}; listed already: {done.listed}")
    skipped = Skipped()
    for problem in done.skipped:
        skipped(problem)
    skipped.finish()


@app.command()
@with_documents
def export(documents: "Documents") -> None:
    """Print the feeds as OPML."""
    from tdtstream.desk.feeds import export_feeds

    sys.stdout.buffer.write(export_feeds(FeedList(documents)))


def _update(documents: "Documents", name: str, changes: dict[str, object]) -> None:
    feeds = FeedList(documents)
    _show([feeds.report(feeds.update(name, changes))])


def _show(reports: Sequence[FeedReport]) -> None:
    if not sys.stdout.isatty():
        emit(reports)
        return
    print(f"{'id':14}{'state':9}{'last good poll':18}{'last story':18}name")
    for each in reports:
        poll, story = (
            f"{time:%Y-%m-%d %H:%M}" if time else "" for time in (each.last_good_poll, each.last_story)
        )
        problem = f": {each.problem}" if each.problem else ""
        print(printable(f"{each.id:14}{each.state:9}{poll:18}{story:18}{each.name}{problem}"))
