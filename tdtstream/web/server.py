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

from tdtstream.alerts.endpoints import is_web_address
from tdtstream.core.errors import BadInput, TdtError
from tdtstream.desk.desk import Desk
from tdtstream.reading import Fields
from tdtstream.web.app import create_app
from tdtstream.web.middleware import is_loopback

_FOLLOW_SECONDS = 2


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Raises BadInput, before it opens the socket, if other machines could reach the address and there is no token."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (token or ip_address(address[0]).is_loopback):
            raise BadInput(f"other machines can reach {host}, so the desk needs a token: set TDTSTREAM_TOKEN")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot listen on {host}, port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def public_url(given: str, token: str | None) -> str:
    """Check --desk-url, and spell it as a browser spells an origin. Raises BadInput."""
    if not (given := given.strip()):
        return ""
    if not is_web_address(given) or (url := httpx.URL(given.lower())).raw_path != b"/" or url.userinfo:
        raise BadInput("--desk-url is a scheme and a host, with no path, as in https://desk.example.org")
    if not (token or is_loopback(url.netloc.decode())):
        raise BadInput(f"other machines can reach {given}, so the desk needs a token: set TDTSTREAM_TOKEN")
    return f"{url.scheme}://{url.netloc.decode()}"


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
) -> None:
    """Serve until a signal, with each job in a thread. A job that fails stops the server, and its error is raised."""
    app = create_app(desk, token, fields, desk_url)
    config = uvicorn.Config(
        app, log_config=None, server_header=False, ws="none", timeout_graceful_shutdown=10
    )
    server = uvicorn.Server(config)
    failures: list[Exception] = []

    def work(job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    for job in (lambda: _follow_store(desk), *jobs):
        threading.Thread(target=work, args=[job], daemon=True).start()
    with desk.backend.monitor.running():
        server.run([listener])
        if failures:
            raise failures[0]


def _follow_store(desk: Desk) -> None:
    """Keep the indexes current, delete the stories that have expired, and start any event that is now ready."""
    desk.rescorer.prepare()
    while True:
        try:
            desk.pending.catch_up()
            desk.recent.refresh()
            desk.backend.retention.keep_up(time.time(), desk.backend.documents)
            desk.catalogue.search()
            desk.backend.monitor.report("indexing", None)
        except TdtError as error:
            desk.backend.monitor.report("indexing", error)
        time.sleep(_FOLLOW_SECONDS)
