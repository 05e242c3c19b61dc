"""Give different articles ids of their own when a feed has given them the same id."""

import xxhash
from cachetools import FIFOCache
from msgspec.structs import replace

from tdtstream.core.story import Story
from tdtstream.reading.limits import MAX_ID_CHARACTERS


class IdCollisions:
    """Remembers which article each of the latest 50,000 ids belongs to."""

    def __init__(self) -> None:
        self._articles = FIFOCache[int, tuple[int, int, int, object]](50_000)

    def resolve(self, story: Story, document: object = None) -> Story:
        """Return the story, under a new id if its id belongs to another article.

        Two articles differ if they share neither title nor text, and have different links or the same `document`.
        """
        key, link, title, text = hash(story.id), hash(story.url or ""), hash(story.title), hash(story.text)
        if key in self._articles and not story.withdrawn:
            their_link, their_title, their_text, their_document = self._articles[key]
            differ = not (story.title and title == their_title) and not (story.text and text == their_text)
            if differ and (link != their_link or (document is not None and document is their_document)):
                return with_unique_id(story)
        self._articles[key] = link, title, text, document
        return story


def with_unique_id(story: Story) -> Story:
    digest = xxhash.xxh32_hexdigest(f"{story.url}\0{story.title}\0{story.text}".encode())
    return replace(story, id=f"{story.id[: MAX_ID_CHARACTERS - len(digest) - 1]}#{digest}")
