"""Where alerts go. Endpoints come from the operator's file alone, and no message quotes a URL or a secret."""

import base64
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar

import httpx
import msgspec

from tdtstream.core.decision import Decision
from tdtstream.core.errors import BadInput, require_format

FORMAT = 1
MAX_ENDPOINTS = 100
MAX_FILE_BYTES = 1 << 20
MIN_KEY_BYTES = 24

Positive = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=30 * 86400)]


class Endpoint(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """A receiver, the decisions that it wants, and how fast it wants them."""

    name: str
    url: str
    events: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    copies: bool = False
    burst: Positive = 60
    burst_seconds: Seconds = 60
    backlog_seconds: Seconds = 900
    retry_seconds: Seconds = 86400

    gap_seconds: ClassVar[float] = 0
    digest_size: ClassVar[int] = 100

    def __post_init__(self) -> None:
        if not is_web_address(self.url):
            raise ValueError("`url` must be an http:// or https:// address")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("name", self.name)]

    def wants(self, decision: Decision) -> bool:
        """With neither events nor tags an endpoint follows every event; otherwise one of either is enough."""
        if decision["copy_of"] is not None and not self.copies:
            return False
        if not self.events and not self.tags:
            return True
        return decision["event_id"] in self.events or not self.tags.isdisjoint(decision["tags"])


class Webhook(Endpoint, frozen=True, kw_only=True, tag="webhook"):
    """A program. Several secrets, apart by spaces, give several signatures, so that one can be replaced."""

    secret: str

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            shortest = min(map(len, self.keys))
        except ValueError:
            shortest = 0
        if shortest < MIN_KEY_BYTES:
            raise ValueError(
                f"`secret` must be whsec_ and the base64 of {MIN_KEY_BYTES} bytes or more: "
                'make one with echo "whsec_$(openssl rand -base64 32)"'
            )

    @property
    def keys(self) -> list[bytes]:
        encoded = [secret.removeprefix("whsec_").rstrip("=") for secret in self.secret.split()]
        return [base64.b64decode(key + "=" * (-len(key) % 4), validate=True) for key in encoded]


class Slack(Endpoint, frozen=True, kw_only=True, tag="slack"):
    """People in a channel, through an incoming webhook, whose URL is its secret."""

    burst: Positive = 5
    burst_seconds: Seconds = 300

    gap_seconds: ClassVar[float] = 1
    digest_size: ClassVar[int] = 1000


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    endpoints: Annotated[dict[str, dict[str, Any]], msgspec.Meta(max_length=MAX_ENDPOINTS)] = {}


def is_web_address(text: str) -> bool:
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, ValueError):
        return False
    plausible = re.fullmatch(rb"[\w.:-]+", host) and 0 <= (url.port or 0) < 65536
    return bool(plausible) and not re.search(r"\s", text) and url.scheme in ("http", "https")


def read_endpoints(path: Path | None) -> list[Endpoint]:
    """The endpoints of a TOML file, or none without one. BadInput names the file, endpoint and cause."""
    if path is None:
        return []
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path}: is larger than {MAX_FILE_BYTES:,} bytes")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
        require_format(str(path), msgspec.convert(document.get("format", FORMAT), int), FORMAT)
        tables = msgspec.convert(document, _File).endpoints
    except UnicodeDecodeError:
        raise BadInput(f"{path}: is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: is not TOML: {error}") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {error}; each endpoint is a table such as [endpoints.newsroom]") from None
    return [_endpoint(path, name, table) for name, table in tables.items()]


def _endpoint(path: Path, name: str, table: dict[str, Any]) -> Endpoint:
    try:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ValueError("a name is up to 64 letters, digits, - and _")
        if table.get("type") not in ("webhook", "slack"):
            raise ValueError('`type` must be "webhook" or "slack"')
        secrets: dict[str, str] = {
            field: _resolved(field, table[field]) for field in ("url", "secret") if field in table
        }
        kind = Slack if table["type"] == "slack" else Webhook
        return msgspec.convert({**table, **secrets, "name": name}, kind)
    except ValueError as error:
        raise BadInput(f"{path}: endpoint {name[:64]!r}: {error}") from None


def _resolved(field: str, value: object) -> str:
    """A value as it stands, or that of the variable NAME for "env:NAME"."""
    if not isinstance(value, str):
        raise ValueError(f"`{field}` must be a string")
    value = value.strip()
    if not value.startswith("env:"):
        return value
    variable = value.removeprefix("env:").strip()
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        raise ValueError(f"`{field}` must name a variable in capitals after env:")
    if not os.environ.get(variable):
        raise ValueError(f"`{field}` names the variable {variable}, which is not set")
    return os.environ[variable].strip()
