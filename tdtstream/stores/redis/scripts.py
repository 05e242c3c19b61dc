"""Run the store's Lua scripts, detect restarts of Redis, and translate its errors."""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from tdtstream.core.errors import BadInput, Emptied, Incompatible, Unavailable, require_format
from tdtstream.stores.redis.keys import STORE, STREAM, key_name
from tdtstream.stores.redis.migrating import FORMAT, migrate

T = TypeVar("T")

Argument = bytes | str | int

_CREATE = """
if ARGV[1] == 'replace' then redis.call('UNLINK', unpack(KEYS)) end
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
return redis.call('HSET', KEYS[1], unpack(ARGV, 2))
"""


class _Restarted(Unavailable):
    """Redis has restarted, and the store may not have been checked for lost writes yet."""


class _Outdated(Unavailable):
    """The store has an earlier format, or its migration to this format is unfinished."""


class Run(NamedTuple):
    """One run of a Redis server: the time from a start or a failover to the next."""

    name: str
    replaces: str = ""
    """While this run is being checked for lost writes, the name of the last run that was checked."""

    @property
    def marker(self) -> str:
        """A dummy script whose presence in Redis's script cache shows that the run has not ended."""
        return f"return '{self.name}'"

    @property
    def script(self) -> str:
        return f"local RUN = '{self.name}'\n{source('format', 'guard', 'admit', 'calls')}"


