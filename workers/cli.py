"""The `tdtstream-worker` command."""

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tdtstream.cli.alerts import AlertsOption, send_test
from tdtstream.cli.common import run
from tdtstream.cli.connect import flag, flags_for, with_cluster
from tdtstream.cli.inputs import FeedIntervalOption, FeedsOption, FieldsOption
from tdtstream.core.errors import BadInput

if TYPE_CHECKING:
    from tdtstream.cluster import Cluster

    from .process import Process
    from .sources import Start

app = typer.Typer(
    help="Run one stage of the service. Start as many of each as the topics have partitions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_FLAGS = [
    flag(
        "metrics_port",
        int,
        0,
        "PORT",
        "For /metrics, /healthz and /readyz; 0 is any free one.",
        min=0,
        max=65535,
    ),
    flag("metrics_host", str, "127.0.0.1", "ADDRESS", "Where that port listens."),
    flag(
        "worker_id", str | None, None, "NAME", "Unique, and best kept across restarts.  [default: HOST-PID]"
    ),
]


def worker(command: Callable[..., None]) -> None:
    """Register a command that takes `cluster` and a running `process`. Its name is the stage's."""

    def running(metrics_port: int, metrics_host: str, worker_id: str | None) -> Any:
        from .process import Process

        return Process(command.__name__, worker_id, metrics_host, metrics_port).running()

    app.command()(flags_for("process", _FLAGS, running)(with_cluster(command)))


class Publishing(StrEnum):
    yes = "yes"
    all = "all"


@worker
def ingest(
    cluster: "Cluster",
    process: "Process",
    start: Annotated[
        str,
        typer.Option(
            envvar="TDTSTREAM_START", metavar="earliest|latest|TIME", help="Where to begin, the first time."
        ),
    ] = "earliest",
    field: FieldsOption = None,
) -> None:
    """Count each story once, and turn it into a vector."""
    from tdtstream.reading import parse_fields

    from .ingest import IngestStage
    from .loop import Loop

    Loop(process, IngestStage(cluster, parse_fields(field)), _start(start)).run()


@worker
def score(
    cluster: "Cluster",
    process: "Process",
    decisions: Annotated[
        Publishing,
        typer.Option(envvar="TDTSTREAM_DECISIONS", case_sensitive=False, help="all publishes each NO too."),
    ] = Publishing.yes,
) -> None:
    """Decide each vector against every event."""
    from .loop import Loop
    from .score import ScoreStage

    Loop(process, ScoreStage(cluster, everything=decisions is Publishing.all)).run()


@worker
def learn(cluster: "Cluster", process: "Process") -> None:
    """Let events that follow their story learn from their confident matches."""
    from .learn import LearnStage
    from .loop import Loop

    Loop(process, LearnStage(cluster)).run()


@worker
def archive(cluster: "Cluster", process: "Process") -> None:
    """File each YES and retraction by event, for the desk."""
    from .archive import ArchiveStage
    from .loop import Loop

    Loop(process, ArchiveStage(cluster)).run()


@worker
def notify(
    cluster: "Cluster",
    process: "Process",
    alerts: AlertsOption = None,
    test: Annotated[bool, typer.Option("--test", help="Send each endpoint a test alert, and exit.")] = False,
) -> None:
    """Deliver decisions to webhooks and Slack."""
    from tdtstream.alerts.endpoints import read_endpoints

    from .loop import Loop
    from .notify import NotifyStage

    if alerts is None:
        raise BadInput("name the file of endpoints with --alerts or TDTSTREAM_ALERTS")
    if test:
        send_test(alerts=alerts)
        return
    stage = NotifyStage(cluster, read_endpoints(alerts))
    with stage.delivering():
        Loop(process, stage).run()


@worker
def feeds(
    cluster: "Cluster",
    process: "Process",
    feed: FeedsOption = None,
    feed_interval: FeedIntervalOption = 300,
) -> None:
    """Poll RSS, Atom and JSON feeds, and publish what is new."""
    from tdtstream.feeds.fetching import feed_urls

    from .feeds import poll_feeds

    if not (urls := feed_urls(feed or ())):
        raise BadInput("name at least one feed with --feed or TDTSTREAM_FEEDS")
    poll_feeds(process, cluster, urls, feed_interval)


def _start(given: str) -> "Start":
    from tdtstream.reading.times import time_from

    try:
        return given if given in ("earliest", "latest") else time_from(given) or "earliest"  # type: ignore[return-value]
    except ValueError as error:
        raise BadInput(f"--start {given!r} is not earliest, latest or a time: {error}") from None


def main() -> None:
    run(app)
