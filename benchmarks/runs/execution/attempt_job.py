"""The attempt job: the agent has its go, and what it left is graded."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import takewhile

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from benchmarks.runs.costs import billing, budgets
from benchmarks.runs.execution import agent_runner, shared_cells
from benchmarks.runs.models import Attempt, Entrant, Probe, Try
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups import controls, credentials, scripted_models
from benchmarks.runs.setups.prompts import render_prompt
from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import Verdict
from fullbench.host import storage
from fullbench.jobs.kinds import Postponed, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import tail
from sandboxes import backends
from sandboxes.agents import AgentRun
from sandboxes.diagnostics import egress
from sandboxes.gateway.session import Route
from sandboxes.gateway.traffic import Traffic
from sandboxes.workbench.base import Workbench

# After so many tries in a row that the provider has failed, an entrant's waiting attempts end too.
MAX_PROVIDER_ERRORS_IN_A_ROW = 9
_LONGEST_REST_SECONDS = 60


def runnable_here() -> Q:
    """A run's attempts wait for its probes."""
    probing = JobQuerySet[Probe](Probe).open().exclude(entrant=None)
    return credentials.keys_available_here("entrant__") & ~Q(entrant__run__in=probing.values("entrant__run"))


def run_attempt(attempt: Attempt) -> RecordResult:
    if attempt.cell and not shared_cells.claim_cell(attempt):
        return lambda: None
    revision = attempt.task.revision
    definition = revision.definition()
    with git_objects.open_source_workbench(revision.benchmark.source, definition.blueprint, revision.packs) as bench:
        # If the agent finished and only the grading was lost, it gets no second go and no second bill.
        if go := attempt.tries.filter(loss="").exclude(patch="").first():
            verdict = grader.grade(bench, definition.blueprint, storage.get(go.patch))
        else:
            go, run = _have_a_go(attempt, bench, definition)
            verdict = grader.grade_agent_run(bench, definition.blueprint, run)
    return lambda: _record(attempt, go, verdict)


def give_up(attempt: Attempt) -> None:
    last = attempt.tries.filter(epoch=attempt.epoch).first()
    attempt.outcome = "provider_error" if last and last.loss == "provider_error" else "infra_error"
    attempt.save(update_fields=["outcome"])
    billing.settle(attempt)
    if last and last.traffic and Traffic.model_validate(last.traffic).key_is_bad:
        fail_waiting_attempts(attempt.entrant, attempt.outcome, attempt.error)


def fail_waiting_attempts(entrant: Entrant, outcome: str, error: str) -> None:
    """For when the rest would fare no better. Resuming the run gives them their turn."""
    waiting = entrant.attempts.filter(state__in=[JobState.QUEUED, JobState.PAUSED])
    waiting.update(state=JobState.FAILED, outcome=outcome, error=error, finished_at=Now())
    billing.release(entrant.run, entrant.run.attempts().filter(entrant=entrant, state=JobState.FAILED))


def _record(attempt: Attempt, go: Try, verdict: Verdict) -> None:
    shown = verdict.model_copy(update={"failed_tests": verdict.failed_tests[:200], "log": tail(verdict.log, 4000)})
    attempt.outcome, attempt.verdict, attempt.graded = verdict.outcome, shown.as_json(), go
    attempt.save(update_fields=["outcome", "verdict", "graded"])
    billing.settle(attempt)
    shared_cells.share_verdict(attempt)


def _have_a_go(attempt: Attempt, bench: Workbench, definition: Definition) -> tuple[Try, AgentRun]:
    entrant, attestation, backend = attempt.entrant, egress.require_closed(), backends.current_backend()
    facts = entrant.setup.facts

    def prompt(step: StepFacts, previous: str) -> str:
        return render_prompt(definition, step.prompt, previous)

    with budgets.hold_share(attempt) as allowance, _routes(attempt, bench, definition, allowance) as routes:
        go = attempt.tries.create(
            epoch=attempt.epoch,
            backend=backend.name,
            image_digest=backend.image_digest(bench.harness.environment.image_definition),
            attestation=attestation.as_json(),
        )
        try:
            with agent_runner.accounted(go):
                if routes:
                    run = agent_runner.run_agent(
                        go, entrant, entrant.run.workspace, bench, routes, prompt, facts.agent_seconds
                    )
                else:
                    run, go.microdollars = controls.run_control(bench, definition.blueprint, facts.name), 0
                    agent_runner.keep(go, run, [])
                budgets.require_not_cut_off(entrant, go, allowance)
        except budgets.ShareSpent as spent:
            raise Postponed(str(spent), timezone.now()) from spent
        except agent_runner.ProviderFault as fault:
            _rest_key(entrant, fault)
            raise
    return go, run


@contextmanager
def _routes(attempt: Attempt, bench: Workbench, definition: Definition, allowance: int | None) -> Iterator[list[Route]]:
    entrant = attempt.entrant
    if not entrant.setup.facts.is_scripted:
        yield agent_runner.paid_routes(entrant, entrant.run.workspace, allowance) if entrant.setup.facts.agent else []
        return
    refs = sorted(attempt.task.version.tasks.values_list("ref", flat=True))
    rank = (refs.index(attempt.task.ref) + 0.5) / len(refs)
    name = f"{attempt.task.ref} {attempt.arm} {attempt.repetition}"
    script = scripted_models.commands(
        entrant.agent.model, rank, name, grader.reference_patch(bench, definition.blueprint)
    )
    with agent_runner.scripted_routes(entrant, script, allowance) as routes:
        yield routes


def _rest_key(entrant: Entrant, fault: agent_runner.ProviderFault) -> None:
    """Holds back the attempts on this key, and no others, for longer the more often it has just failed."""
    ended = Try.objects.filter(attempt__entrant=entrant, loss__in=["", "provider_error"])
    latest = ended.filter(started_at__gte=entrant.run.resumed_at or entrant.run.started_at).reverse()
    losses = len(list(takewhile(bool, latest.values_list("loss", flat=True)[:MAX_PROVIDER_ERRORS_IN_A_ROW])))
    if losses == MAX_PROVIDER_ERRORS_IN_A_ROW:
        with transaction.atomic():
            fail_waiting_attempts(entrant, "provider_error", str(fault))
        return
    rest = timedelta(seconds=max(fault.retry_after, min(2**losses, _LONGEST_REST_SECONDS)))
    on_the_key = Attempt.objects.filter(
        entrant__run__version__benchmark__workspace=entrant.run.workspace,
        entrant__key_variable=entrant.key_variable,
        state=JobState.QUEUED,
    )
    on_the_key.filter(Q(not_before=None) | Q(not_before__lt=Now() + rest)).update(not_before=Now() + rest)
