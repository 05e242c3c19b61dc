"""The `tdtstream-worker` command. Each stage is imported only when it is run, to keep the other workers small."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, Literal

import typer

from tdtstream.cli.common import MatchDaysOption, new_app, run
from tdtstream.cli.connect import flag, flags_for, setting, with_cluster
from tdtstream.cli.inputs import (
    AlertsOption,
    AllowedHostsOption,
    DeskUrlOption,
    FeedIntervalOption,
    FeedsOption,
    FieldsOption,
    PagePaceOption,
)
from tdtstream.cluster import Cluster
from tdtstream.cluster.shards import Shard
from tdtstream.core.errors import BadInput
from tdtstream.reading import parse_fields
from tdtstream.reading.times import time_from

from .loop import Loop
from .metrics import export_problems
from .process import Process
from .sources import Start

app = new_app("Run one stage of the service, or several with `run`. See docs/service.md.")

_FLAGS = [
    flag("metrics_port", int, 0, "PORT", "For /metrics and the probes; 0 is any free one.", min=0, max=65535),
    flag("metrics_host", str, "127.0.0.1", "ADDRESS", "Where that port listens."),
    flag(
        "worker_id", str | None, None, "NAME", "Unique, and best kept across restarts.  [default: HOST-PID]"
    ),
]
_STAGES: dict[str, Callable[..., None]] = {}


def _command(name: str, command: Callable[..., None]) -> None:
    """Add a command that takes `cluster` and a running `process`."""

    def running(metrics_port: int, metrics_host: str, worker_id: str | None) -> Any:
        return Process(name, worker_id, metrics_host, metrics_port).running()

    app.command(name)(flags_for("process", _FLAGS, running)(with_cluster(command)))


def worker(stage: Callable[..., None]) -> None:
    """Register a stage under its function's name, both as a command and for `run`."""

    @wraps(stage)
    def alone(process: Process, **given: Any) -> None:
        stage(process=process.parts([stage.__name__])[0], **given)

    _STAGES[stage.__name__] = stage
    _command(stage.__name__, alone)


@worker
def ingest(
    cluster: Cluster,
    process: Process,
    start: Annotated[
        str, setting("start", "earliest|latest|TIME", "Where the first run begins.")
    ] = "earliest",
    field: FieldsOption = None,
    carry: Annotated[
        list[str] | None, setting("carry", "FIELD", "A story's field to copy to its decisions. Repeatable.")
    ] = None,
    carry_header: Annotated[
        list[str] | None,
        typer.Option(envvar="TDTSTREAM_CARRY_HEADERS", metavar="NAME", help="A header to copy. Repeatable."),
    ] = None,
) -> None:
    """Count each story once, and turn it into a vector."""
    from .ingest import IngestStage

    export_problems(cluster)
    stage = IngestStage(cluster, parse_fields(field), carry or (), carry_header or ())
    Loop(process, stage, _start(start)).run()


@worker
def score(
    cluster: Cluster,
    process: Process,
    decisions: Annotated[
        Literal["yes", "all"],
        setting("decisions", "yes|all", "all publishes each NO too.", case_sensitive=False),
    ] = "yes",
    shards: Annotated[int, setting("shards", "N", "Divide the events into N shards.", min=1, max=64)] = 1,
    shard: Annotated[
        int | None, setting("shard", "N", "This scorer's shard, from 0, modulo --shards.", min=0)
    ] = None,
) -> None:
    """Decide each vector against every event, or one shard of them. One worker for each shard is active."""
    from .score import ScoreStage

    if shards > 1 and shard is None:
        raise BadInput(f"say which of the {shards} shards this scorer holds, with --shard 0 to {shards - 1}")
    Loop(process, ScoreStage(cluster, decisions == "all", Shard((shard or 0) % shards, shards))).run()


@worker
def develop(cluster: Cluster, process: Process) -> None:
    """Group each event's matches into developments, and mark the matches that are new."""
    from .develop import DevelopStage

    Loop(process, DevelopStage(cluster)).run()


