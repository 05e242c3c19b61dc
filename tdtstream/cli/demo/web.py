"""`tdtstream demo --web`: the desk on the fictional wire, in a state file that is thrown away."""

import sys
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from tdtstream.backends.standalone import Standalone
from tdtstream.cli.common import say
from tdtstream.cli.demo import wire
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.web import server

_SECONDS_APART = 6


def serve_demo(port: int) -> None:
    """Three quarters of the stories are loaded at once, and the rest arrive one by one."""
    server.stop_on_signals()
    with (
        server.listen("127.0.0.1", port, guarded=False) as listener,
        TemporaryDirectory(prefix="tdtstream-demo-") as folder,
        closing(Standalone(Path(folder, "demo.db"), load_profile())) as backend,
    ):
        say("The first run compiles the scorer, which takes some seconds.")
        desk, stories, address = Desk(backend), _redated(wire.stories()), server.address_of(listener)
        past = len(stories) * 3 // 4
        desk.pending.add(wire.events())
        desk.pending.publish(stories[:past])
        say(f"The desk is at {address}, on a fictional wire. Ctrl-C stops it, and nothing is kept.")
        jobs: list[Callable[[], object]] = [lambda: _publish_slowly(desk, stories[past:])]
        if sys.stderr.isatty():
            jobs.append(lambda: webbrowser.open(address))
        server.run(desk, listener, jobs)


def _redated(stories: Sequence[Story]) -> list[Story]:
    """Move the stories by whole weeks, since their texts name the days of the week."""
    last = max(story.published for story in stories if story.published)
    shift = timedelta(weeks=(datetime.now(UTC) - last).days // 7)
    return [replace(story, published=story.published and story.published + shift) for story in stories]


def _publish_slowly(desk: Desk, stories: Sequence[Story]) -> None:
    for story in stories:
        time.sleep(_SECONDS_APART)
        desk.pending.publish([story])
