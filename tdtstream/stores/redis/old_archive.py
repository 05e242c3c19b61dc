"""Read and delete the archive that earlier releases kept in Redis, for its import into the database."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from tdtstream.stores.redis.keys import key_name
from tdtstream.stores.redis.scripts import Scripts

_KEYS = ("meta", "order", "packed", "events", "latest", "places", "by-event", "by-story")


def old_archive(scripts: Scripts, page_size: int) -> Iterator[list[tuple[int, bytes]]]:
    """Yield pages of decisions in JSON, each with its number, the oldest first."""
    client: Any = scripts.client

    def page_after(number: int) -> list[tuple[int, bytes]]:
        ranked = client.zrangebyscore(
            _key(scripts, "order"), f"({number}", "+inf", 0, page_size, withscores=True
        )
        packed = client.hmget(_key(scripts, "packed"), [id for id, _ in ranked]) if ranked else []
        return [(int(number), each) for (_, number), each in zip(ranked, packed, strict=True)]

    last = 0
    while page := scripts.migrated(partial(page_after, last)):
        yield [(number, packed) for number, packed in page if packed]
        last = page[-1][0]


def delete_old_archive(scripts: Scripts) -> None:
    scripts.migrated(lambda: scripts.client.unlink(*(_key(scripts, name) for name in _KEYS)))


def _key(scripts: Scripts, name: str) -> str:
    return key_name(scripts.namespace, f"archive:v1:{name}")
