"""The actions that start, resume, pause and cancel a run, whether it is a version's or an evaluation's."""

import uuid
from dataclasses import replace

from django.db import transaction
from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from benchmarks.runs.costs import billing, budgets, caps
from benchmarks.runs.launch.group_plan import GroupPlan
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.run_plan import RunPlan, require_confirmed
from benchmarks.runs.launch.version_plan import plan_run
from benchmarks.runs.models import Attempt, Entrant, Probe, Run, Version
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobState
from fullbench.workspaces.models import Member, Role, Workspace
from sandboxes.diagnostics import egress

STOPPED_BY_HAND = "It was stopped by hand."


def start_run(member: Member, version: Version, order: Order) -> Run:
    """Plans an order on a frozen version, and starts or resumes its run."""
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    return start_plan(member, plan_run(member, version, order), order.confirmed, order.idempotency_key)


def start_plan(member: Member, plan: RunPlan, confirmed: str = "", idempotency_key: str = "") -> Run:
    """Starts the run that a plan describes, or resumes the unfinished run that matches it, and returns the run.

    It creates every attempt and a probe for each paid entrant, reserves the attempts' credits and quota, and wakes the
    workers. It refuses if the credits, the quota or the budget are too small. `confirmed` is the confirmation digest of
    the estimate that the person saw, if that is to be checked. A repeated `idempotency_key` returns the run that it
    started before.
    """
    member.require(Role.PRIMARY_OWNER, plan.benchmark.workspace_id)
    plan.prepare()
    if plan.attempts_to_run:
        egress.require_closed()
    with transaction.atomic():
        plan.benchmark.lock()
        # The workspace's lock guards its quota, and its place in the queue.
        member.workspace.lock()
        if idempotency_key and (run := plan.sibling_runs().filter(idempotency_key=idempotency_key).first()):
            return run
        # Attempts may have ended, or someone else may have started the run, while the person read the estimate.
        plan = plan.refreshed()
        if confirmed:
            require_confirmed(confirmed, plan.confirmation_digest())
        return _start(member, plan, idempotency_key)


def start_group(member: Member, plan: GroupPlan, confirmed: str = "") -> QuerySet[Run]:
    """Starts or resumes all of a group's runs under one budget, or none of them, and returns the runs."""
    member.require(Role.PRIMARY_OWNER, plan.benchmark.workspace_id)
    plan.prepare()
    if plan.attempts_to_run:
        egress.require_closed()
    with transaction.atomic():
        for benchmark in sorted({part.benchmark for part in plan.parts}, key=lambda each: each.pk):
            benchmark.lock()
        member.workspace.lock()
        plan = plan.refreshed()
        if confirmed:
            require_confirmed(confirmed, plan.confirmation_digest())
        group = (plan.resumable_run and plan.resumable_run.budget_group) or uuid.uuid4().hex
        budget = plan.caps.budget
        run_ids = []
        for part in plan.parts:
            run = _start(member, replace(part, requested_budget=budget))
            Run.objects.filter(pk=run.pk).update(budget_group=group)
            run_ids.append(run.pk)
        Run.objects.filter(budget_group=group).update(budget_microdollars=budget)
    return Run.objects.filter(pk__in=run_ids)


def cancel_run(member: Member, run: Run) -> int:
    """Cancels a run's queued, running and paused attempts and probes, and returns the number of attempts cancelled.

    The attempts' reserved credits and quota are given back. Running attempts stop within seconds. The run can be
    resumed later.
    """
    member.require(Role.PRIMARY_OWNER, run.version.benchmark.workspace_id)
    with transaction.atomic():
        run.version.benchmark.lock()
        run.probes().cancel()
        cancelled = run.attempts().cancel()
        billing.release(run, run.attempts().filter(state=JobState.CANCELLED))
    return cancelled


