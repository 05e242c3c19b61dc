"""The `tdtstream` command."""

import logging

import typer

from tdtstream.cli import (
    alerts,
    backup,
    briefing,
    cluster,
    discover,
    evaluate,
    events,
    explain,
    feeds,
    losses,
    operate,
    schema,
    serve,
    track,
    tune,
)
from tdtstream.cli.common import VersionOption, run
from tdtstream.cli.demo import command as demo

app = typer.Typer(
    help="Follow news events on a newswire, from a few example stories of each.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _start(version: VersionOption = False) -> None:
    logging.basicConfig(format="warning: %(message)s", level=logging.WARNING)


app.command()(demo.demo)
app.command()(serve.serve)
app.command()(track.track)
app.command()(discover.discover)
app.command()(evaluate.evaluate)
app.command()(tune.tune)
app.command()(tune.cross)
app.command()(cluster.init)
app.command()(cluster.warm)
app.command()(cluster.publish)
app.command()(cluster.tail)
app.add_typer(events.app, name="events")
app.add_typer(feeds.app, name="feeds")
app.command()(briefing.briefing)
app.command()(explain.explain)
app.command()(discover.breaking)
app.command()(operate.status)
app.command()(operate.check)
app.command()(operate.retire)
app.add_typer(operate.dead_letters, name="dead-letters")
app.add_typer(losses.app, name="losses")
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(operate.reanalyse)
app.add_typer(alerts.app, name="alerts")
app.command()(schema.schema)


def main() -> None:
    run(app)
