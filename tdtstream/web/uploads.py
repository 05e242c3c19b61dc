"""Reads the stories that a request brings: an uploaded document, or a pasted example."""

from functools import lru_cache

import msgspec
from fastapi import Request

from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.desk.desk import Desk
from tdtstream.feeds.addresses import is_address
from tdtstream.feeds.articles import pasted_article
from tdtstream.reading import stories_from_bytes, story_from_text
from tdtstream.reading.limits import MAX_DOCUMENT_BYTES, MIB

MAX_STORIES = 50_000
_PROBLEMS_LISTED = 100

_fetched = lru_cache(maxsize=32)(pasted_article)
"""Cached, since a draft is previewed again at each change."""


class Taken(msgspec.Struct):
    """Repeats count as accepted. `skipped` gives the reasons for the first hundred `refused` records.

    In front of a cluster, `repeats` is null unless the request waits.
    """

    accepted: int
    refused: int
    skipped: list[str]
    repeats: int | None


def publish_upload(request: Request, body: bytes, name: str, wait: bool) -> Taken:
    """Read a document of any format, and publish its stories. Raises BadInput, with nothing published."""
    stories: list[Story] = []
    problems: list[str] = []
    characters = 0

    def check_limits() -> None:
        if len(stories) + len(problems) > MAX_STORIES or characters > MAX_DOCUMENT_BYTES:
            limits = f"{MAX_STORIES:,} records and {MAX_DOCUMENT_BYTES // MIB} MiB of text"
            raise BadInput(f"{name} is past the limit of {limits}: send it in parts")

    def skip(problem: str) -> None:
        problems.append(problem)
        check_limits()

    for story in stories_from_bytes(body, request.app.state.fields, skip, name):
        stories.append(story)
        characters += len(story.id) + len(story.title) + len(story.text) + len(story.url or "")
        check_limits()
    if not stories:
        raise BadInput(problems[0] if problems else f"{name} holds no story")
    repeats = request.app.state.desk.pending.publish(stories, wait)
    return Taken(len(stories), len(problems), problems[:_PROBLEMS_LISTED], repeats)


def pasted_example(desk: Desk, text: str) -> str | Story:
    """The example that someone has pasted: a retained story's id, an article, or its address. Raises BadInput."""
    if not (text := text.strip()):
        raise BadInput("paste an article first")
    if desk.store.find(text) or desk.recent.named([text]):
        return text
    return _fetched(text, desk.guard) if is_address(text) else story_from_text(text)
