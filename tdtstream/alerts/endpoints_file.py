"""Read the alerts file, which is the only source of endpoints, and reload it when it changes."""

import logging
import os
import re
import threading
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tdtstream.alerts.endpoints import Apprise, Endpoint, Slack, Webhook
from tdtstream.core.errors import BadInput, TdtError, require_format
from tdtstream.core.problem import Problem, utc

FORMAT = 1
MAX_ENDPOINTS = 100
MAX_FILE_BYTES = 1 << 20

_KINDS: dict[str, type[Endpoint]] = {"webhook": Webhook, "slack": Slack, "apprise": Apprise}
_SETTLING_SECONDS = 0.5
"""A file that changed more recently than this may be only half written."""

log = logging.getLogger("tdtstream.alerts")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    desk_url: str = ""
    endpoints: Annotated[dict[str, dict[str, Any]], msgspec.Meta(max_length=MAX_ENDPOINTS)] = {}


class WatchedEndpoints:
    """Iterates over the current endpoints. If the file becomes invalid, the last valid version stays in force."""

    def __init__(self, path: Path, desk_url: str = "") -> None:
        self._path, self._desk_url, self._lock = path, desk_url, threading.Lock()
        self._loaded_stamp = self._stamp()
        self._endpoints = read_endpoints(path, desk_url)
        self.problem: Problem | None = None
        """Set while the file cannot be read."""

    def __iter__(self) -> Iterator[Endpoint]:
        with self._lock:
            stamp = self._stamp()
            if stamp != self._loaded_stamp and abs(time.time() - stamp[0]) > _SETTLING_SECONDS:
                self._loaded_stamp = stamp
                try:
                    self._endpoints = read_endpoints(self._path, self._desk_url)
                    self.problem = None
                    log.info("%s was reloaded", self._path)
                except (TdtError, OSError) as error:
                    message = f"the alerts file cannot be read, so the endpoints stay as they were: {error}"
                    log.error(message)
                    since = self.problem.since if self.problem else utc(time.time())
                    self.problem = Problem("alerts_file_unreadable", str(self._path), message, since)
            return iter(self._endpoints)

    def _stamp(self) -> tuple[float, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return (0,)
        return status.st_mtime, status.st_size, status.st_ino


def read_endpoints(path: Path, desk_url: str = "") -> list[Endpoint]:
    """Raises BadInput, which names the file, the endpoint and the cause. `desk_url` is a default for the file."""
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
    shared = {"desk_url": whole.desk_url or desk_url}
    return [_endpoint(path, name, shared | table) for name, table in whole.endpoints.items()]


def _endpoint(path: Path, name: str, table: dict[str, Any]) -> Endpoint:
    try:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ValueError("a name is up to 64 letters, digits, - and _")
        if (kind := _KINDS.get(str(table.get("type")))) is None:
            raise ValueError('`type` must be "webhook", "slack" or, for e-mail and other services, "apprise"')
        table |= {field: _resolved(field, table[field]) for field in ("url", "secret") if field in table}
        if isinstance(headers := table.get("headers"), dict):
            table["headers"] = {header: _resolved("headers", value) for header, value in headers.items()}
        return msgspec.convert(table | {"name": name}, kind)
    except ValueError as error:
        raise BadInput(f"{path}: endpoint {name[:64]!r}: {error}") from None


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
