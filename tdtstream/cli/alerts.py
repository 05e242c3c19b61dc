"""`tdtstream alerts`: test the endpoints, and list or resend dead deliveries."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import FAILED, emit, say
from tdtstream.cli.desk import with_system
from tdtstream.cli.inputs import AlertsOption
from tdtstream.core.errors import BadInput, NotFound

if TYPE_CHECKING:
    from tdtstream.alerts.endpoints import Endpoint
    from tdtstream.cluster import Cluster
    from tdtstream.database.outbox import Outbox
    from tdtstream.stores.sqlite.state_file import StateFile

app = typer.Typer(
    help="Test the endpoints that alerts go to, and resend the alerts that they missed.", no_args_is_help=True
)

Names = Annotated[
    list[str] | None, typer.Argument(metavar="[ENDPOINT]...", help="Every endpoint, if none is named.")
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
@with_system
def dead(system: "Cluster | StateFile", names: Names = None, alerts: AlertsOption = None) -> None:
    """Print the dead deliveries, which are no longer retried, as one JSON record a line."""
    for outbox in _outboxes(system, _selected_endpoints(alerts, names)):
        name = outbox.endpoint
        emit(
            {"endpoint": name, "error": each.error, "attempts": each.attempts, "decision": each.decision}
            for each in outbox.dead()
        )
        if dropped := outbox.sizes().dropped:
            say(f"{name}: {dropped:,} older dead deliveries can no longer be resent")


@app.command()
@with_system
def resend(
    system: "Cluster | StateFile",
    names: Names = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Only this decision. May be repeated.")
    ] = None,
    alerts: AlertsOption = None,
) -> None:
    """Put dead deliveries back in the outbox, and enable an endpoint that answered 410."""
    from tdtstream.alerts import dispatcher

    outboxes = _outboxes(system, _selected_endpoints(alerts, names))
    counts = {outbox.endpoint: dispatcher.resend(outbox, time.time(), ids or ()) for outbox in outboxes}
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


def _outboxes(system: "Cluster | StateFile", endpoints: list["Endpoint"]) -> list["Outbox"]:
    from tdtstream.backends.databases import database_of
    from tdtstream.cluster import Cluster
    from tdtstream.database.outbox import Outbox

    if isinstance(system, Cluster):
        system.store.state()  # a mistyped namespace must not look like an empty outbox
    return [Outbox(database_of(system), endpoint.name) for endpoint in endpoints]
