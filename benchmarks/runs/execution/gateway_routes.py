"""Builds the route by which the gateway forwards each step's requests: to a real provider, or to a scripted one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from benchmarks import credentials
from benchmarks.runs.models import PricedSetup
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups.scripted_models import Script
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import remote_hosts
from fullbench.jobs.kinds import Paused
from fullbench.workspaces.models import Workspace
from sandboxes.gateway.session import Route
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import base_url
from sandboxes.scripted import provider as scripted_provider


def paid_routes(setup: PricedSetup, workspace: Workspace, allowance: int | None) -> list[Route]:
    """Returns a gateway route to the real provider, with its key, for each step of a setup.

    `allowance` is the most that the steps may spend together, in microdollars. Raises Paused if a key is missing.
    Refuses if this worker would use the provider's official URL where the setup records an operator's, or the reverse.
    """
    routes = []
    for step, prices in _steps_with_prices(setup):
        provider = step.get_provider()
        origin = base_url(provider)
        if (origin == provider.origin) != (step.route == "official"):
            raise Refusal(Code.SETUP_CHANGED, f"This worker reaches {provider.title} by another route than the run's.")
        is_stored = uses_stored_key(setup, provider)
        try:
            key = credentials.get_key(workspace, provider, is_stored)
            headers = credentials.get_headers(workspace, provider, is_stored)
        except Refusal as refusal:
            raise Paused(str(refusal), refusal.first_command) from refusal
        # An endpoint that a user typed must not lead to a private address, unless the operator allows that host.
        host = urlsplit(origin).hostname or ""
        only_public = origin == step.endpoint and not remote_hosts.may_be_private(host, workspace.is_local)
        route = Route(provider, origin, key, step.model, prices, allowance, step.upstream, only_public=only_public)
        routes.append(replace(route, key_headers=headers, limit_tokens=setup.limit_tokens))
    return routes


@contextmanager
def scripted_routes(setup: PricedSetup, script: Script, allowance: int | None) -> Iterator[list[Route]]:
    """Serves a scripted provider for each step of a setup, and yields the routes to them.

    In a pipeline the last step runs the script, and the others only list the files.
    """
    steps = _steps_with_prices(setup)
    routes = []
    with ExitStack() as stack:
        for number, (step, prices) in enumerate(steps, 1):
            commands, patch = script if number == len(steps) else Script(["ls"], b"")
            server = stack.enter_context(scripted_provider.serve_provider(commands, patch=patch))
            route = Route(step.get_provider(), server.origin, server.key, step.model, prices, allowance, step.upstream)
            routes.append(replace(route, limit_tokens=setup.limit_tokens))
        yield routes


def uses_stored_key(setup: PricedSetup, provider: Provider) -> bool:
    """Returns whether a setup takes the provider's key from the workspace, and not from the environment."""
    return setup.key_is_stored or provider.key_variable not in setup.key_variable.split()


def _steps_with_prices(setup: PricedSetup) -> list[tuple[StepFacts, Prices]]:
    return list(zip(setup.setup.facts.all_steps(), setup.step_prices, strict=True))
