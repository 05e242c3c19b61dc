"""Size limits on input. Each is well above what real newswires send."""

MIB = 1 << 20

MAX_STORY_BYTES = 4 * MIB
"""One record on the stories topic, and any story once it is encoded as JSON."""

MAX_DOCUMENT_BYTES = 64 * MIB
"""Anything that is parsed in one piece, after decompression: a JSON or XML file, a web page, one line of a stream."""

MAX_FEED_BYTES = 16 * MIB
"""The response to one poll of a feed, after decompression."""

MAX_PAGE_BYTES = 4 * MIB
"""A web page that is fetched for its article, after decompression."""

MAX_PAGE_TAGS = 50_000
"""Opening and closing tags in any web page."""

MAX_ID_CHARACTERS = 2048

MAX_JSON_VALUES = 4_000_000
"""Commas and opening brackets in one JSON document or line."""

MAX_CELLS = 10_000_000
"""Cells of a workbook's sheet, filled or not, up to its last used row and column."""

MAX_DEPTH = 100
"""Levels of nesting in JSON or XML."""

MAX_HTML_DEPTH = 500
"""Levels of nesting in HTML. Every unclosed tag adds a level."""

MAX_EXPANSION = 500
"""The compression ratio of a gzipped stream. It is enforced once the output exceeds MAX_FEED_BYTES."""