@worker
def discover(cluster: Cluster, process: Process) -> None:
    """Give each story a storyline. One worker is active, and any others stand by."""
    from .discover import DiscoverStage

    Loop(process, DiscoverStage(cluster)).run()


@worker
def archive(cluster: Cluster, process: Process, match_days: MatchDaysOption = 0) -> None:
    """File stories and each event's matches in the database. It needs a develop worker."""
    from .archive import ArchiveStage

    export_problems(cluster).checks_database = True
    Loop(process, ArchiveStage(cluster, match_days)).run()


@worker
def notify(
    cluster: Cluster,
    process: Process,
    alerts: AlertsOption = None,
    desk_url: DeskUrlOption = "",
) -> None:
    """Deliver alerts to webhooks, chat and e-mail."""
    from tdtstream.alerts.endpoints_file import WatchedEndpoints

    from .notify import NotifyStage

    if (
        alerts is None
    ):  # this worker would take partitions from those that have the file, and drop their alerts
        raise BadInput(
            "name the alerts file with --alerts or TDTSTREAM_ALERTS. For subscriptions alone, it may be empty"
        )
    export_problems(cluster).checks_database = True
    stage = NotifyStage(cluster, WatchedEndpoints(alerts, desk_url))
    with stage.delivering(desk_url):
        Loop(process, stage).run()


@worker
def feeds(
    cluster: Cluster,
    process: Process,
    feed: FeedsOption = None,
    feed_interval: FeedIntervalOption = 300,
    page_pace: PagePaceOption = 1,
    allow_host: AllowedHostsOption = None,
) -> None:
    """Poll the listed feeds and those that --feed names, and publish what is new. Workers share them."""
    from tdtstream.feeds.addresses import AddressGuard
    from tdtstream.feeds.lists import named_feeds
    from tdtstream.feeds.polling import PollSettings

    from .feeds import poll_feeds

    named, guard = named_feeds(feed or ()), AddressGuard(allow_host or ())
    poll_feeds(
        process, cluster, named, PollSettings(feed_interval, pace=page_pace, guard=guard, named=[*named])
    )


def _run_several(cluster: Cluster, process: Process, stages: list[str] | None, **flags: Any) -> None:
    """Run several stages in one process. Each flag goes to the stage that has it."""
    named = [name.strip().lower() for given in stages or () for name in given.split(",") if name.strip()]
    if unknown := [name for name in named if name not in _STAGES]:
        raise BadInput(f"there is no stage {unknown[0]!r}: the stages are {', '.join(_STAGES)}")
    chosen = named or [name for name in _STAGES if name != "notify" or flags["alerts"]]

    def run_stage(stage: Callable[..., None], part: Process) -> None:
        stage(cluster, part, **{name: flags[name] for name in _flags_of(stage)})

    process.run_together({name: partial(run_stage, _STAGES[name]) for name in chosen})


def _flags_of(stage: Callable[..., None]) -> dict[str, inspect.Parameter]:
    """The stage's own options."""
    parameters = inspect.signature(stage).parameters
    return {name: one for name, one in parameters.items() if name not in ("cluster", "process")}


def _add_run() -> None:
    stages = typer.Argument(
        metavar="[STAGE]...",
        envvar="TDTSTREAM_STAGES",
        help="All of them if none is named, but notify only with --alerts.",
    )
    own = inspect.Parameter(
        "stages", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[list[str] | None, stages]
    )
    flags = {name: one for stage in _STAGES.values() for name, one in _flags_of(stage).items()}
    parameters = [own, *(one.replace(kind=one.KEYWORD_ONLY) for one in flags.values())]
    _run_several.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    _command("run", _run_several)


_add_run()


def _start(given: str) -> Start:
    try:
        return given if given in ("earliest", "latest") else time_from(given) or "earliest"  # type: ignore[return-value]
    except ValueError as error:
        raise BadInput(f"--start {given!r} is not earliest, latest or a time: {error}") from None


def main() -> None:
    run(app)
