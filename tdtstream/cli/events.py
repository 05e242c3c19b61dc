"""`tdtstream events`: the events of a running system."""

import csv
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from tdtstream.cli.common import emit, printable, say
from tdtstream.cli.connect import Command
from tdtstream.cli.desk import with_desk
from tdtstream.cli.inputs import FieldsOption
from tdtstream.core.errors import BadInput
from tdtstream.core.event import Settings
from tdtstream.core.story import Story
from tdtstream.reading import Fields, event_from, parse_fields, read_events, read_example
from tdtstream.reading.formulas import escape_formula
from tdtstream.reading.times import time_from

if TYPE_CHECKING:
    from tdtstream.core.definition import Definition
    from tdtstream.desk.desk import Desk

app = typer.Typer(help="Add, change and teach the events of a running system.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The event's id.")]
Texts = Annotated[
    list[str] | None,
    typer.Option("--text", metavar="FILE", help="An example article, or - to paste one. Repeatable."),
]
StoryIds = Annotated[
    list[str] | None, typer.Option("--story", metavar="ID", help="A recent story as an example. Repeatable.")
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="The earliest story's time.  [default: all retained]")
]


def _command(name: str | None = None) -> Callable[[Command], Command]:
    """Register a subcommand, which gets the flags of a cluster or a state file, and is passed a `desk`."""
    return lambda function: app.command(name)(with_desk(function))


@_command()
def add(
    desk: "Desk",
    file: Annotated[str | None, typer.Argument(help="A file of events, or - for standard input.")] = None,
    name: Annotated[str | None, typer.Option(help="The name of one event.")] = None,
    event_id: Annotated[str | None, typer.Option("--id", help="Its id.  [default: its name]")] = None,
    text: Texts = None,
    story: StoryIds = None,
    query: Annotated[str | None, typer.Option(help="Its query. With no examples, it is a watch.")] = None,
    field: FieldsOption = None,
) -> None:
    """Register events from a file, or one event from example articles or a query. An existing id is redefined."""
    fields = parse_fields(field)
    if file and not (name or event_id or text or story or query):
        events = list(read_events(file, fields))
    elif not file and (name or event_id) and (text or story or query):
        examples = _examples(text, story, fields)
        events = [event_from({"id": event_id, "name": name, "examples": examples, "query": query})]
    else:
        raise BadInput("give a file of events, or else --name with --text FILE, --story ID or --query")
    for event in events:
        desk.registry.draft(event)  # validate all of them before adding any
    with desk.backend.together():
        added = [desk.registry.add(event) for event in events]
    _warn_and_report(desk, added)


@_command("add-example")
def add_example(
    desk: "Desk",
    event_id: Id,
    text: Texts = None,
    story: StoryIds = None,
    counter: Annotated[bool, typer.Option("--counter", help="Add them as counter-examples.")] = False,
    field: FieldsOption = None,
) -> None:
    """Give an event more examples, or counter-examples."""
    if not (examples := _examples(text, story, parse_fields(field))):
        raise BadInput("give an example with --text FILE or --story ID")
    _warn_and_report(desk, [desk.registry.add_examples(event_id, examples, counter=counter)])


@_command("remove-example")
def remove_example(
    desk: "Desk",
    event_id: Id,
    story: Annotated[str, typer.Argument(help="The example's id, as `events show` gives it.")],
) -> None:
    """Remove an example or a counter-example from an event."""
    _warn_and_report(desk, [desk.registry.remove_example(event_id, story)])


@_command("list")
def list_events(desk: "Desk") -> None:
    """List the events. Prints JSON Lines if piped."""
    _report(desk, desk.registry.all())


@_command()
def show(desk: "Desk", event_id: Id) -> None:
    """Print an event's settings, and the stories that it learns from."""
    event = desk.registry.get(event_id)
    stories = {
        "examples": [example.story for example in event.examples],
        "counter_examples": [example.story for example in event.counter_examples],
        "verdicts": [{"yes": verdict.yes, "story": verdict.example.story} for verdict in event.verdicts],
        "learned": [example.story for example in event.learned],
        "withdrawn": event.withdrawn,
    }
    shown = msgspec.structs.asdict(event.settings) | _summary(event, desk.store.seq()) | stories
    sys.stdout.buffer.write(
        msgspec.json.format(msgspec.json.encode(shown), indent=2 * sys.stdout.isatty()) + b"\n"
    )


@_command()
def remove(desk: "Desk", event_id: Id) -> None:
    """Stop tracking an event, which `restore` can undo for 30 days."""
    desk.remove(event_id)
    say(f"removed {event_id!r}")


@_command()
def restore(desk: "Desk", event_id: Id) -> None:
    """Bring back an event that was removed in the last 30 days, with its matches."""
    from tdtstream.desk import removal

    _report(desk, [removal.restore(desk.backend, event_id)])


@_command()
def history(desk: "Desk", event_id: Id) -> None:
    """Print what people have changed in an event, and who they were, the latest first."""
    emit(desk.history.entries(desk.registry.get(event_id).id))


