"""Records what a request or a tool call writes to the database, and then undoes it."""

from contextlib import contextmanager

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext


@contextmanager
def rolled_back_writes():
    """Yields a list that, once the block has ended, holds the SQL of each write that it made."""
    writes = []
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        yield writes
        transaction.set_rollback(True)
    writes += [query["sql"] for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
