"""`tdtstream losses`: what was skipped, expired or dropped."""

from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import emit, say
from tdtstream.cli.desk import with_documents
from tdtstream.stores import losses

if TYPE_CHECKING:
    from tdtstream.stores.documents import Documents

app = typer.Typer(help="List or dismiss what was skipped, expired or dropped.", no_args_is_help=True)


@app.command("list")
@with_documents
def list_losses(documents: "Documents") -> None:
    """Print the losses that nobody has dismissed, one JSON record a line."""
    emit(losses.undismissed(documents))


@app.command()
@with_documents
def dismiss(
    documents: "Documents",
    kind: Annotated[str | None, typer.Option(help="Only losses of this kind, such as alerts.")] = None,
    where: Annotated[str | None, typer.Option(help="Only losses at this place, such as ingest.")] = None,
) -> None:
    """Stop reporting the losses that have happened so far."""
    say(f"dismissed: {losses.dismiss(documents, kind, where)}")
