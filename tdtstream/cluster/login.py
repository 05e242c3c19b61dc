"""Authenticate to Kafka with a password, an OAuth token, or AWS credentials."""

import threading
import time
from functools import cache
from pathlib import Path

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from tdtstream.cluster.settings import ClusterSettings
from tdtstream.core.errors import BadInput, Unavailable

_TIMEOUT_SECONDS = 10
_RENEWAL = 0.8
"""A token is renewed after this share of its lifetime."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300


class Login(AbstractTokenProvider):  # type: ignore[misc]
    """Safe for threads. A client asks for the token each time that it connects to a broker."""

    def __init__(self, settings: ClusterSettings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._token, self._renew_at = "", 0.0
        self._require_aws_credentials = cache(_require_aws_credentials)  # the look-up is slow

    def options(self) -> dict[str, object]:
        """A client's SASL options. Credentials are checked first, since the client would report a bare time-out."""
        settings = self._settings
        if settings.kafka_mechanism == "OAUTHBEARER":
            self.token()
        elif settings.kafka_mechanism == "AWS_MSK_IAM":
            self._require_aws_credentials()
        return {
            "sasl_mechanism": settings.kafka_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password,
            "sasl_oauth_token_provider": self,
        }

    def token(self) -> str:
        """The current token. A token file is read each time, because another program renews it."""
        if path := self._settings.kafka_token_file:
            try:
                return Path(path).read_text(encoding="utf-8-sig").strip()
            except (OSError, UnicodeDecodeError) as error:
                raise Unavailable(f"TDTSTREAM_KAFKA_TOKEN_FILE cannot be read: {error}") from None
        with self._lock:
            if time.monotonic() >= self._renew_at:
                grant = self._ask()
                self._token = grant.access_token
                self._renew_at = time.monotonic() + _RENEWAL * grant.expires_in
            return self._token

    def _ask(self) -> _Grant:
        """Request a token with OAuth 2.0's client credentials grant."""
        import httpx  # slow to load, and most workers do without

        settings = self._settings
        scope = {"scope": settings.kafka_token_scope} if settings.kafka_token_scope else {}
        try:
            answer = httpx.post(
                settings.kafka_token_url or "",
                data={"grant_type": "client_credentials"} | scope,
                auth=(settings.kafka_username or "", settings.kafka_password or ""),
                timeout=_TIMEOUT_SECONDS,
            )
            if not answer.is_success:
                raise Unavailable(f"TDTSTREAM_KAFKA_TOKEN_URL gave no token: HTTP {answer.status_code}")
            return msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except (httpx.HTTPError, httpx.InvalidURL, msgspec.DecodeError) as error:
            raise Unavailable(f"TDTSTREAM_KAFKA_TOKEN_URL gave no token: {error}") from None


def _require_aws_credentials() -> None:
    try:
        from botocore.session import Session
    except ImportError:
        raise BadInput("AWS_MSK_IAM needs botocore: pip install 'tdtstream[aws]'") from None
    session = Session()
    if not session.get_config_variable("region"):
        raise BadInput("AWS_MSK_IAM needs the cluster's region: set AWS_DEFAULT_REGION")
    if session.get_credentials() is None:
        raise Unavailable("AWS_MSK_IAM found no AWS credentials")
