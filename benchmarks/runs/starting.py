"""Estimating a run, and starting or resuming it."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Avg

from benchmarks.runs import entrants, keys
from benchmarks.runs.entrants import Candidate
from benchmarks.runs.models import VALID, Attempt, Entrant, Run, Setup, Try, Version
from benchmarks.scoring import intervals
from fullbench.jobs import lanes, leases
from fullbench.jobs.models import JobQuerySet, State
from fullbench.refusal import Refusal
from fullbench.values import Value
from fullbench.workspaces.models import Member, Role
from sandboxes import egress

REPETITIONS = range(3, 11)
ARMS = ("a", "b")


@dataclass(frozen=True)
class Order:
    """What a person asks for. Money is in microdollars."""

    entrants: Sequence[str]
    repetitions: int | None = None
    budget: int | None = None
    limit: int | None = None


class Estimate(Value):
    entrants: tuple[str, ...]
    tasks: int
    repetitions: int
    attempts: int
    # The number of the unfinished run that would go on.
    resumes: int | None
    # What providers will bill, in microdollars. None is unknown for the first, and uncapped for the second.
    expected_microdollars: int | None
    most_microdollars: int | None
    interval_width: int
    missing_keys: tuple[str, ...]


def estimate_run(member: Member, version: Version, order: Order) -> Estimate:
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    field = _field(member, version, order)
    run, tasks = _unfinished(version, field, order), version.tasks.count()
    repetitions = run.repetitions if run else order.repetitions or REPETITIONS[0]
    todo = [
        (
            each,
            _unsettled(run).filter(entrant__setup__digest=each.facts.digest).count()
            if run
            else tasks * 2 * repetitions,
        )
        for each in field
    ]
    paid = [(each, attempts) for each, attempts in todo if each.key_variable and attempts]
    usual = [(_usual_cost(version, each), attempts) for each, attempts in paid]
    budget = order.budget or (run.budget_microdollars if run else None)
    caps = [order.limit * sum(attempts for _, attempts in paid)] if order.limit else []
    caps += [max(0, budget - (run.spent() if run else 0))] if budget else []
    return Estimate(
        entrants=tuple(each.facts.name for each in field),
        tasks=tasks,
        repetitions=repetitions,
        attempts=sum(attempts for _, attempts in todo),
        resumes=run.number if run else None,
        expected_microdollars=None if any(c is None for c, _ in usual) else round(sum((c or 0) * n for c, n in usual)),
        most_microdollars=min(caps, default=None) if paid else 0,
        interval_width=intervals.width_at_half(tasks),
        missing_keys=tuple(sorted({each.key_variable for each, _ in paid if not keys.has_key(each.key_variable)})),
    )


def start_run(member: Member, version: Version, order: Order) -> Run:
    """Writes every attempt down. An unfinished run of the same entrants goes on instead."""
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    field = _field(member, version, order)
    for variable in filter(None, (each.key_variable for each in field)):
        keys.key_in(variable)
    egress.require_closed()
    with transaction.atomic():
        version.benchmark.lock()
        if run := _unfinished(version, field, order):
            _resume(run, order)
        else:
            run = _create(member, version, field, order)
        lanes.wake("sandbox")
    return run


def _field(member: Member, version: Version, order: Order) -> list[Candidate]:
    if order.repetitions is not None and order.repetitions not in REPETITIONS:
        raise Refusal("bad_repetitions", f"A run has 3 to 10 repetitions, not {order.repetitions}.", "3 is enough.")
    field = entrants.candidates(version, order.entrants, order.limit)
    if not field:
        raise Refusal("no_entrants", "A run needs an entrant.", "Name one with --entrant CLIENT:MODEL.")
    for each in field:
        if each.key_variable and not member.workspace.is_local:
            raise Refusal("no_key", f"This workspace has no key for {each.facts.name}.", "Ask the operator.")
        if each.key_variable and (order.budget or order.limit) and None in (each.prices.input, each.prices.output):
            raise Refusal("price_unknown", f"{each.facts.name} has no price to cap.", "Add its prices in the admin.")
    earlier = [setup.facts for setup in Setup.objects.filter(entrant__run__version=version)]
    if len({facts.is_scripted for facts in [*earlier, *(each.facts for each in field)] if facts.agent}) > 1:
        raise Refusal(
            "mixed_demo",
            "Made-up models and real ones cannot share a version.",
            f"Run them apart; `fullbench freeze {version.benchmark} --again` makes a new version.",
        )
    return field


def _unsettled(run: Run) -> JobQuerySet[Attempt]:
    return run.attempts().exclude(outcome__in=VALID)


def _unfinished(version: Version, field: list[Candidate], order: Order) -> Run | None:
    wanted = {each.facts.digest for each in field}
    for run in version.runs.reverse():
        if set(run.entrants.values_list("setup__digest", flat=True)) == wanted:
            return run if order.repetitions in (None, run.repetitions) and _unsettled(run).exists() else None
    return None


def _usual_cost(version: Version, candidate: Candidate) -> float | None:
    tries = Try.objects.filter(attempt__entrant__run__version__benchmark=version.benchmark, loss="")
    usual: float | None = tries.filter(attempt__entrant__setup__data__name=candidate.facts.name).aggregate(
        mean=Avg("microdollars")
    )["mean"]
    return None if usual is None else float(usual)


def _resume(run: Run, order: Order) -> None:
    if order.budget:
        run.budget_microdollars = order.budget
        run.save(update_fields=["budget_microdollars"])
    _unsettled(run).update(outcome="")
    leases.requeue(_unsettled(run).exclude(state=State.RUNNING))


def _create(member: Member, version: Version, field: list[Candidate], order: Order) -> Run:
    run = version.runs.create(
        number=version.runs.count() + 1,
        repetitions=order.repetitions or REPETITIONS[0],
        budget_microdollars=order.budget,
        started_by=member.user,
    )
    entered = [
        Entrant.objects.create(
            run=run,
            setup=Setup.objects.get_or_create(digest=each.facts.digest, defaults={"data": each.facts.as_json()})[0],
            key_variable=each.key_variable,
            prices=each.prices.as_json(),
            cutoff=each.cutoff,
            cutoff_source=each.cutoff_source,
        )
        for each in field
    ]
    tasks = list(version.tasks.all())
    # Workers go in this order, so that no entrant has the better part of the day to itself.
    Attempt.objects.bulk_create(
        Attempt(entrant=entrant, task=task, arm=arm, repetition=repetition)
        for repetition in range(1, run.repetitions + 1)
        for arm in ARMS
        for task in tasks
        for entrant in entered
    )
    return run
