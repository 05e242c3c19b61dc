"""Track which recipients have a message, so that a retry goes only to the others."""

from collections.abc import Callable, Iterable

import xxhash


class Reached:
    """A set of recipients. It stores hashes, because a chat service may identify a recipient by a secret."""

    def __init__(
        self, hashes: Iterable[str] = (), save: Callable[[tuple[str, ...]], object] = lambda hashes: None
    ) -> None:
        self.hashes, self._save = tuple(hashes), save

    def __contains__(self, recipient: object) -> bool:
        return _hash(recipient) in self.hashes

    def add(self, *recipients: object) -> None:
        """Saves at once, so that a restart before the next recipient repeats nothing."""
        self.hashes = tuple(sorted({*self.hashes, *map(_hash, recipients)}))
        self._save(self.hashes)


def _hash(recipient: object) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(recipient).encode())
