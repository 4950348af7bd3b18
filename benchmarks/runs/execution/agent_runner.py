"""Runs a setup's clients on a task for one try, records the try, and decides whose fault a failure is."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from django.db import Error, connection

from benchmarks.runs.execution import gateway_routes, partial_transcripts, patch_retention
from benchmarks.runs.models import STOPPED_BY_SPENDING, BaseTry, Loss, PricedSetup
from benchmarks.runs.results.summaries import TrySummary
from benchmarks.runs.setup_facts import EvaluatedFacts, SetupFacts, StepFacts
from benchmarks.runs.setups import workspace_clients
from fullbench.error_codes import Code
from fullbench.errors import Fault, NextStep, Refusal
from fullbench.host import outages, remote_hosts, storage
from fullbench.jobs.kinds import Paused
from fullbench.util.text import format_list, tail
from fullbench.workspaces.models import Workspace
from sandboxes import agents
from sandboxes.agent_files import Context
from sandboxes.agents import AgentRun, ConfiguredClient
from sandboxes.clients import CLIENTS, event_parser, title_of
from sandboxes.context_watch import ContextWatch
from sandboxes.conversations import transcripts
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.gateway.traffic import Traffic
from sandboxes.protocol import CommandResult, StopReason
from sandboxes.providers.conditions import Condition
from sandboxes.providers.failures import MIN_KEY_LENGTH
from sandboxes.workbench.base import Workbench

# Returns a step's prompt, given the final message of the step before it.
PromptBuilder = Callable[[StepFacts, str], str]


class ProviderFault(Fault):
    """Raised when a provider's failure, such as a rate limit, ended a try. The job is retried."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class KeyRejected(Refusal):
    """Raised when a provider rejects the key. It is a refusal, since retrying would not help."""


@dataclass(frozen=True)
class _StepRun:
    """A step that has ended, with the traffic of that step alone."""

    step: StepFacts
    route: Route
    result: CommandResult
    traffic: Traffic
    # Why the gateway turned requests away.
    rejections: Sequence[str]

    @property
    def final_message(self) -> str:
        return transcripts.final_message(self.result.stdout, event_parser(self.step.client))


@contextmanager
def saving_try(try_: BaseTry) -> Iterator[None]:
    """Saves a try when the `with` block ends, even if the block raises.

    After an exception, the try's `loss` says why there is nothing to grade: the provider, the budget or Fullbench.
    """
    try:
        yield
        try_.loss = Loss.NONE
    except (ProviderFault, KeyRejected):
        try_.loss = Loss.PROVIDER_ERROR
        try_.stopped = ""
        raise
    except Paused:
        try_.loss = Loss.BUDGET
        raise
    except Exception:
        try_.loss = Loss.INFRA_ERROR
        raise
    finally:
        outages.retry_during_outage(try_.save)
        partial_transcripts.delete_pieces(try_)


