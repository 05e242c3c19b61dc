"""`python -m benchmarks.teasers --data DIR`: `incidents` whole, as teasers, and as teasers whose pages are fetched.

The feeds and the pages are served on loopback, and go through the poller.
"""

import argparse
import dataclasses
import threading
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from msgspec.structs import replace

from benchmarks.accuracy import read
from tdtstream.core.feed import FeedSettings
from tdtstream.core.profile import load_profile
from tdtstream.core.story import Story
from tdtstream.evaluation.corpus import Corpus
from tdtstream.evaluation.evaluate import evaluate
from tdtstream.evaluation.trials import actual
from tdtstream.feeds.polling import PollSettings
from tdtstream.feeds.scheduler import FeedScheduler
from tdtstream.stores.documents import MemoryDocuments
from tdtstream.stores.feeds import FeedList

_WORDS = 25
_A_FEED = 500
_PAGE = """<!doctype html><html><head><meta charset="utf-8"><title>{title}</title></head><body>
<nav><a href="/">Home</a> <a href="/sport">Sport</a> <a href="/weather">Weather</a></nav>
<article><h1>{title}</h1>{paragraphs}</article>
<aside><a href="/more">More from the newsroom</a></aside><footer>All rights reserved</footer></body></html>"""


class _Memory(dict[str, bytes]):
    def put(self, key: str, value: bytes) -> None:
        self[key] = value


def measure(corpus: Corpus, stories: int | None = None) -> dict[str, float]:
    """Macro F1 in each form, over the corpus or its first `stories`."""
    whole = corpus.stories[:stories]
    cut = [replace(story, text=" ".join(story.text.split()[:_WORDS])) for story in whole]
    events = [one for one in corpus.events or () if corpus.yes[one.id][-1] < len(whole)]
    forms = {
        "Whole articles": whole,
        "Teasers, with their pages fetched": _polled(whole, cut),
        "Teasers": cut,
    }
    return {
        name: float(
            actual(
                evaluate(
                    dataclasses.replace(corpus, stories=form, events=events), load_profile(), everything=False
                ).trials
            ).macro("f1")
        )
        for name, form in forms.items()
    }


def _polled(whole: list[Story], teasers: list[Story]) -> list[Story]:
    """The stories with the texts that the poller gives them."""

    class Site(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            kind, _, number = self.path[1:].partition("/")
            self.send_response_only(200 if number else 404)
            self.end_headers()
            if number:
                self.wfile.write((feed if kind == "feed" else page)(int(number)).encode())

    def page(at: int) -> str:
        paragraphs = "".join(f"<p>{escape(line)}</p>" for line in whole[at].text.split("\n"))
        return _PAGE.format(title=escape(whole[at].title), paragraphs=paragraphs)

    def feed(start: int) -> str:
        items = (
            f"<item><guid>urn:{at}</guid><title>{escape(story.title)}</title><link>{site}/page/{at}</link>"
            f"<description>{escape(story.text)}</description></item>"
            for at, story in enumerate(teasers[start : start + _A_FEED], start)
        )
        return f"<rss><channel>{''.join(items)}</channel></rss>"

    polled: list[Story] = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site, feeds = f"http://127.0.0.1:{server.server_port}", FeedList(MemoryDocuments())
        for url in (f"{site}/feed/{start}" for start in range(0, len(whole), _A_FEED)):
            feeds.adopt({url: FeedSettings()}, drop_others=True)
            FeedScheduler(feeds, polled.extend, _Memory(), PollSettings(pace=0, named=[url])).poll_once()
        server.shutdown()
    texts = {story.id: story.text for story in polled}
    return [replace(story, text=texts.get(f"urn:{at}", story.text)) for at, story in enumerate(teasers)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.teasers")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds incidents/")
    for form, f1 in measure(read(parser.parse_args().data / "incidents")).items():
        print(f"{form}: macro F1 {f1:.3f}")


if __name__ == "__main__":
    main()
