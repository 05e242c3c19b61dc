"""A cluster's settings: the servers' addresses, the credentials, and the names of topics and groups."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec

from tdtstream.core.errors import BadInput

DAY_MS = 86_400_000
_COMPACTED: dict[str, object] = {"cleanup.policy": "compact", "segment.ms": 3_600_000, "segment.bytes": 2**26}
"""Segments are small because the newest one is never compacted, and a new reader has to read all of it."""
TOPICS: dict[str, dict[str, object]] = {
    "stories": {"retention.ms": 7 * DAY_MS, "message.timestamp.type": "LogAppendTime"},
    "vectors": {"retention.ms": 7 * DAY_MS},
    "decisions": {"retention.ms": 30 * DAY_MS},
    "developments": {"retention.ms": 30 * DAY_MS},
    "develop-retractions": {"retention.ms": 7 * DAY_MS},
    "storylines": {"retention.ms": 7 * DAY_MS},
    "canaries": {"retention.ms": DAY_MS},
    "dead-letters": {"retention.ms": 30 * DAY_MS},
    "events": {"cleanup.policy": "compact", "min.compaction.lag.ms": 7 * DAY_MS},
    "documents": _COMPACTED,
    "score-state": _COMPACTED,
    "develop-state": _COMPACTED,
    "discover-state": _COMPACTED,
}
"""Each topic's short name, with the settings that `init` gives it."""

_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?")

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]


class ClusterSettings(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is also the variable TDTSTREAM_<FIELD>. docs/service.md describes them."""

    kafka: str = "localhost:9092"
    redis: str = "redis://localhost:6379/0"
    database: str | None = None
    namespace: str = "tdtstream"
    stories_topic: str | None = None
    decisions_topic: str | None = None
    profile: str = "default"
    kafka_security: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ca: str | None = None
    kafka_cert: str | None = None
    kafka_key: str | None = None
    kafka_mechanism: Mechanism = "PLAIN"
    kafka_username: str | None = None
    kafka_password: str | None = None
    kafka_token_url: str | None = None
    kafka_token_scope: str | None = None
    kafka_token_file: str | None = None
    kafka_options: str = "{}"
    session_timeout: Annotated[float, msgspec.Meta(ge=1, le=120)] = 10
    batch_size: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 500

    @classmethod
    def load(cls, environ: Mapping[str, str] = os.environ, **flags: object) -> Self:
        """Read the environment variables, overridden by the flags that are set. Raises BadInput."""
        given: dict[str, Any] = {}
        for field in msgspec.structs.fields(cls):
            value = flags.get(field.name) or environ.get(_variable(field.name))
            try:
                if value:
                    given[field.name] = msgspec.convert(value, field.type, strict=False)
            except msgspec.ValidationError as error:
                choices = getattr(field.type, "__args__", ()) if "enum" in str(error) else ()
                cause = f"{value!r} is not one of {', '.join(choices)}" if choices else error
                raise BadInput(f"{_variable(field.name)}: {cause}") from None
        return cls(**given)

    def __post_init__(self) -> None:
        for field in ("namespace", "stories_topic", "decisions_topic"):
            name = getattr(self, field)
            if name is not None and not _NAME.fullmatch(name):
                raise BadInput(f"{_variable(field)}: {name!r} is not 1 to 200 letters, digits, . _ or -")
        if len(set(topics := [self.topic(name) for name in TOPICS])) < len(topics):
            raise BadInput("the stories and the decisions each need a topic that is used for nothing else")
        for broker in self.brokers:
            if not (address := _ADDRESS.fullmatch(broker)) or int(address["port"] or 0) > 65535:
                raise BadInput("TDTSTREAM_KAFKA is not HOST:PORT, or several of them with commas between")
        self._check_login()
        for field in ("kafka_ca", "kafka_cert", "kafka_key"):
            if path := getattr(self, field):
                if not self.kafka_security.endswith("SSL"):
                    raise BadInput(f"{_variable(field)} needs a TDTSTREAM_KAFKA_SECURITY of SSL or SASL_SSL")
                if not os.access(path, os.R_OK):
                    raise BadInput(f"{_variable(field)}: cannot read {path}")

    def _check_login(self) -> None:
        mechanism, has_password = self.kafka_mechanism, bool(self.kafka_username and self.kafka_password)
        if (self.kafka_token_url or self.kafka_token_file) and mechanism != "OAUTHBEARER":
            raise BadInput("a token's URL or file needs a TDTSTREAM_KAFKA_MECHANISM of OAUTHBEARER")
        if mechanism == "AWS_MSK_IAM":
            if self.kafka_security != "SASL_SSL":
                raise BadInput("AWS_MSK_IAM needs a TDTSTREAM_KAFKA_SECURITY of SASL_SSL")
        elif mechanism == "OAUTHBEARER":
            if not self.kafka_security.startswith("SASL"):
                raise BadInput("OAUTHBEARER needs a TDTSTREAM_KAFKA_SECURITY of SASL_SSL or SASL_PLAINTEXT")
            if not self.kafka_token_file and not (self.kafka_token_url and has_password):
                raise BadInput(
                    "OAUTHBEARER needs TDTSTREAM_KAFKA_TOKEN_FILE, or TDTSTREAM_KAFKA_TOKEN_URL with the client's "
                    "id and secret in TDTSTREAM_KAFKA_USERNAME and TDTSTREAM_KAFKA_PASSWORD"
                )
        elif self.kafka_security.startswith("SASL") != has_password:
            raise BadInput(
                "TDTSTREAM_KAFKA_USERNAME and TDTSTREAM_KAFKA_PASSWORD go together with a "
                "TDTSTREAM_KAFKA_SECURITY of SASL_SSL or SASL_PLAINTEXT"
            )

    def __repr__(self) -> str:
        return f"Settings(namespace={self.namespace!r}, ...)"  # the rest may hold passwords

    @property
    def brokers(self) -> list[str]:
        return [broker.strip() for broker in self.kafka.split(",")]

    def topic(self, name: str) -> str:
        """The name in Kafka of one of TOPICS."""
        own = {"stories": self.stories_topic, "decisions": self.decisions_topic}
        return own.get(name) or f"{self.namespace}.{name}"

    def group(self, stage: str) -> str:
        return f"{self.namespace}.{stage}"


def _variable(field: str) -> str:
    return f"TDTSTREAM_{field.upper()}"
