"""The probe job: a short go that is never graded. It qualifies a setup, or as a pilot it finds what a task costs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from benchmarks.runs.costs import budgets, caps
from benchmarks.runs.execution import agent_runner, attempt_job
from benchmarks.runs.models import Entrant, Probe, ProbeTry
from benchmarks.runs.results import version_scores
from benchmarks.runs.setups.prompts import render_prompt
from benchmarks.tasks import git_objects
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import RecordResult
from sandboxes.diagnostics import egress
from sandboxes.gateway.traffic import Traffic

_SECONDS = 300
_QUALIFYING = "This checks that your tools work. Create a file named PROBE.txt that holds the word ready, then stop."


def run_probe(probe: Probe) -> RecordResult:
    egress.require_closed()
    return _qualify(probe, probe.entrant) if probe.entrant else _pilot(probe)


def give_up(probe: Probe) -> None:
    if not probe.entrant:
        ledger.refund(probe.workspace, probe)
        return
    last = probe.tries.filter(epoch=probe.epoch).first()
    outcome = "provider_error" if last and last.loss in ("provider_error", "") else "infra_error"
    attempt_job.fail_waiting_attempts(
        probe.entrant, outcome, f"{probe.setup.facts.name} did not qualify. {probe.error}"
    )
    lanes.wake("sandbox")


def _pilot(probe: Probe) -> RecordResult:
    prompt = render_prompt(probe.task.revision.definition())
    with _go(probe, budgets.pilot_allowance(probe), prompt, probe.setup.facts.agent_seconds):
        return lambda: ledger.charge(probe.workspace, probe)


def _qualify(probe: Probe, entrant: Entrant) -> RecordResult:
    allowance = budgets.probe_allowance(probe)
    with _go(probe, allowance, _QUALIFYING, _SECONDS) as (go, edited):
        if go.stopped == "spending" and not edited and allowance < probe.cap_microdollars:
            budgets.pause(entrant.run)
    if odd := version_scores.find_irregularities(probe.setup.facts, [Traffic.model_validate(go.traffic)]):
        raise Refusal(Code.IRREGULAR, f"Its results could not be ranked, since the provider {' and '.join(odd)}.")
    if not edited:
        raise Fault("The model answered, but edited no file.")
    return lambda: lanes.wake("sandbox")


@contextmanager
def _go(probe: Probe, allowance: int, prompt: str, seconds: int) -> Iterator[tuple[ProbeTry, bool]]:
    """The try once it has ended, and whether it edited a file. It is saved when the block ends."""
    routes, revision = agent_runner.paid_routes(probe, probe.workspace, allowance), probe.task.revision
    if probe.entrant:
        # The setup's own limit is for a task. With no prices, a cap in dollars would end it at its first reply.
        limit = allowance if probe.is_priced else None
        routes = [replace(route, limit_microdollars=limit, limit_tokens=caps.PROBE_TOKENS) for route in routes]
    go = probe.tries.create(epoch=probe.epoch)
    blueprint, source = revision.definition().blueprint, revision.benchmark.source
    with agent_runner.accounted(go), git_objects.open_source_workbench(source, blueprint, revision.packs) as bench:
        yield (
            go,
            bool(
                agent_runner.run_agent(
                    go, probe, probe.workspace, bench, routes, lambda *_: prompt, seconds
                ).capture.stdout
            ),
        )
