"""How large an input may be. Each limit is well above what real wires bring."""

MIB = 1 << 20

MAX_STORY_BYTES = 4 * MIB
"""One record on the stories topic, and any story once it is encoded as JSON."""

MAX_DOCUMENT_BYTES = 64 * MIB
"""Whatever is held whole, after decompression: a JSON or XML file, a web page, one line of a stream."""

MAX_FEED_BYTES = 16 * MIB
"""The answer to one poll of a feed, after decompression."""

MAX_PAGE_BYTES = 4 * MIB
"""A web page that is fetched for its article, after decompression."""

MAX_PAGE_TAGS = 50_000
"""Opening and closing tags in any web page."""

MAX_ID_CHARACTERS = 2048

MAX_JSON_VALUES = 4_000_000
"""Commas and opening brackets in one JSON document or line."""

MAX_CELLS = 10_000_000
"""In the rectangle that holds all of a workbook's sheet."""

MAX_DEPTH = 100
"""Levels of nesting in JSON or XML."""

MAX_HTML_DEPTH = 500
"""Levels in HTML, where each tag that was left open is one."""

MAX_EXPANSION = 500
"""How many times its own size a gzipped stream may grow to, once it is past MAX_FEED_BYTES."""
