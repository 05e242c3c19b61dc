"""Read the alerts file, with its endpoints, mail server and channels, and reload it when it changes."""

import logging
import os
import re
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from tdtstream.alerts.endpoints import Apprise, Endpoint, Slack, Webhook
from tdtstream.alerts.smtp import MailServer
from tdtstream.core.addresses import is_web_address
from tdtstream.core.errors import BadInput, TdtError, require_format
from tdtstream.core.problem import Problem, utc

FORMAT = 1
MAX_ENDPOINTS = 100
MAX_FILE_BYTES = 1 << 20

_KINDS: dict[str, type[Endpoint]] = {"webhook": Webhook, "slack": Slack, "apprise": Apprise}
_SETTLING_SECONDS = 0.5
"""A file that changed more recently than this may be only half written."""

log = logging.getLogger("tdtstream.alerts")


class Channel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A place that the team shares, to which anyone may send their subscriptions. Its URL is a secret."""

    type: Literal["slack", "apprise"]
    url: Annotated[str, msgspec.Meta(max_length=4000)]

    def __repr__(self) -> str:
        return f"Channel({self.type!r})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("type", self.type)]

    def endpoint(self, name: str, desk_url: str = "") -> Endpoint:
        """Raises ValueError."""
        _check_name(name)
        if name.lower() == "mail":
            raise ValueError("the name `mail` stands for each person's own address, so choose another")
        return _KINDS[self.type](name=name, url=self.url.strip(), desk_url=desk_url)


class AlertsFile(NamedTuple):
    endpoints: list[Endpoint]
    mail: MailServer | None
    channels: dict[str, Channel]
    desk_url: str


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    desk_url: str = ""
    endpoints: Annotated[dict[str, dict[str, Any]], msgspec.Meta(max_length=MAX_ENDPOINTS)] = {}
    mail: dict[str, Any] | None = None
    channels: Annotated[dict[str, dict[str, Any]], msgspec.Meta(max_length=MAX_ENDPOINTS)] = {}


class WatchedEndpoints:
    """Iterates over the current endpoints. If the file becomes invalid, the last valid version stays in force."""

    def __init__(self, path: Path, desk_url: str = "") -> None:
        self._path, self._desk_url, self._lock = path, desk_url, threading.Lock()
        self._loaded_stamp = self._stamp()
        self._file = _read(path, desk_url)
        self.problem: Problem | None = None
        """Set while the file cannot be read."""

    def __iter__(self) -> Iterator[Endpoint]:
        return iter(self.current().endpoints)

    def current(self) -> AlertsFile:
        with self._lock:
            stamp = self._stamp()
            if stamp != self._loaded_stamp and abs(time.time() - stamp[0]) > _SETTLING_SECONDS:
                self._loaded_stamp = stamp
                try:
                    self._file = _read(self._path, self._desk_url)
                    self.problem = None
                    log.info("%s was reloaded", self._path)
                except (TdtError, OSError) as error:
                    message = f"the alerts file cannot be read, so the endpoints stay as they were: {error}"
                    log.error(message)
                    since = self.problem.since if self.problem else utc(time.time())
                    self.problem = Problem("alerts_file_unreadable", str(self._path), message, since)
            return self._file

    def _stamp(self) -> tuple[float, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return (0,)
        return status.st_mtime, status.st_size, status.st_ino


def read_endpoints(path: Path, desk_url: str = "") -> list[Endpoint]:
    """Raises BadInput, which names the file, the endpoint and the cause. `desk_url` is a default for the file."""
    return _read(path, desk_url).endpoints


def _read(path: Path, desk_url: str) -> AlertsFile:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path}: is larger than {MAX_FILE_BYTES:,} bytes")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
        require_format(str(path), msgspec.convert(document.get("format", FORMAT), int), FORMAT)
        whole = msgspec.convert(document, _File)
    except UnicodeDecodeError:
        raise BadInput(f"{path}: is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: is not TOML: {error}") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {error}; each endpoint is a table such as [endpoints.newsroom]") from None
    if whole.desk_url and not is_web_address(whole.desk_url):
        raise BadInput(f"{path}: `desk_url` must be an http:// or https:// address")
    shared, mail = {"desk_url": whole.desk_url or desk_url}, None
    endpoints = [_endpoint(path, name, shared | table) for name, table in whole.endpoints.items()]
    if whole.mail is not None:
        with _reading(path, "[mail]"):
            mail = msgspec.convert(_with_secrets(whole.mail, "user", "password"), MailServer)
    channels = {name: _channel(path, name, table) for name, table in whole.channels.items()}
    return AlertsFile(endpoints, mail, channels, whole.desk_url)


@contextmanager
def _reading(path: Path, table: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{path}: {table}: {error}") from None


def _endpoint(path: Path, name: str, table: dict[str, Any]) -> Endpoint:
    with _reading(path, f"endpoint {name[:64]!r}"):
        _check_name(name)
        if (kind := _KINDS.get(str(table.get("type")))) is None:
            raise ValueError('`type` must be "webhook", "slack" or, for e-mail and other services, "apprise"')
        table = _with_secrets(table, "url", "secret")
        if isinstance(headers := table.get("headers"), dict):
            table["headers"] = {header: _resolved("headers", value) for header, value in headers.items()}
        return msgspec.convert(table | {"name": name}, kind)


def _channel(path: Path, name: str, table: dict[str, Any]) -> Channel:
    with _reading(path, f"channel {name[:64]!r}"):
        channel = msgspec.convert(_with_secrets(table, "url"), Channel)
        channel.endpoint(name)
        return channel


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("a name is up to 64 letters, digits, - and _")


def _with_secrets(table: dict[str, Any], *fields: str) -> dict[str, Any]:
    return table | {field: _resolved(field, table[field]) for field in fields if field in table}


def _resolved(field: str, value: object) -> str:
    """Replace "env:NAME" by the value of the environment variable NAME."""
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
