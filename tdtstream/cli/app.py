"""The `tdtstream` command."""

import logging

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
    timeline,
    track,
    tune,
    users,
)
from tdtstream.cli.common import new_app, run
from tdtstream.cli.demo import command as demo

app = new_app("Follow news events on a newswire, from a few example stories of each.")
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(track.track)
app.command()(timeline.timeline)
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
app.add_typer(users.app, name="users")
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
    logging.basicConfig(format="warning: %(message)s", level=logging.WARNING)
    run(app)
