"""A news site on loopback whose answers a test decides."""

import threading
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def rss(*items):
    return f"<rss><channel>{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>".encode()


class Site(ThreadingHTTPServer):
    """`requests` holds the path and headers of each request so far."""

    request_queue_size = 512

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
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

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.do_GET()

    def log_message(self, *parts):
        pass


def article(story, lang="en"):
    """A story as a site would show it, among its furniture."""
    paragraphs = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in story["text"].split("\n"))
    title = escape(story["title"])
    return (
        f'<!doctype html><html lang="{lang}"><head><meta charset="utf-8"><title>{title}</title></head><body>'
        '<nav><a href="/">Home</a> <a href="/sport">Sport</a></nav>'
        f"<article><h1>{title}</h1>{paragraphs}</article><footer>All rights reserved</footer></body></html>"
    ).encode()


def item(story, link="", words=None):
    """For `rss`. With `words`, it is a teaser."""
    text = " ".join(story["text"].split()[:words])
    parts = {"guid": story["id"], "title": story["title"], "link": link, "description": text}
    return "".join(f"<{name}>{escape(value)}</{name}>" for name, value in parts.items() if value)
