"""`tdtstream demo`: watch the tracker work on a fictional newswire."""

from datetime import date, datetime
from typing import Annotated

import typer

from tdtstream.cli.common import say


def demo(
    web: Annotated[bool, typer.Option("--web", help="Open the news desk on this wire instead.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for --web.")] = 8000,
) -> None:
    """Replay a small fictional newswire and show its alerts, key moments and timelines. Needs no network."""
    if web:
        from tdtstream.cli.demo.web import serve_demo

        serve_demo(port)
    else:
        _replay()


def _replay() -> None:
    from rich.console import Console

    from tdtstream.cli.demo import wire
    from tdtstream.embedded.tracker import Tracker
    from tdtstream.engine.events.schedule import Schedule

    say("The first run compiles the scorer, which takes some seconds.")
    show = Console(markup=False, highlight=False, soft_wrap=True).print
    show("A fictional newswire: every place, company and event in it is made up.\n", style="italic")
    stories, events = wire.stories(), wire.events()
    tracker, matches = Tracker(), []
    for batch, due in Schedule(events).steps(stories, batch_size=1):
        for story in batch:
            (placement,) = tracker.discover([story], developments=True)
            decisions = placement["decisions"]
            show(f"{story.id}  {story.title}", style="bold" if decisions else "dim")
            for decision in decisions:
                matches.append(decision)
                copy = f", a copy of {decision['copy_of']}" if decision["copy_of"] else ""
                scores = f"score {decision['score']:.2f}, threshold {decision['threshold']:.2f}"
                label, style = ("MAJOR ALERT", "bold green") if decision["major"] else ("ALERT", "green")
                show(f"         {label} {decision['event_name']} ({scores}{copy})", style=style)
                show(f"         matched: {', '.join(decision['terms'])}", style="green")
        for event in due:
            tracker.add_event(event)
            show(
                f"         NOW TRACKING {event.name}, from {' and '.join(map(str, event.examples))}",
                style="cyan",
            )
    for event in events:
        show(f"\nKey moments: {event.name}", style="bold cyan")
        for moment in tracker.timeline(event.id, sentences=2):
            show(f"  {date.fromisoformat(moment['date']):%a %d %b}  {moment['sentence']}")
    for event in events:
        show(f"\nTimeline: {event.name}", style="bold cyan")
        for match in matches:
            if match["event_id"] == event.id and match["new"]:
                show(
                    f"  {datetime.fromisoformat(match['published']):%a %H:%M}  {match['title']}", style="bold"
                )
                show(f"             {match['sentence']}")
    new, major = (sum(match[mark] for match in matches) for mark in ("new", "major"))
    show(f"\n{len(stories)} stories, {len(events)} events, {len(matches)} matches.")
    show(
        f"{new} matches told something new. {major} were major, and by default only those interrupt a person."
    )
    show("Next: tdtstream demo --web, or tdtstream track STORIES --events EVENTS")