@_command()
def export(desk: "Desk") -> None:
    """Print the events with their stories in full, as `events add` and `track` read them."""
    emit(event.export() for event in desk.registry.all())


@_command("set")
def set_settings(
    desk: "Desk",
    event_id: Id,
    settings: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="As in sensitivity=7.")],
) -> None:
    """Change an event's settings. Repeat a name for a list, as in tags=a tags=b. An empty value resets a setting."""
    _report(desk, [desk.registry.update(event_id, _settings(settings))])


@_command()
def pause(desk: "Desk", event_id: Id) -> None:
    """Stop matching stories against an event until it is resumed."""
    _report(desk, [desk.registry.update(event_id, {"paused": True})])


@_command()
def resume(desk: "Desk", event_id: Id) -> None:
    """Track a paused event again, from the next story."""
    _report(desk, [desk.registry.update(event_id, {"paused": False})])


@_command()
def feedback(
    desk: "Desk",
    event_id: Id,
    story: Annotated[str, typer.Argument(help="A recent story's id.")],
    answer: Annotated[Literal["yes", "no"], typer.Argument(case_sensitive=False)],
) -> None:
    """Give a verdict: whether a story is on an event. The event learns from it."""
    _report(desk, [desk.judge(event_id, story, answer == "yes")])


@_command()
def questions(
    desk: "Desk",
    event_id: Annotated[str | None, typer.Argument(metavar="ID", help="[default: every event]")] = None,
    limit: Annotated[int, typer.Option(min=1, max=20, help="How many for each event.")] = 1,
) -> None:
    """Print the stories on which `feedback` would teach an event most. There are none if it is sure enough."""
    events = [desk.registry.get(event_id)] if event_id else desk.registry.all()
    emit(question for event in events for question in desk.questions(event, limit))


@_command()
def undo(
    desk: "Desk",
    event_id: Id,
    story: Annotated[str | None, typer.Argument(help="The story's id.  [default: the last judged]")] = None,
) -> None:
    """Take back a verdict."""
    _report(desk, [desk.registry.undo(event_id, story)])


@_command()
def backfill(desk: "Desk", event_id: Id, since: Since = None) -> None:
    """Find an event's matches among the stored stories from before its registration. It sends no alerts."""
    from tdtstream.engine.rescore.backfill import since_from

    decisions = desk.backfill(event_id, since_from(since))
    emit(decisions)
    say(f"earlier matches found: {len(decisions)}")


@_command()
def redecide(
    desk: "Desk",
    event_id: Id,
    since: Since = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes; else only show them.")] = False,
) -> None:
    """Decide the stored stories again with the event as it is now. It keeps verdicts, and sends no alerts."""
    from tdtstream.desk import redecision
    from tdtstream.engine.rescore.backfill import since_from

    start = since_from(since)
    if apply:
        changes = redecision.apply(desk, event_id, since=start)
    else:
        changes = redecision.plan(desk, desk.registry.get(event_id), start)
    emit({"change": "comes", **decision} for decision in changes.coming)
    emit({"change": "goes", **decision} for decision in changes.going)
    say(f"matches coming: {len(changes.coming)}, going: {len(changes.going)}, staying: {changes.staying}")
    if not apply and (changes.coming or changes.going):
        say("nothing has changed yet: add --apply")


@_command()
def labels(desk: "Desk") -> None:
    """Print the examples and verdicts as CSV labels, for `evaluate` and `tune`."""
    events = desk.registry.all()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["story_id", "event_id", "level"])
    for event in events:
        judged = [(verdict.example, verdict.yes) for verdict in event.verdicts]
        given = [(one, True) for one in event.examples] + [(one, False) for one in event.counter_examples]
        writer.writerows(
            (escape_formula(one.story.id), escape_formula(event.id), "YES" if yes else "NO")
            for one, yes in given + judged
            if one.seq
        )


def _examples(
    files: list[str] | None, story_ids: list[str] | None, fields: Fields | None
) -> list[str | Story]:
    return [*(example for path in files or () for example in read_example(path, fields)), *(story_ids or ())]


def _warn_and_report(desk: "Desk", events: list["Definition"]) -> None:
    for event in events:
        for warning in desk.registry.warnings(event):
            say(f"warning: {warning}")
    _report(desk, events)


def _settings(pairs: list[str]) -> dict[str, Any]:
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
    from tdtstream.desk.catalogue import summary

    return msgspec.structs.asdict(summary(event, seq))


def _report(desk: "Desk", events: list["Definition"]) -> None:
    seq = desk.store.seq()
    rows = [_summary(event, seq) for event in events]
    if not sys.stdout.isatty():
        emit(rows)
        return
    width = max([2, *(len(event.id) for event in events)])
    header = {name: name for name in ("id", "state", "version", "examples", "verdicts", "name")}
    for row in (header, *rows):
        line = "{id:{width}}  {state:7}  {version:>7}  {examples:>8}  {verdicts:>8}  {name}"
        print(printable(line.format(**row, width=width)))
