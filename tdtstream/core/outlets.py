"""Who carried a story."""


def outlet_of(source: str | None, url: str | None) -> str | None:
    """The source's name, folded, or else the story's web site. A story with neither is an outlet of its own."""
    site = url.split("/")[2].removeprefix("www.") if url and url.count("/") >= 2 else None
    return (source or site or "").casefold() or None
