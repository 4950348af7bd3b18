"""The journeys regrade real pages in sandboxes."""

from benchmarks.tasks import git_objects
from fullbench.host import cache_users
from mining.models import Source


def test_regrading_can_cache_a_repository_that_belongs_to_no_benchmark():
    source = Source(repository="https://github.com/acme/calc")
    assert git_objects.cache_user(source) == cache_users.UNKNOWN_USER
