"""Create Kafka clients with safe defaults, and turn their failures into clear errors."""

import logging
import ssl
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConfigurationError, KafkaError, KafkaTimeoutError
from kafka.structs import MemberState

from tdtstream.cluster.login import Login
from tdtstream.cluster.records import MAX_RECORD_BYTES, Message, Record
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.core.errors import BadInput, Unavailable

PATIENCE = 30
"""Seconds to wait for a broker that was reachable."""

_CONNECT_MS = 8_000
_UNSENT_BYTES = 32 * 2**20
_KINDS = (KafkaProducer, KafkaConsumer, KafkaAdminClient)
_FIXED = {
    *("acks", "enable_idempotence", "transactional_id", "group_id", "enable_auto_commit", "isolation_level"),
    *("auto_offset_reset", "key_serializer", "value_serializer", "key_deserializer", "value_deserializer"),
}
"""Options that users may not override, because exactly-once delivery depends on them."""

Client = Any


class Clients:
    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self._options = _options(settings.kafka_options)
        self._login = Login(settings)

    def admin(self) -> Client:
        return self._connect(KafkaAdminClient, {})

    def producer(self, **own: object) -> Client:
        defaults = {
            "batch_size": 2**18,
            "linger_ms": 5,
            "max_request_size": MAX_RECORD_BYTES,
            "max_block_ms": PATIENCE * 500,
            "delivery_timeout_ms": PATIENCE * 1000,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        return self._connect(KafkaProducer, defaults | own)

    def consumer(self, **own: object) -> Client:
        defaults = {
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "isolation_level": "read_committed",
            "fetch_max_bytes": MAX_RECORD_BYTES,
            "max_partition_fetch_bytes": 2**21,
            "fetch_max_wait_ms": 200,
            "metadata_max_age_ms": 30_000,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        return self._connect(KafkaConsumer, defaults | own)

    def _connect(self, kind: Any, own: dict[str, object]) -> Client:
        settings = self.settings
        common = {
            "bootstrap_servers": settings.brokers,
            "client_id": settings.namespace,
            "bootstrap_timeout_ms": _CONNECT_MS,
            "request_timeout_ms": PATIENCE * 500,
            "reconnect_backoff_max_ms": 1_000,
            "security_protocol": settings.kafka_security,
            "ssl_cafile": settings.kafka_ca,
            "ssl_certfile": settings.kafka_cert,
            "ssl_keyfile": settings.kafka_key,
            **self._login.options(),
        }
        passed = {name: value for name, value in self._options.items() if name in kind.DEFAULT_CONFIG}
        with _ConnectionLog() as connection_log:
            try:
                return kind(**common | own | passed)
            except (KafkaConfigurationError, ValueError, TypeError, ssl.SSLError) as error:
                raise BadInput(f"the Kafka settings cannot be used: {error}") from None
            except KafkaError as error:
                cause = connection_log.cause or str(error)
                if settings.kafka_security.startswith("SASL") and "disconnected" in cause:
                    cause += ", as it does when authentication fails: check the mechanism and its credentials"
                raise Unavailable(f"cannot connect to Kafka at {settings.kafka}: {cause}") from None

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            cause = " ".join(str(error).split())[:300]
            raise Unavailable(f"Kafka at {self.settings.kafka}: {cause}") from error


def send(
    producer: Client, messages: Iterable[Message], seconds: float = PATIENCE
) -> dict[tuple[str, int], int]:
    """Send messages and wait for the brokers. Return the offset after the last message in each partition.

    Each result is checked, because a send can fail without failing its transaction.
    """
    ends: dict[tuple[str, int], int] = {}
    unsent: deque[tuple[Any, int]] = deque()
    size = 0

    def settle(down_to: int) -> None:
        nonlocal size
        while size > down_to:
            future, its_size = unsent.popleft()
            written = future.get(seconds)
            ends[written.topic, written.partition] = written.offset + 1
            size -= its_size

    for message in messages:
        future = producer.send(
            message.topic, message.value, message.key, list(message.headers), message.partition
        )
        unsent.append((future, 1_000 + len(message.value or b"")))
        size += unsent[-1][1]
        settle(_UNSENT_BYTES)
    producer.flush(seconds)
    settle(0)
    return ends


def poll_as_member(consumer: Client, timeout_ms: int, most: int) -> dict[TopicPartition, list[Record]]:
    """Poll a consumer that is in a group, working around a bug in kafka-python.

    If new metadata makes the group's leader rejoin, and that takes longer than one poll, the client forgets that it
    was joining, and never reads or sends a heartbeat again. There is no public call to make it rejoin.
    """
    fetched: dict[TopicPartition, list[Record]] = consumer.poll(timeout_ms, most)
    if consumer.group_metadata().state == MemberState.REBALANCING:
        consumer._coordinator.request_rejoin()
    return fetched


def transact(producer: Client, request: str, *arguments: object, seconds: float = PATIENCE) -> None:
    """Run one step of a transaction with a time-out. The client's public calls wait for a lost broker for ever."""
    result = getattr(producer._transaction_manager, request)(*arguments)
    producer._sender.wakeup()
    if not result.wait(seconds * 1000):
        raise KafkaTimeoutError(f"no answer within {seconds} seconds")


def discard(producer: Client) -> None:
    """Close a producer at once, dropping whatever it has not sent."""
    producer.flush = lambda timeout: None  # close() flushes first, and gives up closing if that fails
    producer.close(timeout=0)


class _ConnectionLog(logging.Handler):
    """Captures why the client could not connect. The client only logs the cause, and raises a bare time-out."""

    cause = ""

    def __enter__(self) -> "_ConnectionLog":
        logging.getLogger("kafka.net.manager").addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("kafka.net.manager").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        for given in record.args or ():
            if isinstance(given, Exception) and not isinstance(given, KafkaTimeoutError):
                self.cause = self.cause or " ".join(str(given).split())


def _options(text: str) -> dict[str, Any]:
    try:
        options = msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise BadInput(f"TDTSTREAM_KAFKA_OPTIONS is not a JSON object: {error}") from None
    for name in options:
        if name in _FIXED:
            raise BadInput(f"TDTSTREAM_KAFKA_OPTIONS: {name} cannot be changed")
        if not any(name in kind.DEFAULT_CONFIG for kind in _KINDS):
            raise BadInput(f"TDTSTREAM_KAFKA_OPTIONS: kafka-python has no setting {name!r}")
    return options
