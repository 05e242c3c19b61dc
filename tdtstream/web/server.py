"""Runs the web server, with background jobs in threads beside it."""

import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from ipaddress import ip_address

import httpx
import uvicorn

from tdtstream.core.addresses import is_web_address
from tdtstream.core.errors import BadInput, TdtError
from tdtstream.desk.desk import Desk
from tdtstream.reading import Fields
from tdtstream.web.access import Access
from tdtstream.web.app import create_app
from tdtstream.web.middleware import is_loopback
from tdtstream.web.pages.oidc import Provider

_FOLLOW_SECONDS = 2
_STOP_SECONDS = 10
_UNGUARDED = "the desk needs an account or a token: run `tdtstream users add`, or set TDTSTREAM_TOKEN"


def listen(host: str, port: int, guarded: bool) -> socket.socket:
    """Raises BadInput, before it opens the socket, if other machines could reach the address of a desk that is not
    `guarded` by a token or by accounts.
    """
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (guarded or ip_address(address[0]).is_loopback):
            raise BadInput(f"other machines can reach {host}, so {_UNGUARDED}")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot listen on {host}, port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def public_url(given: str, guarded: bool) -> str:
    """Check --desk-url, and spell it as a browser spells an origin. Raises BadInput."""
    if not (given := given.strip()):
        return ""
    if not is_web_address(given) or (url := httpx.URL(given.lower())).raw_path != b"/" or url.userinfo:
        raise BadInput("--desk-url is a scheme and a host, with no path, as in https://desk.example.org")
    if not (guarded or is_loopback(url.netloc.decode())):
        raise BadInput(f"other machines can reach {given}, so {_UNGUARDED}")
    return f"{url.scheme}://{url.netloc.decode()}"


def provider_from(issuer: str, client_id: str, client_secret: str) -> Provider | None:
    """Check the settings for OpenID Connect. Raises BadInput."""
    provider = Provider(issuer.strip(), client_id.strip(), client_secret.strip())
    if not any(provider):
        return None
    if not all(provider):
        raise BadInput("OpenID Connect needs all of TDTSTREAM_OIDC_ISSUER, _CLIENT_ID and _CLIENT_SECRET")
    url = httpx.URL(provider.issuer) if is_web_address(provider.issuer) else None
    if not (url and (url.scheme == "https" or is_loopback(url.netloc.decode()))):
        raise BadInput("--oidc-issuer is an https address, as in https://accounts.example.org")
    return provider._replace(issuer=provider.issuer.removesuffix("/.well-known/openid-configuration"))


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def stop_on_signals() -> None:
    """Make SIGTERM and SIGINT raise SystemExit in the main thread, so that its context managers close."""
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))


def run(
    desk: Desk,
    listener: socket.socket,
    jobs: Sequence[Callable[[], object]],
    token: str | None = None,
    fields: Fields | None = None,
    desk_url: str = "",
    provider: Provider | None = None,
) -> None:
    """Serve until a signal, with each job in a thread. A job that fails stops the server, and its error is raised."""
    app = create_app(desk, token, fields, desk_url, provider)
    config = uvicorn.Config(
        app, log_config=None, server_header=False, ws="none", timeout_graceful_shutdown=_STOP_SECONDS
    )
    server = uvicorn.Server(config)
    failures: list[Exception] = []

    def work(job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    stopping = threading.Event()
    follower, *others = (
        threading.Thread(target=work, args=[job], daemon=True)
        for job in (lambda: _follow_store(desk, app.state.access, stopping), *jobs)
    )
    for thread in (follower, *others):
        thread.start()
    try:
        with desk.backend.monitor.running():
            server.run([listener])
            if failures:
                raise failures[0]
    finally:
        stopping.set()
        follower.join(_STOP_SECONDS)  # before the caller closes the store


def _follow_store(desk: Desk, access: Access, stopping: threading.Event) -> None:
    """Keep the indexes current, delete the stories that have expired, and start any event that is now ready."""
    desk.rescorer.prepare()
    while not stopping.is_set():
        try:
            access.has_accounts()  # so that its answer is recent if the database goes down
            desk.pending.catch_up()
            desk.recent.refresh()
            desk.backend.retention.keep_up(time.time(), desk.backend.documents)
            desk.catalogue.search()
            desk.backend.monitor.report("indexing", None)
        except TdtError as error:
            desk.backend.monitor.report("indexing", error)
        stopping.wait(_FOLLOW_SECONDS)
