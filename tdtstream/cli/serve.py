"""`tdtstream serve`: the whole product on one machine, or the front end of a cluster."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import MatchDaysOption, WarmOption, say
from tdtstream.cli.connect import CLUSTER_FLAGS, cluster_from, flags_for, setting
from tdtstream.cli.desk import database_from
from tdtstream.cli.inputs import (
    AlertsOption,
    AllowedHostsOption,
    DeskUrlOption,
    FeedIntervalOption,
    FeedsOption,
    FieldsOption,
    PagePaceOption,
)
from tdtstream.core.errors import BadInput

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend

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
        typer.Option(envvar="TDTSTREAM_STATE", metavar="FILE", help=f"The SQLite file.  [default: {STATE}]"),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            envvar="TDTSTREAM_HOST", metavar="ADDRESS", help="Any but loopback needs an account or a token."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="TDTSTREAM_TOKEN",
            help="A shared token with an admin's rights. Prefer the variable TDTSTREAM_TOKEN.",
        ),
    ] = None,
    desk_url: DeskUrlOption = "",
    oidc_issuer: Annotated[
        str, setting("oidc_issuer", "URL", "An OpenID Connect provider to sign in with.")
    ] = "",
    oidc_client_id: Annotated[str, setting("oidc_client_id", "ID", "The desk's id at that provider.")] = "",
    oidc_client_secret: Annotated[
        str, setting("oidc_client_secret", "SECRET", "The desk's secret there. Prefer the variable.")
    ] = "",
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
            help="Keep the latest N stories, whatever --keep-days and --keep-gb say. The file remembers it.",
        ),
    ] = None,
    keep_days: Annotated[
        float | None,
        typer.Option(
            envvar="TDTSTREAM_KEEP_DAYS",
            metavar="DAYS",
            min=1,
            max=36_500,
            help="How long to keep the stories that matched no event. The database remembers it.  [default: 30]",
        ),
    ] = None,
    keep_gb: Annotated[
        float | None,
        typer.Option(
            envvar="TDTSTREAM_KEEP_GB",
            metavar="GB",
            min=0.001,
            max=100_000,
            help="The most space that those stories may take. The database remembers it.  [default: 10]",
        ),
    ] = None,
    match_days: MatchDaysOption = 0,
    reanalyse: Annotated[
        bool, typer.Option("--reanalyse", help="First move the state file to the profile's analyser.")
    ] = False,
) -> None:
    """Run the news desk. It also tracks and alerts, unless --kafka or --redis leaves that to a cluster."""
    from tdtstream.alerts.endpoints_file import WatchedEndpoints
    from tdtstream.backends import standalone
    from tdtstream.backends.clustered import Clustered
    from tdtstream.cli.serve_inputs import StoryInputs
    from tdtstream.core.profile import load_profile
    from tdtstream.desk.desk import Desk
    from tdtstream.feeds.addresses import AddressGuard
    from tdtstream.feeds.lists import named_feeds
    from tdtstream.feeds.polling import PollSettings
    from tdtstream.reading import parse_fields, read_events
    from tdtstream.web import server

    server.stop_on_signals()
    fields, token = parse_fields(field), (token or "").strip()
    in_cluster = state is None and bool(flags["kafka"] or flags["redis"])
    may_be_shared = host != "127.0.0.1" or bool(desk_url)
    guarded = bool(token) or (may_be_shared and _has_accounts(None if in_cluster else state or STATE, flags))
    guard, public_url = AddressGuard(allow_host or ()), server.public_url(desk_url, guarded)
    provider = server.provider_from(oidc_issuer, oidc_client_id, oidc_client_secret)
    starting = read_events(events, fields) if events else []
    for path in (*(stories or ()), *(warm or ())):
        if path != "-" and not Path(path).exists():
            raise BadInput(f"there is no file {path}")
    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(host, port, guarded))
        address, alone = server.address_of(listener), None
        if in_cluster:
            if feed or alerts or reanalyse or keep:
                say("warning: in a cluster, --feed, --alerts, --keep and --reanalyse do nothing")
            backend: Backend = Clustered(stack.enter_context(cluster_from(**flags)))
            where = "for the cluster"
        else:
            file, profile = state or STATE, load_profile(flags["profile"] or "default")
            endpoints = WatchedEndpoints(alerts, public_url or address) if alerts else ()
            named = named_feeds(feed or ())
            if reanalyse:
                standalone.reanalyse(file, profile)
            backend = alone = standalone.Standalone(file, profile, endpoints, keep=keep)
            stack.callback(alone.close)
            where = f"with its state in {file}"
        backend.retention.change(days=keep_days, gigabytes=keep_gb)
        desk = Desk(backend, guard)
        inputs = StoryInputs(desk, fields)
        inputs.warm(warm or [])
        backend.prepare()
        desk.pending.add(starting)
        jobs: list[Callable[[], object]] = [partial(inputs.read, stories or [])]
        if alone:
            stack.enter_context(alone.delivering(public_url if may_be_shared else address))
            if match_days:
                stack.enter_context(alone.expiring(match_days))
            polling = PollSettings(feed_interval, pace=page_pace, guard=guard, named=[*named])
            jobs.append(stack.enter_context(alone.polling(named, polling, inputs.publish_polled)).result)
            stack.callback(inputs.stop)
        say(f"The desk is at {address}{public_url and f' (public address: {public_url})'}, {where}.")
        server.run(desk, listener, jobs, token, fields, public_url, provider)


def _has_accounts(state: Path | None, flags: dict[str, str | None]) -> bool:
    from tdtstream.database.people import People

    if state and not state.exists():
        return False
    with database_from(state, **flags) as database:
        return database.named and People(database).ever_any()
