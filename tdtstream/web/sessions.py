"""Who is signed in. A session is a signed cookie, and one that is ended early is noted until it would expire."""

import hashlib
import hmac
import secrets
import time

from tdtstream.stores.documents import Documents

COOKIE = "tdtstream_session"
SECONDS = 30 * 86_400

_ENDED = "ended-sessions"
"""A document's name is a digest of the cookie. Its value is the format, 1, and when the cookie expires."""


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


class Sessions:
    """A new token ends them all."""

    def __init__(self, token: str, documents: Documents) -> None:
        self.token, self._documents = token, documents

    def begin(self) -> str:
        return self._signed(f"{int(time.time()) + SECONDS}.{secrets.token_hex(8)}")

    def is_live(self, cookie: str) -> bool:
        return self._expiry(cookie) is not None and self._documents.get(_ENDED, _digest(cookie)) is None

    def end(self, cookie: str) -> None:
        if (expires := self._expiry(cookie)) is None:
            return
        self._documents.put(_ENDED, _digest(cookie), b"1 %d" % expires)
        for name, value in self._documents.all(_ENDED).items():
            if int(value.split()[1]) < time.time():
                self._documents.put(_ENDED, name, None)

    def _expiry(self, cookie: str) -> int | None:
        """None unless this desk signed the cookie, and its time has not run out."""
        if not same(cookie, self._signed(cookie.rpartition(".")[0])):
            return None
        expires = int(cookie.partition(".")[0])
        return expires if expires > time.time() else None

    def _signed(self, claim: str) -> str:
        key, message = self.token.encode(errors="replace"), claim.encode(errors="replace")
        return f"{claim}.{hmac.new(key, message, 'sha256').hexdigest()}"


def _digest(cookie: str) -> str:
    return hashlib.sha256(cookie.encode()).hexdigest()
