import time
from email.utils import formatdate

import pytest

from tdtstream.core.retry_after import retry_after_seconds


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), ("9" * 30, 3600), ("Tue, 05 Mar 2024 14:00:00 GMT", 0), ("soon", 0), ("-5", 0), (None, 0)],
)
def test_a_wait_is_bounded_and_a_malformed_one_is_ignored(header, seconds):
    assert retry_after_seconds(header, 3600) == seconds


def test_a_date_is_counted_from_now():
    assert 1700 < retry_after_seconds(formatdate(time.time() + 1800, usegmt=True), 3600) <= 1800
