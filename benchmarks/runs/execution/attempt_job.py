"""The attempt job, which runs an entrant on a task in a sandbox and grades the patch that it leaves."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import takewhile

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from benchmarks import credentials
from benchmarks.runs.costs import billing, budgets
from benchmarks.runs.execution import agent_runner, gateway_routes, shared_cells, stages, try_summaries
from benchmarks.runs.execution.agent_runner import ProviderFault
from benchmarks.runs.models import Attempt, AttemptOutcome, Entrant, Loss, Probe, Try
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups import controls, scripted_models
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

# After this many, the entrant's waiting attempts fail too.
MAX_PROVIDER_ERRORS_IN_A_ROW = 9
_MAX_BACKOFF_SECONDS = 60


def runnable_here() -> Q:
    """Returns a query filter for the attempts that this worker process can run now.

    The process must have the attempt's provider keys, and none of the run's probes may still be queued, running or
    paused. An evaluation's earlier stages must have ended.
    """
    open_probes = JobQuerySet[Probe](Probe).open().exclude(entrant=None)
    is_qualified = ~Q(entrant__run__in=open_probes.values("entrant__run"))
    return credentials.keys_available_here("entrant__") & is_qualified & stages.is_due()


def run_attempt(attempt: Attempt) -> RecordResult:
    """Runs and grades an attempt that a worker has claimed, and returns the function that records its verdict.

    If an earlier try left a patch that was never graded, that patch is graded and the agent is not run again. An
    evaluation's attempt runs nothing if the answer is already in, if its cell has a verdict, or if another attempt
    is running the cell.
    """
    if attempt.cell and not (stages.admit(attempt) and shared_cells.claim_cell(attempt)):
        return lambda: None
    revision = attempt.task.revision
    definition = revision.definition()
    with git_objects.open_source_workbench(revision.benchmark.source, definition.blueprint, revision.packs) as bench:
        # If the agent finished and only the grading was lost, the agent is not run and paid for again.
        if try_ := attempt.tries.filter(loss=Loss.NONE).exclude(patch="").first():
            verdict = grader.grade(bench, definition.blueprint, storage.get(try_.patch))
        else:
            try_, agent_run = _run_try(attempt, bench, definition)
            verdict = grader.grade_agent_run(bench, definition.blueprint, agent_run)
        if attempt.cell and attempt.entrant.setup.facts.agent:
            try_summaries.save_summary(try_, bench, definition.blueprint, verdict)
    return lambda: record_verdict(attempt, try_, verdict)


def record_verdict(attempt: Attempt, try_: Try, verdict: Verdict) -> None:
    """Saves an attempt's verdict, charges the attempt, and shares the verdict with runs that wait for the same cell."""
    shortened = verdict.model_copy(update={"failed_tests": verdict.failed_tests[:200], "log": tail(verdict.log, 4000)})
    attempt.outcome = verdict.outcome
    attempt.verdict = shortened.as_json()
    attempt.graded = try_
    attempt.save(update_fields=["outcome", "verdict", "graded"])
    billing.settle(attempt)
    shared_cells.share_verdict(attempt)


def give_up(attempt: Attempt) -> None:
    """Marks an attempt that will not be retried as `provider_error` or `infra_error`, and settles its credits.

    If the provider rejected the key, the entrant's waiting attempts fail too.
    """
    last_try = attempt.tries.filter(epoch=attempt.epoch).first()
    is_providers_fault = last_try is not None and last_try.loss == Loss.PROVIDER_ERROR
    outcome = AttemptOutcome.PROVIDER_ERROR if is_providers_fault else AttemptOutcome.INFRA_ERROR
    attempt.outcome = outcome
    attempt.save(update_fields=["outcome"])
    billing.settle(attempt)
    if last_try and last_try.traffic and Traffic.model_validate(last_try.traffic).key_is_bad:
        fail_waiting_attempts(attempt.entrant, outcome, attempt.error, attempt.next_command)


def fail_waiting_attempts(entrant: Entrant, outcome: AttemptOutcome, error: str, next_command: str = "") -> None:
    """Ends an entrant's queued and paused attempts with the given error, and releases their credits.

    It is called after a failure that those attempts would only repeat. Resuming the run queues them again.
    """
    waiting = entrant.attempts.filter(state__in=[JobState.QUEUED, JobState.PAUSED])
    waiting.update(state=JobState.FAILED, outcome=outcome, error=error, next_command=next_command, finished_at=Now())
    billing.release(entrant.run, entrant.run.attempts().filter(entrant=entrant, state=JobState.FAILED))


