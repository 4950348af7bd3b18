"""Fixtures for the tests of runs."""

import pytest

from fullbench.workspaces import provider_keys
from sandboxes.scripted import provider as scripted
from tests.benchmarks.runs.helpers import FIX_ADD, KEY, is_probe
from tests.support import worlds


@pytest.fixture
def owner(people, own_secrets):
    """A workspace's primary owner. The workspace has a stored key for OpenAI."""
    provider_keys.add_key(people.primary_owner, "openai", KEY)
    return people.primary_owner


@pytest.fixture
def version(owner, mirrors):
    """A frozen version with two tasks, which gives each entrant 12 attempts. It has had one run, of other models."""
    return worlds.build(owner, mirrors).version


@pytest.fixture
def paid(at):
    """The command line with a key in its environment, and the scripted provider that stands in for Anthropic.

    The provider's model passes the probe, and on each attempt runs the commands in `cli.script`.
    """
    cli = at("frozen")
    cli.script = [FIX_ADD]

    def choose_commands(request):
        return ["touch PROBE.txt"] if is_probe(request) else cli.script

    with scripted.serve_provider(choose_commands, KEY) as provider:
        cli.env |= {"ANTHROPIC_API_KEY": f" {KEY}\n", "FULLBENCH_ANTHROPIC_URL": f"{provider.origin}/v1"}
        yield cli, provider
