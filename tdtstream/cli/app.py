"""The `tdtstream` command."""

import logging

import typer

from tdtstream.cli import alerts, demo, evaluate, schema, track
from tdtstream.cli.common import run

app = typer.Typer(
    help="Follow news events on a newswire, from a few example stories of each.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _start() -> None:
    logging.basicConfig(format="warning: %(message)s", level=logging.WARNING)


app.command()(demo.demo)
app.command()(track.track)
app.command()(evaluate.evaluate)
app.command()(evaluate.tune)
app.command()(evaluate.cross)
app.add_typer(alerts.app, name="alerts")
app.command()(schema.schema)


def main() -> None:
    run(app)
