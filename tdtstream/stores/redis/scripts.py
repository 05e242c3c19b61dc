"""Running the store's Lua scripts, and naming what can go wrong with Redis."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tdtstream.core.errors import BadInput, Emptied, Incompatible, Unavailable, require_format

FORMAT = 1

_SHARED = ("meta", "arrivals", "heads", "backgrounds", "events", "versions", "changed", "removed", "unsaved")
_GENERATIONS = tuple(f"{name}:{half}" for half in (0, 1) for name in ("n", "df", "first", "latest", "bands"))

_CREATE = """
if ARGV[1] == 'replace' then redis.call('UNLINK', unpack(KEYS)) end
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
local run = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
return redis.call('HSET', KEYS[1], 'run', run, unpack(ARGV, 2))
"""

Argument = bytes | str | int


class _Restarted(Unavailable):
    run = ""


class Scripts:
    """One namespace's keys in one Redis. With an analyser's name, every call checks that it is the store's.

    A Redis that has restarted, or taken over from another, may have lost writes. It refuses every script until
    `restarted`, which is given the id of its run, has made good the loss and called `resume`. Without one,
    calls raise Unavailable until another process has.
    """

    def __init__(
        self, url: str, namespace: str, analyser: str, restarted: Callable[[str], None] = lambda run: None
    ) -> None:
        try:
            self.client = redis.Redis.from_url(
                url, socket_connect_timeout=5, socket_timeout=20, retry=Retry(NoBackoff(), 0)
            )
            self.client.connection_pool.connection_class(**self.client.connection_pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError) as error:
            raise BadInput(f"TDTSTREAM_REDIS is not a URL like redis://HOST:6379/0: {_hint(error)}") from None
        given = self.client.get_connection_kwargs()
        self.address = given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        self.namespace, self.analyser = namespace, analyser
        self.building = ""
        self._restarted = restarted
        self._keys = [f"{{{namespace}}}:{name}" for name in (*_SHARED, *_GENERATIONS)]
        self._admit, self._calls = (
            self.client.register_script(_source("guard") + _source(name)) for name in ("admit", "calls")
        )

    def create(self, seq: int, revision: int, *, replace: bool) -> None:
        """Make a store unless there is one. One that replaces another is for this object alone until opened."""
        epoch, revision = uuid.uuid4().hex, max(revision + 1, time.time_ns() // 10**6)
        meta: dict[str, Argument] = {"format": FORMAT, "analyser": self.analyser, "epoch": epoch}
        meta |= {"seq": seq, "oldest": seq + 1, "bytes": 0, "revision": revision, "horizon": revision}
        if replace:
            self.building = meta["building"] = epoch
        fields = [part for pair in meta.items() for part in pair]
        with self.errors():
            self.client.register_script(_CREATE)(self._keys, ["replace" if replace else "keep", *fields])

    def admit(self, *arguments: Argument) -> Any:
        return self._checked(self._admit, arguments)

    def call(self, name: str, *arguments: Argument) -> Any:
        return self._checked(self._calls, [name, *arguments])

    def call_unchecked(self, run: str, name: str, *arguments: Argument) -> Any:
        """For `restarted`: it works for as long as that run of Redis lasts."""
        return self._run(self._calls, run, [name, *arguments])

    def _checked(self, script: Callable[..., Any], arguments: Sequence[Argument]) -> Any:
        try:
            return self._run(script, "", arguments)
        except _Restarted as restart:
            run = restart.run
        self._restarted(run)
        return self._run(script, "", arguments)

    def _run(self, script: Callable[..., Any], run: str, arguments: Sequence[Argument]) -> Any:
        with self.errors():
            return script(self._keys, [FORMAT, self.analyser, self.building, run, *arguments])

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            code, _, detail = str(error).partition(" ")
            if code == "EMPTIED":
                raise Emptied(
                    f"Redis at {self.address} holds nothing for the namespace {self.namespace!r}: run "
                    "`tdtstream init` if it is new, or `tdtstream init --recover` if Redis was emptied"
                ) from None
            if code == "RESTARTED":
                restart = _Restarted(f"Redis at {self.address} has just restarted")
                restart.run = detail
                raise restart from None
            if code == "FORMAT":
                require_format(f"the store in Redis at {self.address}", int(detail), FORMAT)
            if code == "ANALYSER":
                raise Incompatible(
                    f"this system's analyser is {detail}, but the profile's is {self.analyser}: "
                    "give the system's --profile, or change it with `tdtstream reanalyse`"
                ) from None
            raise Unavailable(f"Redis at {self.address}: {error}") from None


def _source(name: str) -> str:
    return files(__package__).joinpath(f"{name}.lua").read_text()


def _hint(error: Exception) -> str:
    """A malformed URL's error may quote its password, as the port that it was taken for."""
    return "percent-encode any / ? # in its password" if "Port" in str(error) else str(error)
