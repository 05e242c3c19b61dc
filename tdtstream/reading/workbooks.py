"""Convert an Excel or OpenDocument workbook to CSV."""

import csv
import io
import logging
import re
import zipfile
from contextlib import suppress

from tdtstream.reading.limits import MAX_CELLS, MAX_DOCUMENT_BYTES
from tdtstream.reading.problems import Unreadable, quoted, too_big

log = logging.getLogger(__name__)

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]+)([0-9]+)"[^<>]*(?<!/)>')


def first_sheet(workbook: bytes) -> bytes:
    """The first sheet that is not empty, as CSV. Raises Unreadable."""
    import python_calamine

    with suppress(zipfile.BadZipFile):
        _check_size(zipfile.ZipFile(io.BytesIO(workbook)))
    try:
        book = python_calamine.load_workbook(io.BytesIO(workbook))
        every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = [sheet for sheet in every if sheet.height]
    except python_calamine.CalamineError:
        raise Unreadable(
            "it is an archive, a text document, or a workbook that is damaged or has a password: "
            "unpack it, or save it as plain text or CSV UTF-8"
        ) from None
    if sheets[1:]:
        log.warning("of a workbook's %d sheets, only %s is read", len(sheets), quoted(sheets[0].name))
    output = io.StringIO()
    for row in sheets[0].to_python(skip_empty_area=False) if sheets else ():
        csv.writer(output).writerow(row)
        if output.tell() > MAX_DOCUMENT_BYTES:
            raise too_big("the sheet", MAX_DOCUMENT_BYTES)
    return output.getvalue().encode()


def _check_size(archive: zipfile.ZipFile) -> None:
    """Refuse a huge sheet before loading it, because even its empty cells take memory."""
    if sum(part.file_size for part in archive.infolist()) > 4 * MAX_DOCUMENT_BYTES:
        raise too_big("the unpacked workbook", 4 * MAX_DOCUMENT_BYTES)
    for name in (name for name in archive.namelist() if "worksheets/" in name):
        rows = columns = 0
        for cell in _CELL.finditer(archive.read(name)):
            column = sum((letter - ord("@")) * 26**at for at, letter in enumerate(cell[1][:4][::-1]))
            rows, columns = max(rows, int(cell[2][:9])), max(columns, column)
        if rows * columns > MAX_CELLS:
            raise Unreadable(f"a sheet spans more than the limit of {MAX_CELLS:,} cells", "too_big")
