"""Encode and decode the records on each topic."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol, get_args

import msgspec

from tdtstream.cluster.settings import ClusterSettings
from tdtstream.core import decision, vectors
from tdtstream.core.decision import Decision, Kind
from tdtstream.core.errors import BadInput, require_format
from tdtstream.core.formats import unpack
from tdtstream.core.story import Story
from tdtstream.core.vectors import Weighed
from tdtstream.reading import Fields, fields_from_bytes, story_from_bytes

MAX_RECORD_BYTES = 8 * 2**20
"""The size limit on the topics that `init` creates."""

FRAMING_BYTES = 1_024
"""An upper bound on the overhead that Kafka adds to a message."""

MAX_CARRIED_BYTES = 2**14
"""The size limit on the fields and headers that a story passes on to each of its decisions."""

FORMAT = 1
FORMAT_HEADER = "tdtstream-format"

_KEPT_BYTES = 5 * 2**20
_KEPT_KEY_BYTES = 2**13
_RECALLED_HEADER = "tdtstream-recalled"
_KEPT_HEADERS = 32

Headers = Sequence[tuple[str, bytes]]


class Record(Protocol):
    """A record read from Kafka."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class Message(NamedTuple):
    """A record to write to Kafka."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    partition: int | None = None

    @property
    def size(self) -> int:
        headers = sum(len(name) + len(value) for name, value in self.headers)
        return len(self.key or b"") + len(self.value or b"") + headers


class DeadLetter(msgspec.Struct, frozen=True, kw_only=True):
    """A record that a stage could not use. It is JSON, so `key` and `value` are in base64."""

    format: int = FORMAT
    stage: str
    reason: str
    at: datetime
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    truncated: bool
    published: bool = False
    """Whether tdtstream itself published the story, in which case the user's field mapping does not apply."""
    headers: list[tuple[str, bytes]] = []
    """The record's headers, so that a replayed story can still pass them on."""


class _KindOnly(msgspec.Struct):
    kind: str


def number_in(record: Record, header: str) -> int | None:
    value = dict(record.headers).get(header) or b""
    return int(value) if value.isdigit() and len(value) < 19 else None


def arrival_time(record: Record) -> datetime:
    """When the record reached its topic, or now if its timestamp is missing or in the future."""
    now = datetime.now(UTC)
    seconds = record.timestamp / 1000
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < now.timestamp() else now


def story_message(settings: ClusterSettings, story: Story) -> Message:
    headers = [(FORMAT_HEADER, b"%d" % FORMAT)]
    return Message(settings.topic("stories"), story.id.encode(), msgspec.json.encode(story), headers)


def story_in(record: Record, fields: Fields | None) -> Story:
    """Read a story. The mapping `fields` applies only to the user's own records, not to those from `story_message`."""
    if (version := number_in(record, FORMAT_HEADER)) is not None:
        require_format("a published story", version, FORMAT)
        return story_from_bytes(record.value)
    return story_from_bytes(record.value, fields)


def carried_in(record: Record, fields: Sequence[str], headers: Sequence[str]) -> dict[str, Any] | None:
    """The named fields and headers of a story's record, in the form in which its decisions will carry them."""
    carried: dict[str, Any] = {}
    if fields and (found := fields_from_bytes(record.value or b"", fields)):
        carried["fields"] = found
    if headers and (given := [(name, value) for name, value in record.headers if name in headers]):
        carried["headers"] = {name: (value or b"").decode(errors="backslashreplace") for name, value in given}
    if not carried:
        return None
    try:
        size = len(msgspec.msgpack.encode(carried))
    except (OverflowError, UnicodeError, RecursionError) as error:
        raise BadInput(f"a field cannot be carried: {error}") from None
    if size > MAX_CARRIED_BYTES:
        raise BadInput(
            f"the fields and headers to carry are {size:,} bytes, past the limit of {MAX_CARRIED_BYTES:,}"
        )
    return carried


def vector_message(settings: ClusterSettings, weighed: Weighed) -> Message:
    return Message(settings.topic("vectors"), weighed.story.id.encode(), msgspec.msgpack.encode(weighed))


def recalled_message(settings: ClusterSettings, weighed: Weighed) -> Message:
    """Send a version to the scorers again, only to check it for corrections. The store had forgotten its matches."""
    update = msgspec.structs.replace(weighed, kind="update")
    return vector_message(settings, update)._replace(headers=[(_RECALLED_HEADER, b"1")])


def is_recalled(record: Record) -> bool:
    return number_in(record, _RECALLED_HEADER) is not None


def vector_in(record: Record) -> Weighed | None:
    """Read a vector, or return None for a canary or for a repeat from `recalled_message`."""
    weighed = vector_or_canary_in(record)
    return None if weighed.kind == "canary" or is_recalled(record) else weighed


def vector_or_canary_in(record: Record) -> Weighed:
    return unpack(record.value or b"", Weighed, "a vector", vectors.FORMAT)


def cloud_event_headers(settings: ClusterSettings, record_id: str, kind: str) -> list[tuple[str, bytes]]:
    """The headers that make a JSON record a CloudEvent, in Kafka's binary mode."""
    return [
        ("ce_specversion", b"1.0"),
        ("ce_id", record_id.encode()),
        ("ce_source", f"/tdtstream/{settings.namespace}".encode()),
        ("ce_type", f"tdtstream.{kind}".encode()),
        ("content-type", b"application/json"),
    ]


def decision_message(settings: ClusterSettings, decided: Decision, topic: str = "decisions") -> Message:
    """The key is the event's id or, for a retraction, the story's."""
    headers = cloud_event_headers(settings, decided["id"], f"decision.{decided['kind']}")
    if carried := decided.get("carried", {}).get("headers"):
        own = dict(headers)
        headers += [(name, value.encode()) for name, value in carried.items() if name not in own]
    key = decided["event_id"] or decided["story_id"]
    return Message(settings.topic(topic), key.encode(), msgspec.json.encode(decided), headers)


def decision_in(record: Record) -> Decision | None:
    """Read a decision. Return None for a canary, or for a kind that only a later release knows."""
    value = record.value or b""
    kind = unpack(value, _KindOnly, "a decision", decision.FORMAT, json=True).kind
    if kind == "canary" or kind not in get_args(Kind):
        return None
    return unpack(value, Decision, "a decision", decision.FORMAT, json=True)


def dead_letter_message(settings: ClusterSettings, stage: str, record: Record, reason: str) -> Message:
    """Make a dead letter, truncated so that it fits on its topic. The record may have fitted only when compressed."""
    letter = DeadLetter(
        stage=stage,
        reason=reason[:1_000].encode(errors="replace").decode(),
        at=datetime.now(UTC),
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key=record.key and record.key[:_KEPT_KEY_BYTES],
        value=record.value and record.value[:_KEPT_BYTES],
        truncated=len(record.value or b"") > _KEPT_BYTES,
        published=number_in(record, FORMAT_HEADER) is not None,
        headers=[
            (name[:256], (value or b"")[:_KEPT_KEY_BYTES]) for name, value in record.headers[:_KEPT_HEADERS]
        ],
    )
    headers = [("reason", letter.reason.encode()), ("content-type", b"application/json")]
    return Message(settings.topic("dead-letters"), None, msgspec.json.encode(letter), headers)


def dead_letter_in(record: Record) -> DeadLetter:
    return unpack(record.value or b"", DeadLetter, "a dead letter", FORMAT, json=True)
