"""Fixtures for the tests of evaluations."""

import pytest

from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.workspaces import provider_keys
from tests.benchmarks.evaluations.helpers import expand_matrix
from tests.benchmarks.runs.helpers import KEY
from tests.support import worlds


@pytest.fixture
def owner(people, own_secrets):
    """A workspace's primary owner. The workspace has a stored key for OpenAI."""
    provider_keys.add_key(people.primary_owner, "openai", KEY)
    return people.primary_owner


@pytest.fixture
def private_benchmark(owner, mirrors):
    """A private benchmark with two ready tasks."""
    world = worlds.build(owner, mirrors, "ours", private=True)
    world.task.spec.text = "Another statement, so that the two tasks differ"
    world.task.spec.save()
    return world.benchmark


@pytest.fixture
def expand(people):
    """A function that returns the facts of each setup of an evaluation's text."""
    prices = {"input_price": 1, "output_price": 1}
    CatalogueEntry.objects.get_or_create(provider="openai", model="gpt-6.2-sol", defaults=prices)
    return lambda text: [setup.facts for setup in expand_matrix(people.owner.workspace, text)]
