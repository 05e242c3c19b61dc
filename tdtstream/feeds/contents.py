"""Read the stories in a feed's response, and tell a feed from an error page."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from tdtstream.core.story import Story
from tdtstream.feeds.fetching import FetchFailed, Response
from tdtstream.reading import json_records
from tdtstream.reading.documents import records_in_bytes, stories_in, with_final_error
from tdtstream.reading.fields import story_fields
from tdtstream.reading.json_layouts import is_complete_story
from tdtstream.reading.markup import is_web_page
from tdtstream.reading.problems import Unreadable, quoted
from tdtstream.reading.syndication import FeedItem

_STATUS_KEYS = ("status", "code", "statusCode", "status_code", "success", "ok")
_ERROR_STATUS = re.compile(r"err.*|fail.*|false|[45][0-9]{2}", re.IGNORECASE)
_MESSAGE_KEYS = ("title", "message", "msg", "detail", "text", "description", "type", "level")
_ERROR_MESSAGE = re.compile(
    r"^(?:error|unauthori[sz]ed|forbidden|not found|bad request|access denied|too many requests|service unavailable"
    r"|internal server error)\W*$|\brate.?limit(?:ed| exceeded| reached)"
    r"|\bquota exceeded|\bapi.?key (?:is |has )?(?:invalid|expired|missing|required)"
    r"|\b(?:invalid|expired|missing) (?:token|api.?key)",
    re.IGNORECASE,
)
_LONGEST_MESSAGE = 200


class FeedContents(NamedTuple):
    """What one response held. It is `complete` if it has stories and no syntax error, such as a cut-off end."""

    stories: list[Story]
    title: str
    skipped: list[str]
    warnings: list[str]
    complete: bool


def read_feed(response: Response) -> FeedContents:
    """Raises FetchFailed for a web page, a JSON error, or a response in which no item can be read."""
    if is_web_page(response.body):
        raise FetchFailed("the response is a web page, not a feed")
    skipped: list[str] = []
    warnings: list[str] = []
    records = list(with_final_error(records_in_bytes(response.body, None, response.info)))
    stories = list(stories_in(records, None, "the response", skipped.append, None, warnings.append))
    if len(stories) <= 1 and not any(type(item) is FeedItem for _, item in records):
        _refuse_json_error(response.body, [item for _, item in records if isinstance(item, dict)])
    if skipped and not stories:
        raise FetchFailed(skipped[0])
    sources = Counter(story.source or "" for story in stories).most_common(1)
    title = sources[0][0] if sources and 2 * sources[0][1] > len(stories) else ""
    complete = bool(stories) and not any(isinstance(item, Unreadable) for _, item in records)
    return FeedContents(stories, title, skipped, warnings, complete)


def _refuse_json_error(body: bytes, items: list[dict[str, object]]) -> None:
    """Many APIs report an error under status 200, in an object that has a `title` or an empty list of results."""
    with suppress(Unreadable):
        value = json_records.decode(body)
        has_link = any("url" in story_fields(item, None) for item in items)
        for each in filter(lambda each: isinstance(each, dict), [value, *items[:1]]):
            failed = any(_ERROR_STATUS.fullmatch(str(each.get(key))) for key in _STATUS_KEYS)
            is_lone_item = items == [value] and not is_complete_story(story_fields(value, None))
            is_about_error = not has_link and any(_is_error_message(each.get(key)) for key in _MESSAGE_KEYS)
            if failed or is_lone_item or is_about_error or each.get("error") or each.get("errors"):
                raise FetchFailed(f"the response is an error or a message, not a feed: {quoted(value)}")


def _is_error_message(text: object) -> bool:
    return isinstance(text, str) and len(text) < _LONGEST_MESSAGE and _ERROR_MESSAGE.search(text) is not None