def pause_run(member: Member, run: Run) -> None:
    """Pauses a run's queued attempts and probes until it is resumed. Running ones go on, and credits stay reserved."""
    member.require(Role.PRIMARY_OWNER, run.version.benchmark.workspace_id)
    for jobs in (run.probes(), run.attempts()):
        jobs.filter(state=JobState.QUEUED).update(state=JobState.PAUSED, error=STOPPED_BY_HAND, next_command="")


def _start(member: Member, plan: RunPlan, idempotency_key: str = "") -> Run:
    """Starts or resumes a plan's run. The caller must hold the locks of its benchmark and its workspace."""
    if run := plan.resumable_run:
        _resume(run, plan)
    else:
        run = _create_run(member, plan, idempotency_key)
    plan.on_start(run)
    budgets.require_room(run.budget_microdollars, budgets.minimum_budget(run))
    billing.reserve(run, run.ungraded_attempts())
    _create_probes(run)
    lanes.wake(Lane.SANDBOX)
    return run


def _create_run(member: Member, plan: RunPlan, idempotency_key: str) -> Run:
    last_number = plan.sibling_runs().aggregate(last=Max("number"))["last"] or 0
    version = plan.version_for_new_run()
    run = version.runs.create(
        number=last_number + 1,
        repetitions=plan.repetitions,
        budget_microdollars=plan.caps.budget,
        idempotency_key=idempotency_key,
        started_by=member.user,
    )
    entrants = {
        setup.name: Entrant.objects.create(
            run=run, cutoff=setup.cutoff, cutoff_source=setup.cutoff_source, **setup.as_model_fields()
        )
        for setup in plan.setups
    }
    attempts = list(plan.build_attempts(version, entrants))
    for turn, attempt in enumerate(attempts, _first_turn(member.workspace)):
        attempt.turn = turn
    Attempt.objects.bulk_create(attempts, batch_size=2000)
    return run


def _resume(run: Run, plan: RunPlan) -> None:
    """Resumes a run by queueing its ungraded attempts and unfinished probes again.

    The run takes the plan's budget, and its entrants use the provider keys that are available now.
    """
    run.budget_microdollars = plan.caps.budget
    run.resumed_at = timezone.now()
    run.budget_runs().update(budget_microdollars=run.budget_microdollars, resumed_at=run.resumed_at, decided_stage=0)
    for setup in plan.setups:
        entrant = run.find_entrant(setup.facts)
        assert entrant
        run.entrants.filter(pk=entrant.pk).update(**setup.key_fields())
        run.probes().filter(entrant=entrant).update(**setup.key_fields())
    run.ungraded_attempts().update(outcome="")
    leases.requeue(run.ungraded_attempts().exclude(state=JobState.RUNNING))
    leases.requeue(run.probes().exclude(state__in=[JobState.RUNNING, JobState.DONE]))


def _first_turn(workspace: Workspace) -> int:
    """Returns the queue position of a new run's first attempt.

    If the workspace has queued attempts, the position is just after them. Otherwise it is level with the front of the
    queue, so that workspaces take turns.
    """
    queued = Attempt.objects.filter(state=JobState.QUEUED)
    in_workspace = queued.filter(entrant__run__version__benchmark__workspace=workspace)
    last_turn: int | None = in_workspace.aggregate(last=Max("turn"))["last"]
    if last_turn is not None:
        return last_turn + 1
    return queued.aggregate(first=Min("turn"))["first"] or 0


def _create_probes(run: Run) -> None:
    """Creates a probe for each paid entrant that has attempts to run and no probe yet."""
    task = run.version.tasks.earliest("pk")
    for entrant in run.paid_entrants().filter(probe=None, attempts__in=run.ungraded_attempts()).distinct():
        Probe.objects.create(
            entrant=entrant,
            task=task,
            cap_microdollars=caps.PROBE_MICRODOLLARS,
            setup_id=entrant.setup_id,
            key_variable=entrant.key_variable,
            key_is_stored=entrant.key_is_stored,
            prices=entrant.prices,
            earlier_prices=entrant.earlier_prices,
        )
