"""Reads the event in a request, and fetches the examples that it gives by their web addresses."""

from collections.abc import Mapping
from typing import Any

from tdtstream.core.errors import BadInput
from tdtstream.core.event import Event
from tdtstream.desk.desk import Desk
from tdtstream.feeds.addresses import is_address
from tdtstream.reading import event_from
from tdtstream.reading.event_tables import STORIES, field_named
from tdtstream.web.uploads import pasted_example

MOST_ADDRESSES = 10


class EventReader:
    """Make one for each request, which may fetch up to `MOST_ADDRESSES` pages."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._fetched = desk, set[str]()

    def read(self, given: Mapping[str, Any]) -> Event:
        """An address is written as text, or as {"url": ADDRESS}. Raises BadInput."""
        fields = {field_named(key) or key: value for key, value in given.items()}
        lists = {
            name: [_unwrapped(each) for each in (stories if isinstance(stories, list) else [stories])]
            for name in STORIES
            if (stories := fields.get(name)) is not None
        }
        event = event_from(fields | lists)  # so that nothing is fetched for an event that has a mistake
        addresses = self._unknown_addresses(event)
        if not addresses:
            return event
        if len(self._fetched | addresses) > MOST_ADDRESSES:
            raise BadInput(f"a request may give {MOST_ADDRESSES} web addresses: send the others in another")
        self._fetched |= addresses
        articles = {address: pasted_example(self._desk, address) for address in sorted(addresses)}
        for name in lists:
            lists[name] = [articles.get(each, each) for each in getattr(event, name)]
        return event_from(fields | lists)

    def _unknown_addresses(self, event: Event) -> set[str]:
        """Many wires use a story's address as its id. Such a story is not fetched if the desk has it."""
        given = (each for name in STORIES for each in getattr(event, name))
        addresses = {each for each in given if isinstance(each, str) and is_address(each)}
        if addresses and (stored := self._desk.registry.find(event.id)):
            addresses -= {example.story.id for example in stored.stories}
        store, archive = self._desk.store, self._desk.archive
        return {each for each in addresses if not (store.find(each) or archive.story(each))}


def _unwrapped(example: object) -> object:
    if isinstance(example, dict) and example.keys() == {"url"}:
        if not (isinstance(example["url"], str) and is_address(example["url"])):
            raise BadInput("an example that has only a `url` needs an http or https address")
        return example["url"]
    return example