class Scripts:
    """Calls scripts on one namespace's keys. If an analyser's name is given, every call checks that the store has it.

    A Redis that has restarted or failed over may have lost writes. The store then refuses every call until the
    `restarted` callback has restored them and called `resume`. A process without that callback gets Unavailable until
    another process has done so.

    Restarts are detected without admin rights, because Redis 7 neither persists nor replicates scripts. The process
    that checks a run gives it a random name, and records the name in the store and in a marker script. Other
    processes load the main script for that name only if they find its marker.
    """

    def __init__(
        self, url: str, namespace: str, analyser: str, restarted: Callable[[Run], None] = lambda run: None
    ) -> None:
        try:
            self.client = redis.Redis.from_url(
                url, socket_connect_timeout=5, socket_timeout=20, retry=Retry(NoBackoff(), 0)
            )
            pool = self.client.connection_pool
            pool.connection_class = _leaving_replicas(pool.connection_class)
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError) as error:
            raise BadInput(f"TDTSTREAM_REDIS is not a URL like redis://HOST:6379/0: {_hint(error)}") from None
        given = self.client.get_connection_kwargs()
        self.address = given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        self.namespace, self.analyser = namespace, analyser
        self.building = ""
        """While this object is rebuilding the store, the new store's epoch."""
        self._restarted = restarted
        self._keys = [key_name(namespace, name) for name in STORE]
        self._sha: str | None = None

    def create(self, seq: int, revision: int, *, replace: bool) -> None:
        """Create a store unless one exists. With `replace`, only this object can use the new store until `open`."""
        run, epoch = Run(uuid.uuid4().hex), uuid.uuid4().hex
        revision = max(revision + 1, time.time_ns() // 10**6)
        meta: dict[str, Argument] = {
            "format": FORMAT,
            "analyser": self.analyser,
            "epoch": epoch,
            "run": run.name,
        }
        meta |= {"seq": seq, "snapshot": seq, "oldest": seq + 1, "bytes": 0}
        meta |= {"revision": revision, "horizon": revision}
        if replace:
            self.building = meta["building"] = epoch
        arguments = ["replace" if replace else "keep", *(part for pair in meta.items() for part in pair)]
        with self.errors():
            self.client.script_load(run.marker)
            self.client.register_script(_CREATE)(self._keys[: len(STREAM)], arguments)

    def call(self, name: str, *arguments: Argument) -> Any:
        """Run one of the `calls` of the Lua files."""
        if self._sha:
            try:
                return self._evaluate(self._sha, "", name, arguments)
            except (_Restarted, _Outdated):
                self._sha = None
        sha = self._sha = self._join()
        return self._evaluate(sha, "", name, arguments)

    def call_unchecked(self, run: Run, name: str, *arguments: Argument) -> Any:
        """Like `call`, for use by `restarted` on a run that has not been checked yet."""
        return self._evaluate(_sha(run.script), run.replaces, name, arguments)

    def migrated(self, call: Callable[[], T]) -> T:
        """The result of a script that begins with format.lua, after migrating the store if it needs that."""
        try:
            with self.errors():
                return call()
        except _Outdated:
            with self.errors():
                migrate(self.client, self.namespace)
                return call()

    def _evaluate(self, sha: str, replaces: str, name: str, arguments: Sequence[Argument]) -> Any:
        guard = (FORMAT, self.analyser, self.building, replaces)
        with self.errors():
            return self.client.evalsha(sha, len(self._keys), *self._keys, *guard, name, *arguments)

    def _join(self) -> str:
        """Load the script for this run of Redis and return its SHA-1, after any due check for lost writes."""
        run = self._last_checked()
        if not self._load(run):
            new = Run(uuid.uuid4().hex, replaces=run.name)
            with self.errors():
                pipeline = self.client.pipeline(transaction=False)
                pipeline.script_load(new.marker)
                pipeline.script_load(new.script)
                pipeline.execute()
            self._restarted(new)
            if not self._load(run := self._last_checked()):
                raise Unavailable(f"Redis at {self.address} has just restarted")
        return _sha(run.script)

    def _last_checked(self) -> Run:
        script = self.client.register_script(f"{source('format')}return {{meta.run or false, meta.building}}")
        name, *building = self.migrated(lambda: script(self._keys[:1], [FORMAT]))
        if not name or building != ([self.building.encode()] if self.building else []):
            raise self._emptied()
        return Run(name.decode())

    def _load(self, run: Run) -> bool:
        """Load a run's script if its marker exists. One connection does both, so Redis cannot restart in between."""
        with self.errors(), self.client.client() as connection:  # type: ignore[no-untyped-call]
            (marked,) = connection.script_exists(_sha(run.marker))
            if marked:
                connection.script_load(run.script)
            elif self.building:
                raise self._emptied()
            return bool(marked)

    def _emptied(self) -> Emptied:
        return Emptied(
            f"Redis at {self.address} holds nothing for the namespace {self.namespace!r}: run "
            "`tdtstream init` if it is new, or `tdtstream init --recover` if Redis was emptied"
        )

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            code, _, detail = str(error).partition(" ")
            if code == "EMPTIED":
                raise self._emptied() from None
            if code == "RESTARTED" or isinstance(error, NoScriptError):
                raise _Restarted(f"Redis at {self.address} has just restarted") from None
            if code == "FORMAT":
                require_format(f"the store in Redis at {self.address}", int(detail), FORMAT)
                raise _Outdated(f"the store in Redis at {self.address} is being upgraded") from None
            if code == "ANALYSER":
                raise Incompatible(
                    f"this system's analyser is {detail}, but the profile's is {self.analyser}: "
                    "give the system's --profile, or change it with `tdtstream reanalyse`"
                ) from None
            if isinstance(error, redis.ReadOnlyError):
                raise Unavailable(f"Redis at {self.address} is a read only replica") from None
            raise Unavailable(f"Redis at {self.address}: {error}") from None


def _leaving_replicas(kind: Any) -> Any:
    """Make a connection class that disconnects from a replica, so as to reach the new primary after a failover."""

    class Connection(kind):  # type: ignore[misc]
        def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return super().read_response(*arguments, **options)
            except redis.ReadOnlyError:
                self.disconnect()
                raise

    return Connection


@cache
def source(*names: str) -> str:
    """The named Lua files, concatenated."""
    return "".join(files(__package__).joinpath(f"{name}.lua").read_text() for name in names)


def _sha(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()


def _hint(error: Exception) -> str:
    """What to say about a malformed URL. The library's own message may quote part of the password as a port."""
    return "percent-encode any / ? # in its password" if "Port" in str(error) else str(error)
