"""One go of real clients at a task, and whose fault it is when that comes to nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from django.db import Error, connection

from benchmarks.runs.execution import partial_transcripts, patch_retention
from benchmarks.runs.models import BaseTry, PricedSetup
from benchmarks.runs.setup_facts import EvaluatedFacts, StepFacts
from benchmarks.runs.setups import credentials
from fullbench.error_codes import Code
from fullbench.errors import Fault, NextStep, Refusal
from fullbench.host import outages, remote_hosts, storage
from fullbench.jobs.kinds import Paused
from fullbench.util.text import tail
from fullbench.workspaces.models import Workspace
from sandboxes import agents
from sandboxes.agents import AgentRun
from sandboxes.clients import transcripts
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.gateway.traffic import Traffic
from sandboxes.protocol import CommandResult, StopReason
from sandboxes.providers.failures import MIN_KEY_LENGTH
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import base_url
from sandboxes.scripted import provider as scripted_provider
from sandboxes.workbench.base import Workbench

# Given a step, and the last words of the one before it.
Prompt = Callable[[StepFacts, str], str]


class ProviderFault(Fault):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class KeyRejected(Refusal):
    """A Refusal, since trying again would not help."""


def paid_routes(player: PricedSetup, workspace: Workspace, allowance: int | None) -> list[Route]:
    """One for each step. Raises Paused if a key is gone."""
    routes = []
    for step, prices in _priced_steps(player):
        provider = step.get_provider()
        origin = base_url(provider)
        if (origin == provider.origin) != (step.route == "official"):
            raise Refusal(Code.SETUP_CHANGED, f"This worker reaches {provider.title} by another route than the run's.")
        try:
            key = credentials.key_for(workspace, provider, _is_stored(player, provider))
            headers = credentials.headers_for(workspace, provider, _is_stored(player, provider))
        except Refusal as refusal:
            raise Paused(str(refusal), refusal.first_command) from refusal
        is_users = origin == step.endpoint and not remote_hosts.may_be_private(
            urlsplit(origin).hostname or "", workspace.is_local
        )
        route = Route(provider, origin, key, step.model, prices, allowance, step.upstream, only_public=is_users)
        routes.append(replace(route, key_headers=headers, limit_tokens=player.limit_tokens))
    return routes


@contextmanager
def scripted_routes(player: PricedSetup, commands: list[str], allowance: int | None) -> Iterator[list[Route]]:
    """In a pipeline the last step runs them, and the others only look around."""
    steps, routes = _priced_steps(player), []
    with ExitStack() as stack:
        for number, (step, prices) in enumerate(steps, 1):
            stand_in = stack.enter_context(
                scripted_provider.serve_provider(commands if number == len(steps) else ["ls"])
            )
            route = Route(
                step.get_provider(), stand_in.origin, stand_in.key, step.model, prices, allowance, step.upstream
            )
            routes.append(replace(route, limit_tokens=player.limit_tokens))
        yield routes


def _priced_steps(player: PricedSetup) -> list[tuple[StepFacts, Prices]]:
    prices = map(Prices.model_validate, [*player.earlier_prices, player.prices])
    return list(zip(player.setup.facts.all_steps(), prices, strict=True))


def _is_stored(player: PricedSetup, provider: Provider) -> bool:
    return player.key_is_stored or provider.key_variable not in player.key_variable.split()


@contextmanager
def accounted(go: BaseTry) -> Iterator[None]:
    """Saves the go however it ends, with why it gave nothing if it did."""
    try:
        yield
        go.loss = ""
    except (ProviderFault, KeyRejected):
        go.loss, go.stopped = "provider_error", ""
        raise
    except Paused:
        go.loss = "budget"
        raise
    except Exception:
        go.loss = "infra_error"
        raise
    finally:
        outages.retry_during_outage(go.save)
        partial_transcripts.drop_pieces(go)


def run_agent(
    go: BaseTry,
    player: PricedSetup,
    workspace: Workspace,
    bench: Workbench,
    routes: Sequence[Route],
    prompt: Prompt,
    seconds: int,
) -> AgentRun:
    """The steps take turns on one work tree, within one time limit and one allowance, until one fails."""
    facts, steps = player.setup.facts, player.setup.facts.all_steps()
    tools, done = [step.get_tool() for step in steps], []
    if not isinstance(facts, EvaluatedFacts) and (tool := tools[0]).version != tool.client.version:
        raise Refusal(
            Code.SETUP_CHANGED, f"This worker has {tool.client.title} {tool.client.version}, not {tool.version}."
        )
    named = facts.hosts if isinstance(facts, EvaluatedFacts) else ()
    approved = {host: remote_hosts.may_be_private(host.partition(":")[0], workspace.is_local) for host in named}
    traffic, said, left, secrets = (
        Traffic(),
        "",
        float(seconds),
        [route.key for route in routes if len(route.key) >= MIN_KEY_LENGTH],
    )
    with partial_transcripts.recorded(go) as printed, agents.open_runner(bench, tools, approved) as desk:
        for step, tool, route in zip(steps, tools, routes, strict=True):
            session = GatewaySession(route, lambda traffic: _save_spending(go, traffic))
            session.traffic, secrets = traffic, [*secrets, session.token]
            output = printed.start_step(transcripts.step_heading(step.name, step.client) if len(steps) > 1 else b"")
            try:
                result = desk.run(tool, session, prompt(step, said), left, output)
            finally:
                go.traffic, go.microdollars = session.traffic.as_json(), session.traffic.microdollars
            done.append(result)
            own, traffic, left = session.traffic.since(traffic), session.traffic, left - result.seconds
            if not result.ok or agents.provider_failure(own, result, seconds) or left <= 0 or session.has_reached_limit:
                break
            said = transcripts.final_message(result.stdout, tool.client.turns_in)
        run = AgentRun(
            _joined(steps, done, "asked" if session.has_reached_limit else "time" if left <= 0 else None),
            desk.agent_sandbox.capture(),
        )
    go.cut_after = step.name if len(done) < len(steps) else ""
    keep(go, run, secrets)
    _require_fair(player, tool, route, own, result, seconds)
    return run


def _joined(steps: Sequence[StepFacts], results: Sequence[CommandResult], cut_by: StopReason | None) -> CommandResult:
    """As one. `cut_by` is the limit that left no room for the steps that did not start, if one did."""
    last = results[-1]
    if len(steps) == 1:
        return last
    pairs = list(zip(steps, results, strict=False))
    out = b"".join(transcripts.step_heading(step.name, step.client) + each.stdout + b"\n" for step, each in pairs)
    err = b"".join(
        each.stderr + f"\nThe step {step.name} ended with status {each.exit_code}.\n".encode() for step, each in pairs
    )
    if skipped := [step.name for step in steps[len(results) :]]:
        err += f"These did not start: {', '.join(skipped)}.\n".encode()
    stopped = last.stopped or (cut_by if skipped else None)
    return CommandResult(last.exit_code, out, err, sum(each.seconds for each in results), stopped)


def _require_fair(
    player: PricedSetup,
    tool: agents.ConfiguredClient,
    route: Route,
    traffic: Traffic,
    result: CommandResult,
    seconds: int,
) -> None:
    """Raises unless the agent itself decided how its last step went."""
    if traffic.key_is_bad:
        is_stored = _is_stored(player, route.provider)
        key = "the workspace's key" if is_stored else f"the key in {route.provider.key_variable}"
        rejected = f"rejected {key}" if route.key else "takes a key, and the workspace has none for it"
        if traffic.last_condition != "key_rejected":
            raise KeyRejected(Code.KEY_REJECTED, traffic.last_error)
        step = NextStep("Replace it.", "fullbench key") if is_stored else ""
        raise KeyRejected(Code.KEY_REJECTED, f"{route.provider.title} {rejected}.", step)
    # A later step may be left too little time to start.
    if not traffic.requests and result.stopped == "time" and result.seconds < seconds / 2:
        return
    if not traffic.requests:
        said = transcripts.final_message(result.stdout, tool.client.turns_in) or result.log
        raise Fault(f"{tool.client.title} never reached the model. {tail(said, 1000)}")
    if trouble := agents.provider_failure(traffic, result, seconds):
        raise ProviderFault(trouble, traffic.retry_after)


def keep(go: BaseTry, run: AgentRun, secrets: list[str]) -> None:
    go.milliseconds = round(run.client.seconds * 1000)
    go.stopped = "spending" if run.client.stopped == "asked" else run.client.stopped or ""
    go.transcript, go.log = storage.put(run.client.stdout), storage.put(run.client.stderr)
    if run.capture.ok and run.client.stopped != "disk":
        go.patch_absent = patch_retention.reason_to_discard(run.capture.stdout, secrets)
        go.patch = "" if go.patch_absent else storage.put(run.capture.stdout)


def _save_spending(go: BaseTry, traffic: Traffic) -> None:
    """After each reply, from the gateway's thread, so that a killed worker's spending still counts."""
    with suppress(Error):
        type(go)._default_manager.filter(pk=go.pk).update(traffic=traffic.as_json(), microdollars=traffic.microdollars)
    connection.close()
