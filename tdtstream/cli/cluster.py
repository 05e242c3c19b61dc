"""`tdtstream init`, `warm`, `publish` and `tail`: set a cluster up, send it stories, and read its decisions."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer
from more_itertools import chunked

from tdtstream.cli.common import StoriesArgument, emit, printable, say
from tdtstream.cli.connect import setting, with_cluster
from tdtstream.cli.inputs import FieldsOption, Skipped
from tdtstream.core.decision import Decision
from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.reading import parse_fields, read_stories

if TYPE_CHECKING:
    from tdtstream.cluster import Cluster


@with_cluster
def init(
    cluster: "Cluster",
    partitions: Annotated[
        int, setting("partitions", "N", "The most workers that a stage can use.", min=1, max=1000)
    ] = 4,
    replication: Annotated[
        int | None, setting("replication", "N", "Replicas of each topic.  [default: up to 3]", min=1)
    ] = None,
    recover: Annotated[
        bool, typer.Option("--recover", help="Rebuild from Kafka what Redis has lost.")
    ] = False,
) -> None:
    """Create the missing topics, the store in Redis and the tables. It is safe to repeat, and changes no topic."""
    from tdtstream.backends.clustered import Clustered
    from tdtstream.cluster.recovery import initialise
    from tdtstream.database.postgres import UNNAMED
    from tdtstream.stores.redis.risks import redis_risks

    initialise(cluster, partitions, replication, recover, say)
    if cluster.database.named:
        cluster.import_outboxes_and_feeds()
        Clustered(cluster).import_old_archive()
    else:
        say(f"warning: the desk, alerts and feeds wait, because {UNNAMED}")
    for risk in redis_risks(cluster.store.scripts):
        say(f"warning: {risk}")
    say(f"{cluster.settings.namespace} is ready")


@with_cluster
def warm(cluster: "Cluster", stories: StoriesArgument, field: FieldsOption = None) -> None:
    """Learn term frequencies and a background from earlier stories, without deciding them."""
    from tdtstream.engine.ingest.stage import Ingest

    cluster.store.state()
    ingest, skipped, taken = Ingest(cluster.store, cluster.profile.analyser), Skipped(), 0
    for batch in chunked(read_stories(stories, parse_fields(field), skipped), cluster.settings.batch_size):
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

    fields, skipped, count = parse_fields(field), Skipped(), 0
    with cluster.topics() as topics:
        topics.require("stories")
        limit = topics.limits("stories").record_bytes

    def within_size_limit() -> Iterator[Story]:
        nonlocal count
        for story in read_stories(stories, fields, skipped):
            if story_message(cluster.settings, story).size + FRAMING_BYTES > limit:
                skipped(f"story {story.id!r}: {cluster.settings.topic('stories')} takes up to {limit} bytes")
            else:
                count += 1
                yield story

    published = cluster.publish(within_size_limit())
    say(f"stories published: {count}")
    if wait:
        cluster.wait(published, lambda stage: say(f"waiting for a worker: start `tdtstream-worker {stage}`"))
    skipped.finish()


@with_cluster
def tail(
    cluster: "Cluster",
    from_beginning: Annotated[
        bool, typer.Option("--from-beginning", help="Start at the oldest record.")
    ] = False,
    topic: Annotated[
        Literal["decisions", "developments", "storylines"],
        typer.Option(case_sensitive=False, help="What to print."),
    ] = "decisions",
    until_idle: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop after this long with no new record.")
    ] = None,
) -> None:
    """Print decisions as they are published: one JSON record a line, unless this is a terminal."""
    from tdtstream.cluster.records import decision_in

    for records in cluster.follow(topic, from_beginning=from_beginning, until_idle=until_idle):
        if topic == "storylines":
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


def _line(decision: Decision) -> str:
    story = decision["title"][:200] or decision["story_id"]
    if decision["score"] is None:
        return f"{decision['kind']}  {story}"
    words = ", ".join(decision["terms"])
    return f"{decision['decision']:3} {decision['score']:6.2f}  {decision['event_name']}: {story}  [{words}]"
