"""The commands that set a system up, feed it and listen to it."""

import sys
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from tdtstream.cli.common import emit, printable, say
from tdtstream.cli.connect import with_cluster
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.errors import BadInput

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tdtstream.cluster import Cluster
    from tdtstream.core.decision import Decision
    from tdtstream.core.story import Story

StoriesArgument = Annotated[
    str, typer.Argument(help="A file or a folder of stories, or - for standard input.")
]


class Tailed(StrEnum):
    decisions = "decisions"
    developments = "developments"
    storylines = "storylines"


@with_cluster
def init(
    cluster: "Cluster",
    partitions: Annotated[
        int,
        typer.Option(
            min=1, max=1000, envvar="TDTSTREAM_PARTITIONS", help="The most workers that a stage can use."
        ),
    ] = 4,
    replication: Annotated[
        int | None,
        typer.Option(min=1, envvar="TDTSTREAM_REPLICATION", help="Copies of each topic.  [default: up to 3]"),
    ] = None,
    recover: Annotated[bool, typer.Option("--recover", help="Bring back what Redis has lost.")] = False,
) -> None:
    """Make the topics and the store. It is safe to repeat, and alters no topic that exists."""
    from tdtstream.cluster.recovery import initialise
    from tdtstream.stores.redis.risks import redis_risks

    initialise(cluster, partitions, replication, recover, say)
    for risk in redis_risks(cluster.store.scripts):
        say(f"warning: {risk}")
    say(f"{cluster.settings.namespace} is ready")


@with_cluster
def warm(cluster: "Cluster", stories: StoriesArgument, field: FieldsOption = None) -> None:
    """Take counts and a background from an archive, with no decisions."""
    from tdtstream.engine.ingest.stage import Ingest
    from tdtstream.reading import parse_fields, read_stories

    cluster.store.state()
    ingest, skipped, taken = Ingest(cluster.store, cluster.profile.analyser), Skipped(), 0
    pending = read_stories(stories, parse_fields(field), skipped)
    while batch := list(islice(pending, cluster.settings.batch_size)):
        taken += sum(weighed is not None for weighed in ingest.process(batch))
    say(f"new stories counted: {taken}")
    skipped.finish()


@with_cluster
def publish(
    cluster: "Cluster",
    stories: StoriesArgument,
    wait: Annotated[bool, typer.Option("--wait", help="Return once they are scored.")] = False,
    field: FieldsOption = None,
) -> None:
    """Put stories on the stories topic."""
    from tdtstream.cluster.records import FRAMING_BYTES, story_message
    from tdtstream.reading import parse_fields, read_stories

    fields, skipped, count = parse_fields(field), Skipped(), 0
    with cluster.topics() as topics:
        topics.require("stories")
        limit = topics.limits("stories").record_bytes

    def fitting() -> "Iterator[Story]":
        nonlocal count
        for story in read_stories(stories, fields, skipped):
            if story_message(cluster.settings, story).size + FRAMING_BYTES > limit:
                skipped(f"story {story.id!r}: {cluster.settings.topic('stories')} takes up to {limit} bytes")
            else:
                count += 1
                yield story

    published = cluster.publish(fitting())
    say(f"stories published: {count}")
    if wait:
        cluster.wait(published, lambda stage: say(f"waiting for a worker: start `tdtstream-worker {stage}`"))
    skipped.finish()


@with_cluster
def tail(
    cluster: "Cluster",
    from_beginning: Annotated[
        bool, typer.Option("--from-beginning", help="Start at the oldest one kept.")
    ] = False,
    topic: Annotated[Tailed, typer.Option(case_sensitive=False, help="What to print.")] = Tailed.decisions,
    until_idle: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop when none has come for so long.")
    ] = None,
) -> None:
    """Print decisions as they are published: one JSON record a line, unless this is a terminal."""
    from tdtstream.cluster.records import decision_in

    for records in cluster.follow(topic.value, from_beginning=from_beginning, until_idle=until_idle):
        if topic is Tailed.storylines:
            emit(msgspec.Raw(record.value) for record in records if record.value)
            continue
        decisions = []
        for record in records:
            try:
                decisions.append(decision_in(record))
            except BadInput as error:
                say(f"skipped partition {record.partition}, offset {record.offset}: {error}")
        if sys.stdout.isatty():
            for decision in filter(None, decisions):
                print(printable(_line(decision)), flush=True)
        else:
            emit(filter(None, decisions))


def _line(decision: "Decision") -> str:
    story = decision["title"][:200] or decision["story_id"]
    if decision["score"] is None:
        return f"{decision['kind']}  {story}"
    words = ", ".join(decision["terms"])
    return f"{decision['decision']:3} {decision['score']:6.2f}  {decision['event_name']}: {story}  [{words}]"
