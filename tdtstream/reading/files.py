"""Read stories from files, folders and standard input."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from tdtstream.core.errors import BadInput
from tdtstream.core.story import Story
from tdtstream.reading import json_records
from tdtstream.reading.documents import records_in, stories_in, story_header
from tdtstream.reading.fields import Fields
from tdtstream.reading.id_collisions import IdCollisions
from tdtstream.reading.problems import (
    OnProblem,
    RawRecord,
    Unreadable,
    not_utf8,
    quoted,
    refuse,
    unsupported_format,
)
from tdtstream.reading.stories import story_from_text
from tdtstream.reading.streams import Lines, name_of, opened

log = logging.getLogger(__name__)

_PLAIN_TEXT = {".txt"}
_STRUCTURED = {
    f".{suffix}"
    for suffix in "atom csv htm html json jsonl ndjson nitf ods rdf rss tsv xhtml xls xlsx xml".split()  # noqa: SIM905
}
_EXPORT_SEPARATOR = re.compile(
    r"^[ \t]*(?:\d+ of \d+ DOCUMENTS|Dokument \d+ von \d+|End of Document|Document \w{25})[ \t\r]*$",
    re.MULTILINE,
)
_MARKUP = re.compile(rb"\s*<(?:[?!]|(?i:html|head|body|nitf|news|rss|feed|contentSet))")


def read_stories(
    path: str | Path, fields: Fields | None = None, on_problem: OnProblem = refuse
) -> Iterator[Story]:
    """The stories of a file, a folder or "-", in order. JSON Lines and CSV are read as they arrive.

    For each skipped record, `on_problem` gets a one-line message with the file and the place. The default
    handler raises BadInput. A path that cannot be opened always raises BadInput.
    """
    collisions = IdCollisions()
    for file in _files_in(Path(path)) if str(path) != "-" and Path(path).is_dir() else [path]:
        records = _records(file, fields, may_be_plain_text=_suffix(file) in _PLAIN_TEXT)
        yield from stories_in(records, fields, name_of(file), on_problem, collisions)


def read_example(path: str | Path, fields: Fields | None = None) -> list[Story]:
    """Like `read_stories`, but plain text may have any file name. Raises BadInput if there is no story."""
    if Path(path).is_dir():
        stories = list(read_stories(path, fields))
    else:
        records = _records(path, fields, may_be_plain_text=_suffix(path) not in _STRUCTURED)
        stories = list(stories_in(records, fields, name_of(path), refuse, IdCollisions()))
    if not stories:
        raise BadInput(f"{name_of(path)} holds no story")
    return stories


def _records(path: str | Path, fields: Fields | None, *, may_be_plain_text: bool) -> Iterator[RawRecord]:
    with opened(path) as lines:
        if lines.empty:
            log.warning("%s is empty", name_of(path))
        elif may_be_plain_text and _is_plain_text(lines, fields):
            yield RawRecord("", _article(lines))
        else:
            yield from records_in(lines, fields)


def _is_plain_text(lines: Lines, fields: Fields | None) -> bool:
    first = next(lines.preview(), b"")
    if _MARKUP.match(first) or json_records.starts_like_json(first):
        return False
    header = story_header(lines, fields)
    return header is None or header.known < max(2, len(header.names) / 2)


def _article(lines: Lines) -> Story:
    if unread := unsupported_format(lines.first):
        raise unread
    try:
        text = lines.whole().decode()
    except UnicodeDecodeError:
        raise not_utf8() from None
    if "\0" in text:
        raise not_utf8()
    if len(_EXPORT_SEPARATOR.findall(text)) > 1:
        raise Unreadable(
            "it is a Nexis or Factiva export of many articles: download them as a spreadsheet, or one to a file"
        )
    return story_from_text(text)


def _suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def _files_in(folder: Path) -> list[Path]:
    """The files in natural order (2 before 10), without hidden files and the assets of saved web pages."""
    files, others = [], []
    for file in folder.rglob("*"):
        inside = file.relative_to(folder)
        hidden = any(part.startswith(".") for part in inside.parts)
        if file.is_file() and not hidden and not _is_asset(folder, inside):
            if _suffix(file) in _STRUCTURED | _PLAIN_TEXT:
                files.append(file)
            else:
                others.append(str(inside))
    if not files:
        raise BadInput(f"{folder} holds no file that ends in {', '.join(sorted(_STRUCTURED | _PLAIN_TEXT))}")
    if others:
        log.warning("%s: files of other kinds are left out: %s", folder, quoted(sorted(others)))
    return sorted(files, key=lambda file: (re.sub("[0-9]+", lambda n: n[0].zfill(20), str(file)), file))


def _is_asset(folder: Path, inside: Path) -> bool:
    pages = (str(folder / up).removesuffix("_files") for up in inside.parents if up.name.endswith("_files"))
    return any(Path(page + suffix).exists() for page in pages for suffix in (".html", ".htm"))
