"""`tdtstream explain`: why a recent story did or did not match an event."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from tdtstream.cli.common import emit, printable
from tdtstream.cli.desk import with_desk

if TYPE_CHECKING:
    from tdtstream.desk.desk import Desk
    from tdtstream.desk.explain import Explanation


@with_desk
def explain(
    desk: "Desk",
    event_id: Annotated[str, typer.Argument(metavar="EVENT", help="The event's id.")],
    story_id: Annotated[str, typer.Argument(metavar="STORY", help="A recent story's id.")],
) -> None:
    """Show a story's scores for an event, and the words for and against a match. Prints JSON if piped."""
    from tdtstream.desk.explain import explain as explained

    explanation = explained(desk, event_id, story_id)
    if sys.stdout.isatty():
        print("\n".join(map(printable, _lines(explanation))))
    else:
        emit([explanation])


def _lines(why: "Explanation") -> Iterator[str]:
    yield why.title[:200] or why.story_id
    yield f"{why.summary}."
    yield f"Now {why.decision} for {why.event_id}: score {why.score:.2f}, threshold {why.threshold:.2f}"
    yield from why.reasons
    if why.sentence:
        yield why.sentence
    if why.changes:
        yield f"Since it arrived: {' '.join(why.changes)}"
    yield ""
    yield from (f"{score:7.3f}  {run}" for run, score in why.scores.items())
    yield ""
    for label, words in (
        ("For", why.words_for),
        ("Against", why.words_against),
        ("Missing", why.words_missing),
    ):
        yield f"{label:7}  {', '.join(word.word for word in words) or '-'}"
