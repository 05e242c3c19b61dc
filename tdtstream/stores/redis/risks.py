"""Check a Redis server for settings and conditions that put the data at risk."""

from contextlib import suppress

from redis import ResponseError

from tdtstream.stores.redis.keys import key_name
from tdtstream.stores.redis.scripts import Scripts


def redis_risks(scripts: Scripts) -> list[str]:
    """Warnings about settings that can lose data. There are none if the server hides its settings."""
    config: dict[str, str] = {}
    with scripts.errors(), suppress(ResponseError):
        config = scripts.client.config_get("append*") | scripts.client.config_get("maxmemory*")  # type: ignore[operator,assignment,unused-ignore]
    risks = []
    if config.get("appendonly") == "no":
        risks.append("Redis does not persist its writes: set `appendonly yes` and `appendfsync always`")
    if config.get("maxmemory", "0") != "0" and config.get("maxmemory-policy", "").startswith("allkeys"):
        risks.append("Redis may evict the counts and the events: set `maxmemory-policy noeviction`")
    return risks


def is_nearly_full(scripts: Scripts) -> bool:
    """Whether Redis uses over 90% of `maxmemory`. False if this user may not ask."""
    memory: dict[str, int] = {}
    with scripts.errors(), suppress(ResponseError):
        memory = scripts.client.execute_command("INFO", "memory")  # type: ignore[no-untyped-call]
    return 0 < 0.9 * memory.get("maxmemory", 0) < memory.get("used_memory", 0)


def require_writable(scripts: Scripts) -> None:
    """Raise Unavailable if Redis refuses writes, as a replica does, or a server that is out of memory or disk."""
    with scripts.errors():
        scripts.client.set(key_name(scripts.namespace, "probe"), "", xx=True)  # no such key: no change
