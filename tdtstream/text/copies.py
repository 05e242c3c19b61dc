"""Syndicated copies: near-identical stories under different ids.

MinHash bands find the candidates in the store, and the stories themselves then decide.
"""

import re
from datetime import timedelta
from urllib.parse import unquote

import numpy as np
import xxhash
from numpy.typing import NDArray

from tdtstream.core.story import Story
from tdtstream.text.analyser import Analyser
from tdtstream.text.jit import compiled
from tdtstream.text.scanner import Terms

BANDS, ROWS = 6, 4
MIN_OVERLAP = 0.75
"""The least Jaccard similarity between two copies' sets of shingles (runs of three terms)."""
SHORT_TEXT = 60
"""Below this many terms a text may be a filled-in template, and the titles must agree too."""
MIN_TITLE = 3

_LONGEST_ECHO = 60
_ARTICLE_URL = re.compile(r"(?i:https?://(?:www\.|m\.|amp\.)?)([^/?#]+)(/[^?#]*)?\??([^#]*)(#[/!].*)?")
_REDIRECT = re.compile(r"https?://(?:www\.)?google\.[a-z.]+/url\?(?:[^&]*&)*?(?:url|q)=(http[^&]+)")
"""A redirect through Google, as in the feeds of Google Alerts."""
_TRACKING = re.compile(
    r"utm_|ns_(?:campaign|mchannel|source|linkname|fee)="
    r"|(?:fbclid|gclid|ocid|cmp|cmpid|mc_[ce]id|at_\w+|ref|ito|smid|xtor|ncid|igshid|guccounter)="
    r"|(?:source|src|from|partner|mod|via)=(?:rss|feed|twitter|facebook|newsletter|share)",
    re.IGNORECASE,
)
_SAMPLED_SHINGLES = 2_000
_DECORATION = re.compile(r"\s[-–—|·•»]+\s|[|｜_]|[:：]\s?|[\[\]()【】]")
_MIX = np.array([pow(0x9E3779B97F4A7C15, power, 2**64) for power in range(1, BANDS * ROWS + 1)], np.uint64)


def bands(analyser: Analyser, story: Story, text: Terms) -> list[int]:
    """Keys that copies are likely to share: MinHash bands of the text or else the headline, and the link's hash."""
    has_text = len(text) and not (
        len(text) <= _LONGEST_ECHO and _echoes_title(analyser, story, text.tolist())
    )
    shingles = _shingles((text if has_text else _headline(analyser, story))[:_SAMPLED_SHINGLES])
    if not len(shingles):
        return []
    keys = np.empty(BANDS, np.int64)
    _min_hash(shingles, keys)
    listed: list[int] = keys.tolist()
    link = _canonical_link(story)
    return [*listed, xxhash.xxh3_64_intdigest(link.encode()) >> 1] if link else listed


def is_copy(analyser: Analyser, one: Story, other: Story) -> bool:
    if _is_same_page(analyser, one, other):
        return True
    first, second = (analyser.terms(story.text, story) for story in (one, other))
    if _echoes_title(analyser, one, first) and _echoes_title(analyser, other, second):
        headline = _headline(analyser, one)
        if len(headline) >= MIN_TITLE and headline == _headline(analyser, other):
            return True
    if not (first or second) or (
        min(len(first), len(second)) < SHORT_TEXT and not _same_title(analyser, one, other)
    ):
        return False
    a, b = set(_shingles(first).tolist()), set(_shingles(second).tolist())
    return len(a & b) >= MIN_OVERLAP * len(a | b)


def _echoes_title(analyser: Analyser, story: Story, text: list[int]) -> bool:
    """Whether the text is empty, or only repeats the title and the source, as an aggregator's does."""
    if not (text and story.title):
        return not text
    return set(text) <= set(analyser.terms(f"{story.title} {story.source or ''}", story))


def _canonical_link(story: Story) -> str:
    """The link without its scheme, "www.", fragment and tracking parameters. Empty for a site's home page."""
    url = story.url or ""
    if redirect := _REDIRECT.match(url):
        url = unquote(redirect[1])
    if not (found := _ARTICLE_URL.match(url)):
        return ""
    host, path, query, route = found.groups("")
    query = query and "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
    page = path.rstrip("/").removesuffix("/amp")
    return f"{host.lower()}{page}?{query}{route}" if page or query else ""


def _is_same_page(analyser: Analyser, one: Story, other: Story) -> bool:
    """Whether both stories link to one article.

    A site may reuse an address, as for a live blog. So stories from one source also need the same headline and hour.
    """
    link = _canonical_link(one)
    if not link or link != _canonical_link(other):
        return False
    if one.source != other.source:
        first, second = (set(analyser.terms(f"{each.title} {each.text}", each)) for each in (one, other))
        return bool(first & second)
    apart = abs(one.published - other.published) if one.published and other.published else timedelta()
    headline = _headline(analyser, one)
    return (
        apart < timedelta(hours=1) and len(headline) >= MIN_TITLE and headline == _headline(analyser, other)
    )


def _shingles(terms: Terms | list[int]) -> NDArray[np.uint64]:
    """Hash each run of three consecutive terms. A text of one or two terms gives a single hash."""
    runs = np.empty(max(len(terms) - 2, min(len(terms), 1)), np.uint64)
    _hash_runs(np.asarray(terms, np.uint32), runs)
    return runs


@compiled
def _hash_runs(terms: Terms, runs: NDArray[np.uint64]) -> None:
    for start in range(len(runs)):
        run = np.uint64(0)
        for place in range(min(3, len(terms))):
            run += terms[start + place] * _MIX[place]
        runs[start] = run ^ (run >> np.uint64(29))


@compiled
def _min_hash(shingles: NDArray[np.uint64], keys: NDArray[np.int64]) -> None:
    for band in range(BANDS):
        key = np.uint64(0)
        for row in range(ROWS):
            mix = _MIX[band * ROWS + row]
            least = shingles[0] * mix
            for at in range(len(shingles)):
                least = min(least, shingles[at] * mix)
            key += least * _MIX[row]
        keys[band] = key


def _headline(analyser: Analyser, story: Story) -> list[int]:
    """The title's longest part, which drops "UPDATE 2:" and " | Daily Post". The source's name never counts."""
    title = story.title.removesuffix(f" {story.source}") + " " if story.source else story.title
    return max((analyser.terms(part, story) for part in _DECORATION.split(title)), key=len)


def _same_title(analyser: Analyser, one: Story, other: Story) -> bool:
    """One title holds the other's headline."""
    return any(
        set(_headline(analyser, a)) <= set(analyser.terms(b.title, b))
        for a, b in ((one, other), (other, one))
    )
