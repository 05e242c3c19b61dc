"""Real news, which lives beside the checkout and is never committed."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
ABSENT = "The folder ../shared, which holds the corpora, is absent"


def shared(*parts):
    """A path in ../shared. The test is skipped only where that whole folder is absent."""
    if not SHARED.is_dir():
        pytest.skip(ABSENT)
    return SHARED.joinpath(*parts)
