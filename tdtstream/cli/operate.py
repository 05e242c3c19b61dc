"""The commands for looking after a running system. See docs/operations.md."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import FAILED, emit, printable, say
from tdtstream.cli.connect import with_cluster
from tdtstream.cli.desk import with_system

if TYPE_CHECKING:
    from tdtstream.cluster import Cluster
    from tdtstream.stores.sqlite.state_file import StateFile

dead_letters = typer.Typer(
    help="List, replay or dismiss the records that a worker could not use.", no_args_is_help=True
)


@with_system
def status(
    system: "Cluster | StateFile",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON record.")] = False,
) -> None:
    """Show each stage's workers and lag, and every problem. Exits with 1 if there is a problem."""
    from tdtstream.backends.status import check_status

    found = check_status(system)
    if as_json:
        emit([found])
    else:
        figures = {"events": found.events, "stories": found.stories, "dead letters": found.dead_letters}
        known = [f"{name} {figure:,}" for name, figure in figures.items() if figure is not None]
        print(f"{found.namespace}: {', '.join(known) or 'no server answers'}\n")
        if found.stages:
            print(f"{'stage':16}{'workers':>8}{'lag':>12}{'behind':>12}")
            for stage in found.stages:
                print(f"{stage.stage:16}{len(stage.workers):8}{stage.lag:12,}{stage.behind_seconds:10,.0f} s")
            print()
        print(
            "\n".join(f"problem: {printable(problem)}" for problem in found.problems) or "Nothing is wrong."
        )
    if found.problems:
        raise typer.Exit(FAILED)


@with_cluster
def check(
    cluster: "Cluster",
    timeout: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait.")] = 30,
) -> None:
    """Send a test story, a canary, through each partition and shard. It changes nothing, and alerts nobody."""
    from tdtstream.cluster import canary

    count, seconds = canary.check(cluster, timeout)
    print(f"ok: {count} of {count} canaries were decided in {seconds:.2f} seconds")


@with_cluster
def retire(cluster: "Cluster", stage: Annotated[str, typer.Argument(metavar="STAGE")]) -> None:
    """Stop reporting an optional stage that you no longer run. Starting one of its workers undoes this."""
    from tdtstream.cluster import status

    status.retire(cluster, stage)
    say(f"{stage} is retired")


@with_cluster
def reanalyse(cluster: "Cluster") -> None:
    """Change the system's analyser to that of --profile, keeping every event. Stop ingest first."""
    from tdtstream.cluster import recovery

    recovery.reanalyse(cluster, say)
    say(f"the analyser is now {cluster.profile.analyser.name}: start the workers with this profile")


@dead_letters.command("list")
@with_cluster
def list_dead_letters(
    cluster: "Cluster",
    everything: Annotated[bool, typer.Option("--all", help="Include replayed and dismissed ones.")] = False,
) -> None:
    """Print the waiting dead letters, one JSON record a line, with `key` and `value` as text."""
    from msgspec.structs import asdict

    from tdtstream.cluster.dead_letters import waiting

    with cluster.topics() as topics:
        for letter in waiting(topics, topics.ends("dead-letters"), everything=everything):
            parts = {"key": letter.key, "value": letter.value}
            texts = {name: part.decode(errors="backslashreplace") for name, part in parts.items() if part}
            emit([asdict(letter) | texts])


@dead_letters.command()
@with_cluster
def replay(cluster: "Cluster") -> None:
    """Publish the waiting stories again, for example after you correct ingest's --field."""
    from tdtstream.cluster import dead_letters

    sent, skipped = dead_letters.replay(cluster)
    say(
        f"replayed: {sent}" + (f"; dismissed, since they are not whole stories: {skipped}" if skipped else "")
    )


@dead_letters.command()
@with_cluster
def dismiss(cluster: "Cluster") -> None:
    """Stop reporting the waiting dead letters. `list --all` shows them until they expire."""
    from tdtstream.cluster import dead_letters

    say(f"dismissed: {dead_letters.dismiss(cluster)}")
