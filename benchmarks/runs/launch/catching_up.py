"""Plans what is left to do before some entrants have every attempt on some versions. Nothing is paid for twice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.db.models import QuerySet

from benchmarks.runs.launch import launcher, orders
from benchmarks.runs.launch.group_plan import GroupPlan
from benchmarks.runs.launch.orders import ARMS, Order
from benchmarks.runs.launch.run_plan import RunPlan
from benchmarks.runs.launch.version_plan import VersionPlan, plan_run
from benchmarks.runs.models import Run, Version, VersionTask, attempts_of
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.workspaces.models import Member, Role


def plan_catching_up(member: Member, versions: Sequence[Version], order: Order) -> GroupPlan:
    """Returns the plan for an order on all these versions, which must be of different benchmarks.

    An unfinished run is resumed, an entrant that a version has measured is left alone, and any other carries forward
    its attempts on unchanged tasks.
    """
    tasks = VersionTask.objects.filter(version__in=versions).count()
    repetitions = order.repetitions
    if repetitions is None:
        repetitions = _usual_repetitions(versions) or orders.default_repetitions(tasks)
    order = replace(order, repetitions=repetitions, carries_forward=True)
    whole_plans = [plan_run(member, version, order) for version in versions]
    parts: list[RunPlan] = [part for plan in whole_plans for part in _missing_parts(member, plan)]
    setups = whole_plans[0].setups
    return GroupPlan(
        benchmark=versions[0].benchmark,
        setups=setups,
        requested_budget=order.budget,
        requested_limit=order.limit,
        parts=parts,
        tasks=tasks,
        attempts=tasks * len(ARMS) * repetitions * len(setups),
        attempts_a_task=repetitions,
    )


def start_catching_up(member: Member, plan: GroupPlan, confirmed: str = "") -> QuerySet[Run]:
    """Starts a plan from `plan_catching_up`, and returns its runs.

    A paused run that the plan replaces is cancelled, which releases its credits. Refuses while such a run is under way,
    since both would then pay for the same attempts.
    """
    member.require(Role.PRIMARY_OWNER, plan.benchmark.workspace_id)
    replaced = list(_replaced_runs(plan))
    if busy := next((run for run in replaced if run.attempts().unfinished().exists()), None):
        step = NextStep("Wait for it, or cancel it.", f"fullbench cancel {busy.version.benchmark}")
        raise Refusal(Code.RUN_UNFINISHED, f"{busy} is under way, with some of the same entrants.", step)
    runs = launcher.start_group(member, plan, confirmed)
    for run in replaced:
        launcher.cancel_run(member, run)
    return runs


def _usual_repetitions(versions: Sequence[Version]) -> int | None:
    """Returns the repetitions of the newest run of these versions' benchmarks, so that its attempts are enough."""
    runs = Run.objects.filter(version__benchmark__in=[each.benchmark_id for each in versions], version__evaluation="")
    return runs.values_list("repetitions", flat=True).last()


def _missing_parts(member: Member, plan: VersionPlan) -> Iterator[VersionPlan]:
    """Yields a plan for each run that a version needs: any to resume, and then one for the entrants that are left."""
    missing = {setup.facts.identity: setup.name for setup in plan.setups}
    for run in plan.version.runs.filter(repetitions__gte=plan.order.repetitions or 1).reverse():
        entrants = {entrant.setup.facts.identity: entrant for entrant in run.entrants.select_related("setup")}
        if run.is_fully_graded():
            missing = {identity: name for identity, name in missing.items() if identity not in entrants}
        elif entrants.keys() <= missing.keys():
            names = [missing.pop(identity) for identity in entrants]
            yield plan_run(member, plan.version, replace(plan.order, entrants=names, repetitions=run.repetitions))
    if missing:
        yield plan_run(member, plan.version, replace(plan.order, entrants=list(missing.values())))


def _replaced_runs(plan: GroupPlan) -> Iterator[Run]:
    """Yields the runs with attempts left that a new run of the plan has an entrant in common with."""
    resumed = {part.resumable_run for part in plan.parts}
    for part in plan.parts:
        if part.resumable_run:
            continue
        identities = {setup.facts.portable_identity for setup in part.setups}
        of_benchmark = Run.objects.filter(version__benchmark=part.benchmark, version__evaluation="")
        for run in of_benchmark.filter(pk__in=attempts_of(of_benchmark).open().values("entrant__run")):
            entrants = run.entrants.select_related("setup")
            if run not in resumed and any(each.setup.facts.portable_identity in identities for each in entrants):
                yield run
