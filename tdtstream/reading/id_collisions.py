"""Different articles that feeds have given one id."""

from collections import OrderedDict

import xxhash
from msgspec.structs import replace

from tdtstream.core.story import Story
from tdtstream.reading.limits import MAX_ID_CHARACTERS

_REMEMBERED = 50_000


class Namesakes:
    """Remembers which article each of the latest ids belongs to."""

    def __init__(self) -> None:
        self._articles: OrderedDict[int, tuple[int, int, int, object]] = OrderedDict()

    def told_apart(self, story: Story, document: object = None) -> Story:
        """The story, with an id of its own if its id is another article's.

        That is so if the two share neither title nor text, and have different links or stand in one `document`.
        """
        key, link, title, text = hash(story.id), hash(story.url or ""), hash(story.title), hash(story.text)
        if key in self._articles and not story.withdrawn:
            their_link, their_title, their_text, their_document = self._articles[key]
            unlike = not (story.title and title == their_title) and not (story.text and text == their_text)
            if unlike and (link != their_link or (document is not None and document is their_document)):
                return set_apart(story)
        self._articles[key] = link, title, text, document
        if len(self._articles) > _REMEMBERED:
            self._articles.popitem(last=False)
        return story


def set_apart(story: Story) -> Story:
    digest = xxhash.xxh32_hexdigest(f"{story.url}\0{story.title}\0{story.text}".encode())
    return replace(story, id=f"{story.id[: MAX_ID_CHARACTERS - len(digest) - 1]}#{digest}")
