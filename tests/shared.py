"""Real news, which lives beside the checkout and is never committed."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(*parts):
    """A path in ../shared. The test is skipped only where that whole folder is absent."""
    if not SHARED.is_dir():
        pytest.skip("../shared, which holds the real news, is absent")
    return SHARED.joinpath(*parts)
