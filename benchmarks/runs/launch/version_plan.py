"""The plan for running entrants on a frozen version, which is the kind of run that can be published."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from django.db.models import QuerySet
from django.utils import timezone

from benchmarks.runs.costs import past_costs
from benchmarks.runs.launch import orders, pilots
from benchmarks.runs.launch.carried_attempts import Place, find_carried_attempts
from benchmarks.runs.launch.orders import ARMS, Order
from benchmarks.runs.launch.run_plan import RunPlan
from benchmarks.runs.models import Attempt, Entrant, Run, Version
from benchmarks.runs.setups.resolved import ResolvedSetup
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count, format_list
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member, Role


def plan_run(member: Member, version: Version, order: Order) -> "VersionPlan":
    """Returns the plan for an order on a frozen version, or refuses an order that cannot run."""
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    return VersionPlan(
        benchmark=version.benchmark,
        setups=orders.resolve_order(version, order),
        requested_budget=order.budget,
        requested_limit=order.limit,
        version=version,
        order=order,
    )


@dataclass(frozen=True, kw_only=True)
class VersionPlan(RunPlan):
    """A plan in which each entrant attempts every task of a version, in two identical arms."""

    version: Version
    order: Order

    @cached_property
    def task_count(self) -> int:
        return self.version.tasks.count()

    @property
    def repetitions(self) -> int:
        if self.resumable_run:
            return self.resumable_run.repetitions
        return self.order.repetitions or orders.default_repetitions(self.task_count)

    @property
    def attempts_per_entrant(self) -> int:
        return self.task_count * len(ARMS) * self.repetitions

    @property
    def pilot_cost(self) -> int:
        return pilots.uncounted_spending(self.version)

    @property
    def setup_digests(self) -> tuple[str, ...]:
        return tuple(sorted(setup.facts.digest for setup in self.setups))

    @cached_property
    def carried(self) -> dict[Place, int]:
        """The ids of the earlier attempts whose verdicts a new run would take."""
        if self.resumable_run or not self.order.carries_forward:
            return {}
        return find_carried_attempts(self.version, self.setups, self.repetitions)

    @cached_property
    def _overlapping_runs(self) -> dict[Run, bool]:
        """The version's other runs that have an entrant of the same name, each with whether it is fully graded."""
        names = [setup.name for setup in self.setups]
        runs = self.version.runs.filter(entrants__setup__data__name__in=names).distinct()
        return {run: run.is_fully_graded() for run in runs if run != self.resumable_run}

    @property
    def runs_left_unfinished(self) -> tuple[int, ...]:
        """The numbers of unfinished runs that share an entrant with the plan, and that it would not resume."""
        if self.resumable_run:
            return ()
        return tuple(run.number for run, is_graded in self._overlapping_runs.items() if not is_graded)

    @cached_property
    def reruns(self) -> tuple[str, ...]:
        """The names of the entrants whose earlier, fully graded results this run would replace on the leaderboard."""
        graded_runs = [run for run, is_graded in self._overlapping_runs.items() if is_graded]
        measured = set(Entrant.objects.filter(run__in=graded_runs).values_list("setup__digest", flat=True))
        return tuple(setup.name for setup in self.setups if setup.facts.digest in measured)

    def find_resumable_run(self) -> Run | None:
        return orders.find_resumable_run(self.version, self.setups, self.order)

    def count_attempts_left(self) -> dict[str, int]:
        run = self.resumable_run
        if not run:
            carried = Counter(place.setup_name for place in self.carried)
            return {setup.name: self.attempts_per_entrant - carried[setup.name] for setup in self.setups}
        ungraded = run.ungraded_attempts()
        return {setup.name: ungraded.filter(entrant=run.find_entrant(setup.facts)).count() for setup in self.setups}

    def mean_attempt_cost(self, setup: ResolvedSetup) -> float | None:
        return past_costs.mean_cost_by_name(self.benchmark, setup)

    def confirmation_digest(self) -> str:
        resumed_number = self.resumable_run.number if self.resumable_run else None
        work = [self.version.pk, self.setup_digests, self.attempts_to_run, resumed_number]
        return digest_of([*work, self.credits, str(self.caps.budget)])

    def describe_size(self) -> str:
        attempts = format_count(self.attempts_to_run, "attempt")
        names = ", ".join(setup.name for setup in self.setups)
        if self.resumable_run:
            return f"{attempts} left in run {self.resumable_run.number}: {names}."
        entrants = format_count(len(self.setups), "entrant")
        tasks = format_count(self.task_count, "task")
        repetitions = format_count(self.repetitions, "repetition")
        return f"{attempts} ({entrants} × {tasks} × {len(ARMS)} arms × {repetitions}): {names}."

    def cautions(self) -> list[str]:
        if self.order.carries_forward:
            return []
        cautions = [
            f"This starts afresh. Run {number} is unfinished, and resumes only with the entrants, limits and "
            "repetitions that it had. A limit on a provider key counts too."
            for number in self.runs_left_unfinished
        ]
        if self.reruns:
            names = format_list(list(self.reruns), orders.MAX_ENTRANTS)
            cautions.append(f"Already measured: {names}. The newer run counts, and both are disclosed.")
        return cautions

    def sibling_runs(self) -> QuerySet[Run]:
        return self.version.runs.all()

    def version_for_new_run(self) -> Version:
        return self.version

    def build_attempts(self, version: Version, entrants: Mapping[str, Entrant]) -> Iterator[Attempt]:
        repetitions = range(1, self.repetitions + 1)
        originals = Attempt.objects.only("outcome", "verdict").in_bulk(self.carried.values())
        for repetition, arm, task, name in product(repetitions, ARMS, version.tasks.all(), entrants):
            attempt = Attempt(entrant=entrants[name], task=task, arm=arm, repetition=repetition)
            if original_id := self.carried.get(Place(name, task.revision_id, arm, repetition)):
                attempt.reused = original = originals[original_id]
                attempt.outcome = original.outcome
                attempt.verdict = original.verdict
                attempt.state = JobState.DONE
                attempt.finished_at = timezone.now()
            yield attempt

    def on_start(self, run: Run) -> None:
        if any(setup.is_paid for setup in self.setups):
            pilots.count_against_budget(run)