def run_agent(
    try_: BaseTry,
    setup: PricedSetup,
    workspace: Workspace,
    bench: Workbench,
    routes: Sequence[Route],
    build_prompt: PromptBuilder,
    seconds: int,
) -> AgentRun:
    """Runs a setup's steps in order on one work tree, and returns their output and the patch that they left.

    The steps share a time limit of `seconds` and one cost limit, and stop at the first that fails. It puts the
    transcript, log and patch in the store, and notes them and the cost on `try_`, which the caller saves. It raises if
    the last step ended because of a rejected key, a broken client or a provider failure.
    """
    facts = setup.setup.facts
    _require_same_client_version(facts)
    steps = facts.all_steps()
    clients = [_configure_client(workspace, step) for step in steps]
    hosts = {
        host: remote_hosts.may_be_private(host.partition(":")[0], workspace.is_local) for host in facts.approved_hosts()
    }
    secrets = [route.key for route in routes if len(route.key) >= MIN_KEY_LENGTH]
    step_runs: list[_StepRun] = []
    watches: list[ContextWatch] = []
    traffic = Traffic()
    seconds_left = float(seconds)
    limit_reached: StopReason | None = None
    with partial_transcripts.record_output(try_) as recording, agents.open_runner(bench, clients, hosts) as runner:
        for step, client, route in zip(steps, clients, routes, strict=True):
            session = GatewaySession(route, partial(_save_spending, try_))
            session.traffic = traffic
            secrets.append(session.token)
            watches += _watch_context(session, client)
            prompt = build_prompt(step, step_runs[-1].final_message if step_runs else "")
            output = recording.start_step(transcripts.step_heading(step.name, step.client) if len(steps) > 1 else b"")
            try:
                result = runner.run(client, session, prompt, seconds_left, output)
            finally:
                try_.traffic = session.traffic.as_json()
                try_.microdollars = session.traffic.microdollars
            step_runs.append(_StepRun(step, route, result, session.traffic.since(traffic), session.rejections))
            traffic = session.traffic
            seconds_left -= result.seconds
            if session.has_reached_limit:
                limit_reached = StopReason.ASKED
            elif seconds_left <= 0:
                limit_reached = StopReason.TIME
            if limit_reached or not result.ok or agents.provider_failure(step_runs[-1].traffic, result, seconds):
                break
        agent_run = AgentRun(_combine_results(steps, step_runs, limit_reached), runner.agent_sandbox.capture())
    try_.cut_after = step_runs[-1].step.name if len(step_runs) < len(steps) else ""
    store_output(try_, agent_run, secrets)
    _require_agent_decided(setup, step_runs[-1], seconds)
    # A step that was left no time to start is the agent's own doing.
    if step_runs[-1].traffic.requests:
        _require_context_arrived(try_, watches)
    return agent_run


def store_output(try_: BaseTry, agent_run: AgentRun, secrets: list[str]) -> None:
    """Stores an agent's transcript, log and patch, and notes them, its running time and any limit it hit on the try.

    The patch is not stored if it was not captured whole, is too large, or holds one of `secrets` or something like a
    key. The caller saves the try.
    """
    result = agent_run.client
    try_.milliseconds = round(result.seconds * 1000)
    # The gateway asks the sandbox to stop when the agent reaches its cost or token limit.
    try_.stopped = STOPPED_BY_SPENDING if result.stopped == StopReason.ASKED else result.stopped or ""
    try_.transcript = storage.put(result.stdout)
    try_.log = storage.put(result.stderr)
    if agent_run.capture.ok and result.stopped != StopReason.DISK:
        patch = agent_run.capture.stdout
        try_.patch_absent = patch_retention.reason_to_discard(patch, secrets)
        try_.patch = "" if try_.patch_absent else storage.put(patch)


def _configure_client(workspace: Workspace, step: StepFacts) -> ConfiguredClient:
    client = workspace_clients.load_client(workspace, step)
    context = Context.model_validate_json(storage.get(step.context)) if step.context else None
    return ConfiguredClient(client, step.effort, step.client_version, step.options, context)


def _watch_context(session: GatewaySession, configured: ConfiguredClient) -> list[ContextWatch]:
    """Has the gateway watch for a client's context. Returns the watch, or nothing if the client has no context."""
    if not configured.context:
        return []
    watch = ContextWatch(configured.context, configured.client.conventions, session.route.provider.wire)
    session.listeners.append(watch)
    return [watch]


def _require_context_arrived(try_: BaseTry, watches: Sequence[ContextWatch]) -> None:
    """Notes on the try what the agent used of its context. Refuses if a part of that never reached the model."""
    if watches:
        skills = {name: used for watch in watches for name, used in watch.skills.items()}
        servers = {name: used for watch in watches for name, used in watch.servers.items()}
        try_.summary = TrySummary(skills=skills, servers=servers).as_json()
    if missing := [part for watch in watches for part in watch.missing]:
        message = f"Its context did not arrive. No request to the model held {format_list(missing)}."
        advice = "Check that the client reads it, and that each server starts with no network."
        raise Refusal(Code.CONTEXT_NOT_ARRIVED, message, advice)


