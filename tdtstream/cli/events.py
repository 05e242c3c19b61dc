"""`tdtstream events`: the events of a running system."""

import csv
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from tdtstream.cli.cluster import printable
from tdtstream.cli.common import emit, say
from tdtstream.cli.connect import with_cluster
from tdtstream.cli.inputs import FieldsOption
from tdtstream.errors import BadInput

if TYPE_CHECKING:
    from tdtstream.cluster import Cluster
    from tdtstream.definition import Definition

app = typer.Typer(help="Add, change and teach the events of a running system.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The event's id.")]


class Answer(StrEnum):
    yes = "yes"
    no = "no"


@app.command()
@with_cluster
def add(
    cluster: "Cluster",
    file: Annotated[str | None, typer.Argument(help="A file of events, or - for standard input.")] = None,
    name: Annotated[str | None, typer.Option(help="The name of one event.")] = None,
    event_id: Annotated[str | None, typer.Option("--id", help="Its id.  [default: its name]")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="An article about it, or - to paste one. Repeatable."),
    ] = None,
    story: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A recent story about it. Repeatable.")
    ] = None,
    field: FieldsOption = None,
) -> None:
    """Register events from a file, or one from articles. An id that exists is redefined."""
    from tdtstream.reading import event_from, parse_fields, read_events, read_example
    from tdtstream.registry import warnings

    fields = parse_fields(field)
    if file and not (name or event_id or text or story):
        events = list(read_events(file, fields))
    elif not file and (name or event_id) and (text or story):
        examples = [
            *(example for path in text or () for example in read_example(path, fields)),
            *(story or ()),
        ]
        events = [event_from({"id": event_id, "name": name, "examples": examples})]
    else:
        raise BadInput("give a file of events, or else --name with --text FILE or --story ID")
    for event in events:
        cluster.registry.draft(event)  # one bad event, and none is added
    with cluster.store.together():
        added = [cluster.registry.add(event) for event in events]
    for definition in added:
        for warning in warnings(definition):
            say(f"warning: {warning}")
    _report(cluster, added)


@app.command("list")
@with_cluster
def list_events(cluster: "Cluster") -> None:
    """List the events: one JSON record a line, unless this is a terminal."""
    _report(cluster, cluster.registry.all())


@app.command()
@with_cluster
def show(cluster: "Cluster", event_id: Id) -> None:
    """Print an event's settings, and the stories that it learns from."""
    event = cluster.registry.get(event_id)
    stories = {
        "examples": [example.story for example in event.examples],
        "counter_examples": [example.story for example in event.counter_examples],
        "verdicts": [{"yes": verdict.yes, "story": verdict.example.story} for verdict in event.verdicts],
        "learned": [example.story for example in event.learned],
    }
    shown = msgspec.structs.asdict(event.settings) | _summary(event, cluster.store.seq()) | stories
    sys.stdout.buffer.write(
        msgspec.json.format(msgspec.json.encode(shown), indent=2 * sys.stdout.isatty()) + b"\n"
    )


@app.command()
@with_cluster
def remove(cluster: "Cluster", event_id: Id) -> None:
    """Stop tracking an event, and forget it."""
    cluster.registry.remove(event_id)
    say(f"removed {event_id!r}")


@app.command()
@with_cluster
def export(cluster: "Cluster") -> None:
    """Print the events with their stories in full, as `events add` and `track` read them."""
    emit(event.export() for event in cluster.registry.all())


@app.command("set")
@with_cluster
def set_settings(
    cluster: "Cluster",
    event_id: Id,
    settings: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="As in sensitivity=7.")],
) -> None:
    """Change settings. Repeat a name to make a list, as in tags=a tags=b; with no value it is reset."""
    _report(cluster, [cluster.registry.update(event_id, _settings(settings))])


@app.command()
@with_cluster
def pause(cluster: "Cluster", event_id: Id) -> None:
    """Decide nothing for an event until it is resumed."""
    _report(cluster, [cluster.registry.update(event_id, {"paused": True})])


@app.command()
@with_cluster
def resume(cluster: "Cluster", event_id: Id) -> None:
    """Track a paused event again, from the next story."""
    _report(cluster, [cluster.registry.update(event_id, {"paused": False})])


@app.command()
@with_cluster
def feedback(
    cluster: "Cluster",
    event_id: Id,
    story: Annotated[str, typer.Argument(help="A recent story's id.")],
    answer: Annotated[Answer, typer.Argument(case_sensitive=False)],
) -> None:
    """Say whether a story is on an event."""
    _report(cluster, [cluster.registry.feedback(event_id, story, answer is Answer.yes)])


@app.command()
@with_cluster
def undo(
    cluster: "Cluster",
    event_id: Id,
    story: Annotated[str | None, typer.Argument(help="The story's id.  [default: the last judged]")] = None,
) -> None:
    """Take back a verdict."""
    _report(cluster, [cluster.registry.undo(event_id, story)])


@app.command()
@with_cluster
def labels(cluster: "Cluster") -> None:
    """Print the examples and verdicts as CSV labels, for `evaluate` and `tune`."""
    events = cluster.registry.all()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["story_id", "event_id", "level"])
    for event in events:
        judged = [(verdict.example, verdict.yes) for verdict in event.verdicts]
        given = [(one, True) for one in event.examples] + [(one, False) for one in event.counter_examples]
        writer.writerows(
            (one.story.id, event.id, "YES" if yes else "NO") for one, yes in given + judged if one.seq
        )


def _settings(pairs: list[str]) -> dict[str, Any]:
    from tdtstream.event import Settings
    from tdtstream.reading.times import time_from

    defaults, changes = msgspec.structs.asdict(Settings()), dict[str, Any]()
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        name = name.replace("-", "_")
        if not equals or name not in defaults:
            raise BadInput(f"{pair!r} is not NAME=VALUE with one of the names {', '.join(defaults)}")
        if not value:
            changes[name] = defaults[name]
        elif isinstance(defaults[name], tuple):
            changes[name] = (*changes.get(name, ()), value)
        elif isinstance(defaults[name], bool):
            changes[name] = {"yes": True, "no": False}.get(value.lower(), value)
        else:
            try:
                changes[name] = time_from(value) if name == "expires" else value
            except ValueError as error:
                raise BadInput(f"{pair!r}: {error}") from None
    return changes


def _summary(event: "Definition", seq: int) -> dict[str, Any]:
    from datetime import UTC, datetime

    from tdtstream import cuts

    settings = event.settings
    states = {
        "paused": settings.paused,
        "expired": settings.expires and settings.expires <= datetime.now(UTC),
        "warming": cuts.warming(event.registered or 0, seq),
    }
    return {
        "id": event.id,
        "name": event.name,
        "version": event.version,
        "state": next((state for state, holds in states.items() if holds), "active"),
        "registered": event.registered,
        "examples": len(event.examples),
        "verdicts": len(event.verdicts),
        "tags": settings.tags,
    }


def _report(cluster: "Cluster", events: list["Definition"]) -> None:
    seq = cluster.store.seq()
    rows = [_summary(event, seq) for event in events]
    if not sys.stdout.isatty():
        emit(rows)
        return
    width = max([2, *(len(event.id) for event in events)])
    header = {name: name for name in ("id", "state", "version", "examples", "verdicts", "name")}
    for row in (header, *rows):
        line = "{id:{width}}  {state:7}  {version:>7}  {examples:>8}  {verdicts:>8}  {name}"
        print(printable(line.format(**row, width=width)))
