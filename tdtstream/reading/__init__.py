"""Stories, events and labels, read from files and Kafka records. docs/inputs.md lists the formats."""

from tdtstream.reading.documents import fields_from_bytes, stories_from_bytes, story_from_bytes
from tdtstream.reading.events import event_from, read_events
from tdtstream.reading.fields import Fields, parse_fields
from tdtstream.reading.files import read_example, read_stories
from tdtstream.reading.labels import Labelled, read_labels
from tdtstream.reading.problems import REASONS, Unreadable
from tdtstream.reading.stories import story_from, story_from_text

__all__ = [
    "REASONS",
    "Fields",
    "Labelled",
    "Unreadable",
    "event_from",
    "fields_from_bytes",
    "parse_fields",
    "read_events",
    "read_example",
    "read_labels",
    "read_stories",
    "stories_from_bytes",
    "story_from",
    "story_from_bytes",
    "story_from_text",
]