def _require_same_client_version(facts: SetupFacts) -> None:
    """Refuses if the client's version on this worker differs from the version that the setup records.

    An evaluation's setup is not checked, since it names the client version to install. Nor is one whose client has a
    manifest, which is found by its digest.
    """
    if facts.agent is None or facts.agent.manifest_digest or isinstance(facts, EvaluatedFacts):
        return
    client = CLIENTS[facts.agent.client]
    if client.version != facts.agent.client_version:
        message = f"This worker has {client.title} {client.version}, not {facts.agent.client_version}."
        raise Refusal(Code.SETUP_CHANGED, message)


def _combine_results(
    steps: Sequence[StepFacts], step_runs: Sequence[_StepRun], limit_reached: StopReason | None
) -> CommandResult:
    """Joins the output and the running time of a pipeline's steps into one CommandResult.

    `limit_reached` names the limit, if any, that kept the remaining steps from starting.
    """
    last = step_runs[-1].result
    if len(steps) == 1:
        return last
    stdout, stderr = [], []
    for step_run in step_runs:
        step, result = step_run.step, step_run.result
        stdout += [transcripts.step_heading(step.name, step.client), result.stdout, b"\n"]
        stderr += [result.stderr, f"\nThe step {step.name} ended with status {result.exit_code}.\n".encode()]
    stopped = last.stopped
    if skipped := [step.name for step in steps[len(step_runs) :]]:
        stderr.append(f"These did not start: {', '.join(skipped)}.\n".encode())
        stopped = stopped or limit_reached
    seconds = sum(step_run.result.seconds for step_run in step_runs)
    return CommandResult(last.exit_code, b"".join(stdout), b"".join(stderr), seconds, stopped)


def _require_agent_decided(setup: PricedSetup, last: _StepRun, seconds: int) -> None:
    """Raises an exception if a try's last step ended because of a rejected key, a broken client or a provider failure.

    Such a try says nothing about the agent, so it must not be graded.
    """
    traffic, result = last.traffic, last.result
    if traffic.key_is_bad:
        raise _key_rejected(setup, last)
    if not traffic.requests:
        # A later step may be left too little time to start, which is the agent's own doing.
        if result.stopped == StopReason.TIME and result.seconds < seconds / 2:
            return
        output = tail(last.final_message or result.log, 1000)
        refused = "".join(f"The gateway refused {reason} " for reason in last.rejections[:3])
        raise Fault(f"{title_of(last.step.client)} never reached the model. {refused}{output}")
    if failure := agents.provider_failure(traffic, result, seconds):
        raise ProviderFault(failure, traffic.retry_after)


def _key_rejected(setup: PricedSetup, last: _StepRun) -> KeyRejected:
    if last.traffic.last_condition != Condition.KEY_REJECTED:
        # The key is valid and cannot be used, as when its account has no credit. The provider's words say why.
        return KeyRejected(Code.KEY_REJECTED, last.traffic.last_error)
    provider = last.route.provider
    is_stored = gateway_routes.uses_stored_key(setup, provider)
    if not last.route.key:
        problem = "takes a key, and the workspace has none for it"
    elif is_stored:
        problem = "rejected the workspace's key"
    else:
        problem = f"rejected the key in {provider.key_variable}"
    next_step = NextStep("Replace it.", "fullbench key") if is_stored else ""
    return KeyRejected(Code.KEY_REJECTED, f"{provider.title} {problem}.", next_step)


def _save_spending(try_: BaseTry, traffic: Traffic) -> None:
    """Saves what a try has spent so far, so that it still counts if the worker is killed.

    The gateway's thread calls this after each reply.
    """
    with suppress(Error):
        row = type(try_)._default_manager.filter(pk=try_.pk)
        row.update(traffic=traffic.as_json(), microdollars=traffic.microdollars)
    connection.close()
