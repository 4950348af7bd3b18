"""A rate limit is counted in the database, so it holds across processes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from fullbench.ratelimits import allowances


@pytest.mark.django_db(transaction=True)
def test_the_count_holds_across_connections_at_once():
    def consume(_):
        try:
            return allowances.consume_or_delay("reports somewhere", 5)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        delays = list(pool.map(consume, range(16)))
    assert delays.count(0) == 5
