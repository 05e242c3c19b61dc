"""What the commands share: options, output and the handling of failures."""

import gc
import io
import os
import re
import sys
from collections.abc import Iterable
from typing import Annotated

import msgspec
import typer

from tdtstream.core.errors import TdtError

FAILED = 1
SOME_SKIPPED = 3

ProfileOption = Annotated[
    str,
    typer.Option(
        "--profile",
        envvar="TDTSTREAM_PROFILE",
        help="default, paper, semantic, multilingual, or a TOML file.",
    ),
]

MatchDaysOption = Annotated[
    float,
    typer.Option(
        envvar="TDTSTREAM_MATCH_DAYS",
        metavar="DAYS",
        min=0,
        help="Delete each match after this many days. 0 keeps it until its event is removed.",
    ),
]
WarmOption = Annotated[
    list[str] | None,
    typer.Option(
        "--warm", metavar="ARCHIVE", help="Earlier stories, to learn what is usual on this wire. Repeatable."
    ),
]

StoriesArgument = Annotated[
    str, typer.Argument(help="A file or a folder of stories, or - for standard input.")
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tdtstream {version('tdtstream')}")
        raise typer.Exit


def new_app(description: str) -> typer.Typer:
    """A top-level command with plain help and the flag --version."""
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def _before_any_command(
        version: Annotated[
            bool,
            typer.Option(
                "--version", callback=_print_version, is_eager=True, help="Print the version, and exit."
            ),
        ] = False,
    ) -> None:
        pass

    return app


def say(message: str) -> None:
    """Print a message on stderr, so that stdout holds only data."""
    print(message, file=sys.stderr)


def printable(text: str) -> str:
    """Replace control characters, so that a story's text cannot send commands to the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]", " ", text)


def emit(records: Iterable[object]) -> None:
    """Write one JSON record a line to stdout."""
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(records))
    sys.stdout.buffer.flush()


_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""With Python's default of 700, the garbage collector takes up to a third of a command's start."""


def run(app: typer.Typer) -> None:
    """Run a command line. An error that the user can fix becomes one line on stderr, and exit status 1."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TdtError, OSError) as error:
        say(f"error: {error}")
        sys.exit(FAILED)
