"""`tdtstream serve`: the whole product on one machine, or the front end of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.alerts import AlertsOption
from tdtstream.cli.common import WarmOption, say
from tdtstream.cli.connect import CLUSTER_FLAGS, cluster_from, flags_for
from tdtstream.cli.inputs import (
    AllowedHostsOption,
    FeedIntervalOption,
    FeedsOption,
    FieldsOption,
    PagePaceOption,
    Skipped,
)
from tdtstream.core.errors import BadInput

if TYPE_CHECKING:
    from tdtstream.alerts.endpoints import Endpoint
    from tdtstream.backends.base import Backend
    from tdtstream.backends.standalone import Standalone
    from tdtstream.core.event import Event
    from tdtstream.core.story import Story
    from tdtstream.desk.desk import Desk
    from tdtstream.reading import Fields
    from tdtstream.stores.documents import Documents

STATE = Path("tdtstream.db")

_with_flags = flags_for("flags", CLUSTER_FLAGS, lambda **flags: nullcontext(flags))


@_with_flags
def serve(
    flags: dict[str, str | None],
    stories: Annotated[
        list[str] | None,
        typer.Argument(metavar="STORIES", help="Files or folders to take in, or - for standard input."),
    ] = None,
    events: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Events to register, unless their ids exist or were removed."),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            envvar="TDTSTREAM_STATE", metavar="FILE", help=f"Where all is kept.  [default: {STATE}]"
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(envvar="TDTSTREAM_HOST", metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="TDTSTREAM_TOKEN", help="What users sign in with. Prefer the variable TDTSTREAM_TOKEN."
        ),
    ] = None,
    feed: FeedsOption = None,
    feed_interval: FeedIntervalOption = 300,
    page_pace: PagePaceOption = 1,
    allow_host: AllowedHostsOption = None,
    alerts: AlertsOption = None,
    field: FieldsOption = None,
    warm: WarmOption = None,
    keep: Annotated[
        int | None,
        typer.Option(
            envvar="TDTSTREAM_KEEP",
            metavar="N",
            min=2_000,
            max=2_000_000,
            help="How many stories to retain, for search and backfill. The file remembers it.  [default: 50000]",
        ),
    ] = None,
    reanalyse: Annotated[
        bool, typer.Option("--reanalyse", help="First move the state file to the profile's analyser.")
    ] = False,
) -> None:
    """Run the news desk. Alone it tracks and alerts too; with --kafka or --redis, the workers do."""
    from tdtstream.alerts.endpoints_file import WatchedEndpoints
    from tdtstream.backends.clustered import Clustered
    from tdtstream.desk.desk import Desk
    from tdtstream.feeds.addresses import AddressGuard
    from tdtstream.feeds.lists import named_feeds
    from tdtstream.feeds.polling import PollSettings
    from tdtstream.reading import parse_fields, read_events
    from tdtstream.web import server

    server.stop_on_signals()
    fields, token = parse_fields(field), (token or "").strip()
    guard = AddressGuard(allow_host or ())
    starting = read_events(events, fields) if events else []
    for path in (*(stories or ()), *(warm or ())):
        if path != "-" and not Path(path).exists():
            raise BadInput(f"there is no file {path}")
    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(host, port, token))
        jobs: list[Callable[[], object]] = []
        if state is None and (flags["kafka"] or flags["redis"]):
            if feed or alerts or reanalyse or warm or keep:
                say("warning: in a cluster, --feed, --alerts, --warm, --keep and --reanalyse do nothing")
            backend: Backend = Clustered(stack.enter_context(cluster_from(**flags)))
            backend.prepare()
            where = "for the cluster"
        else:
            file, profile = state or STATE, flags["profile"] or "default"
            endpoints = WatchedEndpoints(alerts, server.address_of(listener)) if alerts else ()
            archive = _stories(warm or [], fields)
            named = named_feeds(feed or ())
            backend = alone = _alone(stack, file, profile, reanalyse, keep, archive, endpoints)
            polling = PollSettings(feed_interval, pace=page_pace, guard=guard, named=[*named])
            jobs.append(stack.enter_context(alone.polling(named, polling)).result)
            where = f"with its state in {file}"
        desk = Desk(backend, guard)
        say(f"The desk is at {server.address_of(listener)}, {where}.")
        jobs.append(partial(_take_in, desk, stories or [], starting, fields))
        server.run(desk, listener, jobs, token, fields)


def _alone(
    stack: ExitStack,
    state: Path,
    profile_name: str,
    reanalyse: bool,
    keep: int | None,
    archive: Iterator["Story"],
    endpoints: Iterable["Endpoint"],
) -> "Standalone":
    """The embedded back end, warmed, and with its dispatchers running."""
    from tdtstream.backends import standalone
    from tdtstream.core.profile import load_profile

    profile = load_profile(profile_name)
    if reanalyse:
        standalone.reanalyse(state, profile)
    backend = stack.enter_context(closing(standalone.Standalone(state, profile, endpoints, keep=keep)))
    while batch := list(islice(archive, standalone.BATCH)):
        backend.warm(batch)
    backend.prepare()
    stack.enter_context(backend.delivering())
    return backend


def _stories(
    paths: list[str], fields: "Fields | None", documents: "Documents | None" = None
) -> Iterator["Story"]:
    from tdtstream.reading import read_stories
    from tdtstream.stores import losses

    skipped = Skipped()
    try:
        for path in paths:
            yield from read_stories(path, fields, skipped)
    finally:
        if documents and skipped.count:
            losses.note(documents, "records", "serve's input", skipped.count, skipped.first)


def _take_in(desk: "Desk", paths: list[str], events: list["Event"], fields: "Fields | None") -> None:
    from tdtstream.backends.standalone import BATCH
    from tdtstream.desk.loading import load

    # A pipe may be a live wire, where a story must not wait for a batch to fill.
    count = load(desk, _stories(paths, fields, desk.backend.documents), events, 1 if "-" in paths else BATCH)
    if paths:
        say(f"stories read: {count}")
