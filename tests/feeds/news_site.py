"""A news site on loopback whose answers a test decides."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def rss(*items):
    return f"<rss><channel>{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>".encode()


class Site(ThreadingHTTPServer):
    """`requests` holds the path and headers of each request so far."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.requests, self.closing = {}, [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def serve(self, path, body=b"", status=200, **headers):
        """Answer so from now on, and return the address. The body may be an iterator of pieces."""
        self.pages[path] = status, {name.replace("_", "-"): value for name, value in headers.items()}, body
        return f"http://127.0.0.1:{self.server_port}{path}"

    def drip(self):
        while not self.closing.wait(0.02):
            yield b" "


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.server.requests.append((self.path, self.headers))
        if self.headers.get("If-None-Match", "none") == headers.get("ETag"):
            status, body = 304, b""
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    def log_message(self, *parts):
        pass
