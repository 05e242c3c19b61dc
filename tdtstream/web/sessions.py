"""Sessions that begin with the desk's token. Their cookies are signed with it, so a new token ends them all."""

import hashlib
import hmac
import secrets
import time

from itsdangerous import BadSignature, TimestampSigner

from tdtstream.database.credentials import SESSION_SECONDS
from tdtstream.stores.documents import Documents

COOKIE = "tdtstream_session"

_ENDED = "ended-sessions"
"""A document of this kind is named after a session that signed out. It holds the format, 1, and when to forget it."""


class TokenSessions:
    def __init__(self, token: str, documents: Documents) -> None:
        self._token, self._documents = token.encode(errors="replace"), documents
        self._signer = TimestampSigner(self._token, COOKIE, digest_method=hashlib.sha256)

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(errors="replace"), self._token)

    def begin(self) -> str:
        return self._signer.sign(secrets.token_hex(16)).decode()

    def live_id(self, cookie: str) -> str | None:
        """The cookie's session, unless the cookie is forged, expired or signed out."""
        try:
            session = self._signer.unsign(cookie, SESSION_SECONDS).decode()
        except BadSignature:
            return None
        return None if self._documents.get(_ENDED, session) else session

    def end(self, cookie: str) -> None:
        if session := self.live_id(cookie):
            self._documents.put(_ENDED, session, b"1 %d" % (time.time() + SESSION_SECONDS))
            for name, value in self._documents.all(_ENDED).items():
                if int(value.split()[1]) < time.time():
                    self._documents.put(_ENDED, name, None)
