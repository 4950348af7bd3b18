"""Starting a run, cancelling it and resuming it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from django.db import transaction
from django.db.models import Max, Min
from django.utils import timezone

from benchmarks.runs.costs import billing, budgets, caps
from benchmarks.runs.launch import estimates, orders, pilots
from benchmarks.runs.launch.orders import ARMS, REPETITIONS, Order
from benchmarks.runs.models import Attempt, Entrant, Probe, Run, Version
from benchmarks.runs.setups.resolver import ResolvedSetup
from fullbench.jobs import lanes, leases
from fullbench.jobs.models import JobState
from fullbench.workspaces.models import Member, Role, Workspace
from sandboxes.diagnostics import egress


def start_run(member: Member, version: Version, order: Order) -> Run:
    """Writes every attempt down, and reserves its credits. An unfinished run of the same entrants goes on instead."""
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    field = orders.resolve_order(version, order)
    orders.require_keys(member.workspace, field)
    egress.require_closed()
    with transaction.atomic():
        version.benchmark.lock()
        # For its quota, and its place in the queue.
        member.workspace.lock()
        if order.idempotency_key and (run := version.runs.filter(idempotency_key=order.idempotency_key).first()):
            return run
        estimate = estimates.confirmed_estimate(member, version, order)
        order = replace(order, budget=estimate.budget_microdollars)
        if run := orders.find_resumable_run(version, field, order):
            resume(run, field, order.budget)
        else:
            run = _create(member, version, field, order)
        if any(each.provider for each in field):
            pilots.count_in(run)
        launch(run)
    return run


def launch(run: Run) -> None:
    """In the transaction that wrote or resumed it, with its benchmark and workspace locked."""
    budgets.require_room(run.budget_microdollars, budgets.minimum_budget(run))
    billing.admit(run, run.ungraded_attempts())
    _probe_the_unqualified(run)
    lanes.wake("sandbox")


def cancel_run(member: Member, run: Run) -> int:
    """Stops the attempts that have no result, within seconds, and releases their credits. Returns how many."""
    member.require(Role.PRIMARY_OWNER, run.version.benchmark.workspace_id)
    with transaction.atomic():
        run.version.benchmark.lock()
        run.probes().cancel()
        stopped = run.attempts().cancel()
        billing.release(run, run.attempts().filter(state=JobState.CANCELLED))
    return stopped


def pause_run(member: Member, run: Run) -> None:
    """Keeps workers from starting any more of it until it is resumed. It keeps its credits."""
    member.require(Role.PRIMARY_OWNER, run.version.benchmark.workspace_id)
    for jobs in (run.probes(), run.attempts()):
        jobs.filter(state=JobState.QUEUED).update(state=JobState.PAUSED, error="It was stopped by hand.")


def resume(run: Run, field: Sequence[ResolvedSetup], budget: int | None) -> None:
    run.budget_microdollars, run.resumed_at = budget or run.budget_microdollars, timezone.now()
    run.save(update_fields=["budget_microdollars", "resumed_at"])
    for each in field:
        entrant = run.entrant_with(each.facts)
        assert entrant
        keys = {name: each.as_model_fields()[name] for name in ("key_variable", "key_is_stored")}
        run.entrants.filter(pk=entrant.pk).update(**keys)
        run.probes().filter(entrant=entrant).update(**keys)
    run.ungraded_attempts().update(outcome="")
    leases.requeue(run.ungraded_attempts().exclude(state=JobState.RUNNING))
    leases.requeue(run.probes().exclude(state__in=[JobState.RUNNING, JobState.DONE]))


def _create(member: Member, version: Version, field: list[ResolvedSetup], order: Order) -> Run:
    run = version.runs.create(
        number=version.runs.count() + 1,
        repetitions=order.repetitions or REPETITIONS[0],
        budget_microdollars=order.budget,
        idempotency_key=order.idempotency_key,
        started_by=member.user,
    )
    entered = [
        Entrant.objects.create(run=run, cutoff=each.cutoff, cutoff_source=each.cutoff_source, **each.as_model_fields())
        for each in field
    ]
    # Workers go in this order, so that no entrant has the better part of the day to itself.
    rows = product(range(1, run.repetitions + 1), ARMS, version.tasks.all(), entered)
    Attempt.objects.bulk_create(
        Attempt(entrant=entrant, task=task, arm=arm, repetition=repetition, turn=turn)
        for turn, (repetition, arm, task, entrant) in enumerate(rows, first_turn(member.workspace))
    )
    return run


def first_turn(workspace: Workspace) -> int:
    """After the workspace's own waiting attempts, and level with everyone else's."""
    waiting = Attempt.objects.filter(state=JobState.QUEUED)
    own = waiting.filter(entrant__run__version__benchmark__workspace=workspace).aggregate(last=Max("turn"))["last"]
    return int(own + 1 if own is not None else waiting.aggregate(first=Min("turn"))["first"] or 0)


def _probe_the_unqualified(run: Run) -> None:
    task = run.version.tasks.earliest("pk")
    for entrant in (
        run.entrants.exclude(key_variable="").filter(probe=None, attempts__in=run.ungraded_attempts()).distinct()
    ):
        player = {
            name: getattr(entrant, name)
            for name in ("setup", "key_variable", "key_is_stored", "prices", "earlier_prices")
        }
        Probe.objects.create(entrant=entrant, task=task, cap_microdollars=caps.PROBE_MICRODOLLARS, **player)
