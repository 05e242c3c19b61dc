"""`tdtstream alerts`: test the endpoints, and list or resend dead deliveries."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import FAILED, emit, say
from tdtstream.cli.connect import with_cluster
from tdtstream.core.errors import BadInput, NotFound

if TYPE_CHECKING:
    from tdtstream.alerts.endpoints import Endpoint
    from tdtstream.cluster import Cluster
    from tdtstream.stores.outbox import Outbox

app = typer.Typer(
    help="Test the endpoints that alerts go to, and resend the alerts that they missed.", no_args_is_help=True
)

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
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[ENDPOINT]...", help="Every endpoint, if none is named.")
]
StateOption = Annotated[
    Path | None,
    typer.Option(
        "--state", envvar="TDTSTREAM_STATE", help="Use this state file of `tdtstream serve` instead of Redis."
    ),
]


@app.command("test")
def send_test(names: Names = None, alerts: AlertsOption = None) -> None:
    """Send a test alert, and say how each endpoint answered."""
    from tdtstream.alerts.test_alert import send_test_alert

    failed = False
    for endpoint in _selected_endpoints(alerts, names):
        failure = send_test_alert(endpoint, time.time())
        say(f"{endpoint.name}: {f'failed: {failure.error}' if failure else 'delivered'}")
        failed |= failure is not None
    if failed:
        raise typer.Exit(FAILED)


@app.command()
@with_cluster
def dead(
    cluster: "Cluster", names: Names = None, alerts: AlertsOption = None, state: StateOption = None
) -> None:
    """Print the dead deliveries, which are no longer retried, as one JSON record a line."""
    endpoints = _selected_endpoints(alerts, names)
    with _outbox(cluster, state) as outbox:
        for name in (endpoint.name for endpoint in endpoints):
            emit(
                {"endpoint": name, "error": each.cause, "attempts": each.attempts, "decision": each.decision}
                for each in outbox.dead(name)
            )
            if dropped := outbox.sizes(name).dropped:
                say(f"{name}: {dropped:,} older dead deliveries were dropped, because the list was full")


@app.command()
@with_cluster
def resend(
    cluster: "Cluster",
    names: Names = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Only this decision. May be repeated.")
    ] = None,
    alerts: AlertsOption = None,
    state: StateOption = None,
) -> None:
    """Put dead deliveries back in the outbox, and enable an endpoint that answered 410."""
    from tdtstream.alerts import dispatcher

    endpoints = _selected_endpoints(alerts, names)
    with _outbox(cluster, state) as outbox:
        counts = {
            each.name: dispatcher.resend(outbox, each.name, time.time(), ids or ()) for each in endpoints
        }
    if ids and not any(counts.values()):
        raise NotFound("no dead delivery has such an id: `tdtstream alerts dead` lists them")
    for name, count in counts.items():
        say(f"{name}: {count:,} back in the outbox")


def _selected_endpoints(path: Path | None, names: list[str] | None) -> list["Endpoint"]:
    from tdtstream.alerts.endpoints_file import read_endpoints

    if path is None:
        raise BadInput("name the file of endpoints with --alerts or TDTSTREAM_ALERTS")
    endpoints = {endpoint.name: endpoint for endpoint in read_endpoints(path)}
    if not endpoints:
        raise BadInput(f"{path} has no endpoint")
    for name in names or ():
        if name not in endpoints:
            raise NotFound(f"{path} has no endpoint {name!r}, only {', '.join(endpoints)}")
    return [endpoints[name] for name in dict.fromkeys(names or endpoints)]


@contextmanager
def _outbox(cluster: "Cluster", state: Path | None) -> Iterator["Outbox"]:
    if state is None:
        from tdtstream.stores.redis.outbox import RedisOutbox

        cluster.store.state()  # a mistyped namespace must not look like an empty outbox
        yield RedisOutbox(cluster.store.scripts.client, cluster.settings.namespace)
    elif state.is_file():
        from tdtstream.stores.sqlite.database import Database
        from tdtstream.stores.sqlite.outbox import SqliteOutbox

        with closing(Database(state)) as db:
            yield SqliteOutbox(db)
    else:
        raise NotFound(f"there is no file {state}")
