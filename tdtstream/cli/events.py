"""`tdtstream events`: the events of a running system."""

import csv
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from tdtstream.cli.common import emit, printable, say
from tdtstream.cli.desk import with_backend
from tdtstream.cli.inputs import FieldsOption
from tdtstream.core.errors import BadInput
from tdtstream.reading.formulas import escape_formula

if TYPE_CHECKING:
    from tdtstream.backends.base import Backend
    from tdtstream.core.definition import Definition
    from tdtstream.core.story import Story
    from tdtstream.reading import Fields

app = typer.Typer(help="Add, change and teach the events of a running system.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The event's id.")]


Texts = Annotated[
    list[str] | None,
    typer.Option("--text", metavar="FILE", help="An article about it, or - to paste one. Repeatable."),
]
StoryIds = Annotated[
    list[str] | None, typer.Option("--story", metavar="ID", help="A recent story about it. Repeatable.")
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="The earliest story's time.  [default: all retained]")
]


class YesOrNo(StrEnum):
    yes = "yes"
    no = "no"


@app.command()
@with_backend
def add(
    backend: "Backend",
    file: Annotated[str | None, typer.Argument(help="A file of events, or - for standard input.")] = None,
    name: Annotated[str | None, typer.Option(help="The name of one event.")] = None,
    event_id: Annotated[str | None, typer.Option("--id", help="Its id.  [default: its name]")] = None,
    text: Texts = None,
    story: StoryIds = None,
    field: FieldsOption = None,
) -> None:
    """Register events from a file, or one from articles. An id that exists is redefined."""
    from tdtstream.reading import event_from, parse_fields, read_events

    fields = parse_fields(field)
    if file and not (name or event_id or text or story):
        events = list(read_events(file, fields))
    elif not file and (name or event_id) and (text or story):
        examples = _examples(text, story, fields)
        events = [event_from({"id": event_id, "name": name, "examples": examples})]
    else:
        raise BadInput("give a file of events, or else --name with --text FILE or --story ID")
    for event in events:
        backend.registry.draft(event)  # one bad event, and none is added
    with backend.together():
        added = [backend.registry.add(event) for event in events]
    _warn_and_report(backend, added)


@app.command("add-example")
@with_backend
def add_example(
    backend: "Backend",
    event_id: Id,
    text: Texts = None,
    story: StoryIds = None,
    counter: Annotated[bool, typer.Option("--counter", help="They are not about it.")] = False,
    field: FieldsOption = None,
) -> None:
    """Give an event more examples, or counter-examples."""
    from tdtstream.reading import parse_fields

    if not (examples := _examples(text, story, parse_fields(field))):
        raise BadInput("give an example with --text FILE or --story ID")
    _warn_and_report(backend, [backend.registry.add_examples(event_id, examples, counter=counter)])


@app.command("remove-example")
@with_backend
def remove_example(
    backend: "Backend",
    event_id: Id,
    story: Annotated[str, typer.Argument(help="The example's id, as `events show` gives it.")],
) -> None:
    """Take an example or a counter-example from an event."""
    _warn_and_report(backend, [backend.registry.remove_example(event_id, story)])


@app.command("list")
@with_backend
def list_events(backend: "Backend") -> None:
    """List the events: one JSON record a line, unless this is a terminal."""
    _report(backend, backend.registry.all())


@app.command()
@with_backend
def show(backend: "Backend", event_id: Id) -> None:
    """Print an event's settings, and the stories that it learns from."""
    event = backend.registry.get(event_id)
    stories = {
        "examples": [example.story for example in event.examples],
        "counter_examples": [example.story for example in event.counter_examples],
        "verdicts": [{"yes": verdict.yes, "story": verdict.example.story} for verdict in event.verdicts],
        "learned": [example.story for example in event.learned],
        "withdrawn": event.withdrawn,
    }
    shown = msgspec.structs.asdict(event.settings) | _summary(event, backend.registry.store.seq()) | stories
    sys.stdout.buffer.write(
        msgspec.json.format(msgspec.json.encode(shown), indent=2 * sys.stdout.isatty()) + b"\n"
    )


@app.command()
@with_backend
def remove(backend: "Backend", event_id: Id) -> None:
    """Stop tracking an event, and forget it."""
    from tdtstream.desk.desk import Desk

    Desk(backend).remove(event_id)
    say(f"removed {event_id!r}")


@app.command()
@with_backend
def export(backend: "Backend") -> None:
    """Print the events with their stories in full, as `events add` and `track` read them."""
    emit(event.export() for event in backend.registry.all())


@app.command("set")
@with_backend
def set_settings(
    backend: "Backend",
    event_id: Id,
    settings: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="As in sensitivity=7.")],
) -> None:
    """Change settings. Repeat a name to make a list, as in tags=a tags=b; with no value it is reset."""
    _report(backend, [backend.registry.update(event_id, _settings(settings))])


