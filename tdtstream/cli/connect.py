"""The flags that say which cluster a command works on, and a way to add shared flags to commands."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

import typer

_FLAGS = {
    "kafka": ("HOST:PORT", "Kafka's brokers, with commas between.  [default: localhost:9092]"),
    "redis": ("URL", "Redis, as redis:// or rediss://.  [default: redis://localhost:6379/0]"),
    "database": ("URL", "PostgreSQL, as postgresql://USER:PASSWORD@HOST/NAME."),
    "namespace": (
        "NAME",
        "The prefix of topics, groups and keys, and the database's schema.  [default: tdtstream]",
    ),
    "stories_topic": ("TOPIC", "Your own topic of stories, in place of NAMESPACE.stories."),
    "decisions_topic": ("TOPIC", "Your own topic for decisions, in place of NAMESPACE.decisions."),
    "profile": ("NAME_OR_FILE", "default, paper, semantic, multilingual, or a TOML file."),
}


Command = Callable[..., None]


def flags_for(
    name: str, parameters: list[inspect.Parameter], make: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Make a decorator that replaces a command's parameter `name` with command-line flags.

    When the command runs, `make` gets the flags' values and returns a context manager, whose value is passed as
    `name`.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            with make(**{parameter.name: given.pop(parameter.name) for parameter in parameters}) as value:
                command(**{name: value}, **given)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        wrapper.__signature__ = inspect.Signature([*own, *parameters])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in (*own, *parameters)}
        return wrapper

    return decorate


def setting(name: str, metavar: str, meaning: str, **limits: Any) -> Any:
    """Declare the flag --some-name, which can also be set by the variable TDTSTREAM_SOME_NAME."""
    spelling = f"--{name.replace('_', '-')}"
    return typer.Option(spelling, envvar=f"TDTSTREAM_{name.upper()}", metavar=metavar, help=meaning, **limits)


def flag(name: str, kind: Any, default: object, *about: str, **limits: Any) -> inspect.Parameter:
    """A `setting` as a parameter for `flags_for`."""
    annotation = Annotated[kind, setting(name, *about, **limits)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def cluster_from(**flags: str | None) -> Any:
    from tdtstream.cluster import Cluster, ClusterSettings

    logging.getLogger("kafka").propagate = False  # it logs each retry, and the command reports the outcome
    return Cluster(ClusterSettings.load(**flags))  # type: ignore[arg-type]


CLUSTER_FLAGS = [flag(name, str | None, None, *about) for name, about in _FLAGS.items()]

with_cluster = flags_for("cluster", CLUSTER_FLAGS, cluster_from)
"""Give a command the flags above, and pass it a Cluster as `cluster`."""
