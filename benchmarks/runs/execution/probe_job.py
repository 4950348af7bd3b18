"""The probe job, which runs an agent and grades nothing.

An entrant's probe qualifies it: it shows that the key, the model and the client's tools work before any attempt is paid
for. A pilot's probe works on a real task, to find what one costs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from benchmarks.runs.costs import budgets, caps
from benchmarks.runs.execution import agent_runner, attempt_job, gateway_routes
from benchmarks.runs.models import STOPPED_BY_SPENDING, AttemptOutcome, Entrant, Loss, Probe, ProbeTry
from benchmarks.runs.results import version_scores
from benchmarks.runs.setups.prompts import render_prompt
from benchmarks.tasks import git_objects
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, RecordResult
from sandboxes.diagnostics import egress
from sandboxes.gateway.traffic import Traffic

_QUALIFYING_SECONDS = 300
_QUALIFYING_PROMPT = (
    "This checks that your tools work. Create a file named PROBE.txt that holds the word ready, then stop."
)


def run_probe(probe: Probe) -> RecordResult:
    """Runs a probe that a worker has claimed, and returns the function to call when its success is recorded.

    An entrant's probe asks the agent to create a file, and raises if no file changes or a reply is irregular. A pilot's
    probe works on a real task without grading, and is charged credits.
    """
    egress.require_closed()
    return _qualify(probe, probe.entrant) if probe.entrant else _run_pilot(probe)


def give_up(probe: Probe) -> None:
    """Handles a probe that has failed and will not be retried.

    A pilot's probe has its credits refunded. If the probe was to qualify an entrant, the entrant's waiting attempts
    fail. So do the whole run's, if the entrant has a context.
    """
    if not probe.entrant:
        ledger.refund(probe.workspace, probe)
        return
    last_try = probe.tries.filter(epoch=probe.epoch).first()
    # A try with no loss means that the model answered, and its answer did not qualify.
    is_providers_fault = last_try is not None and last_try.loss in (Loss.PROVIDER_ERROR, Loss.NONE)
    outcome = AttemptOutcome.PROVIDER_ERROR if is_providers_fault else AttemptOutcome.INFRA_ERROR
    error = f"{probe.setup.facts.name} did not qualify. {probe.error}"
    # Without a setup's context, the comparison that the others would be paid for is void.
    has_context = any(step.context for step in probe.setup.facts.all_steps())
    for entrant in probe.entrant.run.entrants.all() if has_context else [probe.entrant]:
        attempt_job.fail_waiting_attempts(entrant, outcome, error, probe.next_command)
    lanes.wake(Lane.SANDBOX)


def _run_pilot(probe: Probe) -> RecordResult:
    prompt = render_prompt(probe.task.revision.definition())
    with _run_try(probe, budgets.pilot_allowance(probe), prompt, probe.setup.facts.agent_seconds):
        return lambda: ledger.charge(probe.workspace, probe)


def _qualify(probe: Probe, entrant: Entrant) -> RecordResult:
    allowance = budgets.probe_allowance(probe)
    with _run_try(probe, allowance, _QUALIFYING_PROMPT, _QUALIFYING_SECONDS) as (try_, has_edited):
        was_cut_off_by_budget = try_.stopped == STOPPED_BY_SPENDING and allowance < probe.cap_microdollars
        if was_cut_off_by_budget and not has_edited:
            budgets.pause(entrant.run)
    irregularities = version_scores.find_irregularities(probe.setup.facts, [Traffic.model_validate(try_.traffic)])
    if irregularities:
        message = f"Its results could not be ranked, since the provider {' and '.join(irregularities)}."
        raise Refusal(Code.IRREGULAR, message)
    if not has_edited:
        raise Fault("The model answered, but edited no file.")
    # The run's attempts have been waiting for this probe.
    return lambda: lanes.wake(Lane.SANDBOX)


@contextmanager
def _run_try(probe: Probe, allowance: int, prompt: str, seconds: int) -> Iterator[tuple[ProbeTry, bool]]:
    """Runs one try of a probe, and yields the ProbeTry and whether the agent changed any file.

    The try is saved when the `with` block ends.
    """
    routes = gateway_routes.paid_routes(probe, probe.workspace, allowance)
    if probe.entrant:
        # The setup's own limit is for a task. With no prices, a cap in dollars would end the probe at its first reply.
        limit = allowance if probe.is_priced else None
        routes = [replace(route, limit_microdollars=limit, limit_tokens=caps.PROBE_TOKENS) for route in routes]
    try_ = probe.tries.create(epoch=probe.epoch)
    revision = probe.task.revision
    blueprint = revision.definition().blueprint
    with (
        agent_runner.saving_try(try_),
        git_objects.open_source_workbench(revision.benchmark.source, blueprint, revision.packs) as bench,
    ):
        agent_run = agent_runner.run_agent(try_, probe, probe.workspace, bench, routes, lambda *_: prompt, seconds)
        yield try_, bool(agent_run.capture.stdout)
