"""Escape CSV cells so that a spreadsheet does not run them as formulas."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def escape_formula(value: object) -> object:
    """Put an apostrophe before text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
