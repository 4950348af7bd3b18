"""Fixtures for the tests of the creator's pages."""

import pytest

from benchmarks.tasks import exclusions
from benchmarks.tasks.models import Spec, Task
from tests.support import worlds


@pytest.fixture
def five_drafts(own_secrets, people, mirrors):
    """A benchmark of five drafted commits that are neither approved nor validated. One of them is excluded."""
    world = worlds.build(people.primary_owner, mirrors, commits=10, tasks=5)
    Spec.objects.update(approved_at=None)
    Task.objects.update(validation=None)
    exclusions.exclude_commit(people.primary_owner, world.task, "It is not fair to agents.")
    world.urls = worlds.urls(world)
    return world