@app.command()
@with_backend
def pause(backend: "Backend", event_id: Id) -> None:
    """Decide nothing for an event until it is resumed."""
    _report(backend, [backend.registry.update(event_id, {"paused": True})])


@app.command()
@with_backend
def resume(backend: "Backend", event_id: Id) -> None:
    """Track a paused event again, from the next story."""
    _report(backend, [backend.registry.update(event_id, {"paused": False})])


@app.command()
@with_backend
def feedback(
    backend: "Backend",
    event_id: Id,
    story: Annotated[str, typer.Argument(help="A recent story's id.")],
    answer: Annotated[YesOrNo, typer.Argument(case_sensitive=False)],
) -> None:
    """Say whether a story is on an event."""
    from tdtstream.desk.desk import Desk

    _report(backend, [Desk(backend).judge(event_id, story, answer is YesOrNo.yes)])


@app.command()
@with_backend
def questions(
    backend: "Backend",
    event_id: Annotated[str | None, typer.Argument(metavar="ID", help="[default: every event]")] = None,
    limit: Annotated[int, typer.Option(min=1, max=20, help="How many for each event.")] = 1,
) -> None:
    """Print the stories whose `feedback` would teach most. An event that is sure has none."""
    from tdtstream.desk.desk import Desk

    desk = Desk(backend)
    events = [desk.registry.get(event_id)] if event_id else desk.registry.all()
    emit(question for event in events for question in desk.questions(event, limit))


@app.command()
@with_backend
def undo(
    backend: "Backend",
    event_id: Id,
    story: Annotated[str | None, typer.Argument(help="The story's id.  [default: the last judged]")] = None,
) -> None:
    """Take back a verdict."""
    _report(backend, [backend.registry.undo(event_id, story)])


@app.command()
@with_backend
def backfill(
    backend: "Backend",
    event_id: Id,
    since: Since = None,
) -> None:
    """Decide the retained stories that came before an event. Publish and print its matches; alert nobody."""
    from tdtstream.desk.desk import Desk
    from tdtstream.engine.rescore.backfill import since_from

    decisions = Desk(backend).backfill(event_id, since_from(since))
    emit(decisions)
    say(f"earlier matches found: {len(decisions)}")


@app.command()
@with_backend
def redecide(
    backend: "Backend",
    event_id: Id,
    since: Since = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Make the changes, and do not only show them.")
    ] = False,
) -> None:
    """Decide the retained stories again, by the event as it is now. Keep its verdicts; alert nobody."""
    from tdtstream.desk import redecision
    from tdtstream.desk.desk import Desk
    from tdtstream.engine.rescore.backfill import since_from

    desk, start = Desk(backend), since_from(since)
    if apply:
        changes = redecision.apply(desk, event_id, since=start)
    else:
        changes = redecision.plan(desk, desk.registry.get(event_id), start)
    emit({"change": "comes", **decision} for decision in changes.coming)
    emit({"change": "goes", **decision} for decision in changes.going)
    say(f"matches coming: {len(changes.coming)}, going: {len(changes.going)}, staying: {changes.staying}")
    if not apply and (changes.coming or changes.going):
        say("nothing has changed yet: add --apply")


@app.command()
@with_backend
def labels(backend: "Backend") -> None:
    """Print the examples and verdicts as CSV labels, for `evaluate` and `tune`."""
    events = backend.registry.all()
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
    files: list[str] | None, story_ids: list[str] | None, fields: "Fields | None"
) -> list["str | Story"]:
    from tdtstream.reading import read_example

    return [*(example for path in files or () for example in read_example(path, fields)), *(story_ids or ())]


def _warn_and_report(backend: "Backend", events: list["Definition"]) -> None:
    for event in events:
        for warning in backend.registry.warnings(event):
            say(f"warning: {warning}")
    _report(backend, events)


def _settings(pairs: list[str]) -> dict[str, Any]:
    from tdtstream.core.event import Settings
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
    from tdtstream.desk.catalogue import summary

    return msgspec.structs.asdict(summary(event, seq))


def _report(backend: "Backend", events: list["Definition"]) -> None:
    seq = backend.registry.store.seq()
    rows = [_summary(event, seq) for event in events]
    if not sys.stdout.isatty():
        emit(rows)
        return
    width = max([2, *(len(event.id) for event in events)])
    header = {name: name for name in ("id", "state", "version", "examples", "verdicts", "name")}
    for row in (header, *rows):
        line = "{id:{width}}  {state:7}  {version:>7}  {examples:>8}  {verdicts:>8}  {name}"
        print(printable(line.format(**row, width=width)))