def back_off(entrant: Entrant, fault: ProviderFault) -> None:
    """Delays the workspace's queued attempts that use the same provider key as an entrant, after a provider error.

    The delay doubles with each consecutive error. After MAX_PROVIDER_ERRORS_IN_A_ROW errors, the entrant's waiting
    attempts fail instead.
    """
    errors = _count_provider_errors_in_a_row(entrant)
    if errors == MAX_PROVIDER_ERRORS_IN_A_ROW:
        with transaction.atomic():
            fail_waiting_attempts(entrant, AttemptOutcome.PROVIDER_ERROR, str(fault))
        return
    retry_at = Now() + timedelta(seconds=max(fault.retry_after, min(2**errors, _MAX_BACKOFF_SECONDS)))
    on_same_key = Attempt.objects.filter(
        entrant__run__version__benchmark__workspace=entrant.run.workspace,
        entrant__key_variable=entrant.key_variable,
        state=JobState.QUEUED,
    )
    on_same_key.filter(Q(not_before=None) | Q(not_before__lt=retry_at)).update(not_before=retry_at)


def _count_provider_errors_in_a_row(entrant: Entrant) -> int:
    run = entrant.run
    tries = Try.objects.filter(
        attempt__entrant=entrant,
        loss__in=[Loss.NONE, Loss.PROVIDER_ERROR],
        started_at__gte=run.resumed_at or run.started_at,
    )
    newest_losses = tries.reverse().values_list("loss", flat=True)[:MAX_PROVIDER_ERRORS_IN_A_ROW]
    return len(list(takewhile(lambda loss: loss == Loss.PROVIDER_ERROR, newest_losses)))


def _run_try(attempt: Attempt, bench: Workbench, definition: Definition) -> tuple[Try, AgentRun]:
    """Runs one try of an attempt, within the part of the run's budget that is reserved for the attempt.

    Returns the saved Try, and the agent's output and patch.
    """
    attestation = egress.require_closed()
    backend = backends.current_backend()
    with budgets.hold_share(attempt) as allowance, _open_routes(attempt, bench, definition, allowance) as routes:
        try_ = attempt.tries.create(
            epoch=attempt.epoch,
            backend=backend.name,
            image_digest=backend.image_digest(bench.harness.environment.image_definition),
            attestation=attestation.as_json(),
        )
        try:
            with agent_runner.saving_try(try_):
                agent_run = _run_entrant(try_, attempt.entrant, bench, definition, routes)
                budgets.require_not_cut_off(attempt.entrant, try_, allowance)
        except budgets.ShareSpent as error:
            raise Postponed(str(error), timezone.now()) from error
        except ProviderFault as fault:
            back_off(attempt.entrant, fault)
            raise
    return try_, agent_run


def _run_entrant(
    try_: Try, entrant: Entrant, bench: Workbench, definition: Definition, routes: list[Route]
) -> AgentRun:
    facts = entrant.setup.facts
    if facts.agent is None:
        agent_run = controls.run_control(bench, definition.blueprint, facts.name)
        try_.microdollars = 0
        agent_runner.store_output(try_, agent_run, secrets=[])
        return agent_run

    def build_prompt(step: StepFacts, previous_message: str) -> str:
        return render_prompt(definition, step.prompt, previous_message)

    workspace = entrant.run.workspace
    return agent_runner.run_agent(try_, entrant, workspace, bench, routes, build_prompt, facts.agent_seconds)


@contextmanager
def _open_routes(
    attempt: Attempt, bench: Workbench, definition: Definition, allowance: int | None
) -> Iterator[list[Route]]:
    """Yields the gateway routes of an attempt's steps. A control has none."""
    entrant = attempt.entrant
    if entrant.setup.facts.agent is None:
        yield []
    elif entrant.setup.facts.is_scripted:
        with gateway_routes.scripted_routes(entrant, _build_script(attempt, bench, definition), allowance) as routes:
            yield routes
    else:
        yield gateway_routes.paid_routes(entrant, entrant.run.workspace, allowance)


def _build_script(attempt: Attempt, bench: Workbench, definition: Definition) -> scripted_models.Script:
    """Returns what a scripted model has its client do in an attempt.

    The task's made-up difficulty is its position among the version's tasks, sorted by `ref`.
    """
    refs = sorted(attempt.task.version.tasks.values_list("ref", flat=True))
    difficulty = (refs.index(attempt.task.ref) + 0.5) / len(refs)
    seed = f"{attempt.task.ref} {attempt.arm} {attempt.repetition}"
    reference_patch = grader.reference_patch(bench, definition.blueprint)
    return scripted_models.build_script(attempt.entrant.agent.model, difficulty, seed, reference_patch)
