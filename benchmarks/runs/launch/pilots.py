"""Plans and starts a pilot: a few ungraded attempts that show what a task costs before a run is paid for.

The budget of the benchmark's next paid run covers what its pilots have spent.
"""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Sum

from benchmarks import credentials
from benchmarks.runs.costs import caps, past_costs
from benchmarks.runs.launch import orders
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.run_plan import require_confirmed
from benchmarks.runs.models import Probe, Run, Version, VersionTask
from benchmarks.runs.setups.resolved import ResolvedSetup
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member, Role
from sandboxes.diagnostics import egress

TASKS_PER_SETUP = 2
NOTHING_TO_PILOT = "No entrant has a cost that a pilot could find."
_MAX_MICRODOLLARS_PER_ATTEMPT = 10 * 10**6


@dataclass(frozen=True)
class PilotPlan:
    """A pilot that has not started yet."""

    version: Version
    # The order's paid setups whose cost is not known yet. If there are none, no pilot is needed.
    setups: list[ResolvedSetup]
    # For one attempt, with its retries.
    cap_microdollars: int

    @property
    def attempts(self) -> int:
        return len(self.setups) * TASKS_PER_SETUP

    @property
    def credits(self) -> int:
        return self.attempts * self.version.benchmark.prices.attempt

    @property
    def max_cost(self) -> int:
        return sum(map(self.attempt_cap, self.setups)) * TASKS_PER_SETUP

    def attempt_cap(self, setup: ResolvedSetup) -> int:
        """Returns the most that one pilot attempt of a setup may cost, in microdollars."""
        return min(self.cap_microdollars, setup.facts.limit_microdollars or self.cap_microdollars)

    def describe(self) -> str:
        """Returns the pilot's estimate in words."""
        if not self.setups:
            return NOTHING_TO_PILOT
        credits = f" It takes {format_count(self.credits, 'credit')}." if self.credits else ""
        return (
            f"A pilot of {format_count(self.attempts, 'ungraded attempt')} shows what a task costs, for at most "
            f"{format_dollars(self.max_cost)}. That counts against the run's budget.{credits}"
        )

    def confirmation_digest(self) -> str:
        """Returns a digest of what a person agrees to by confirming the pilot's estimate."""
        return digest_of([self.version.pk, [setup.facts.digest for setup in self.setups], self.describe()])

    def require_keys(self) -> None:
        providers = [step.provider for setup in self.setups for step in setup.steps]
        credentials.require_keys(self.version.benchmark.workspace, providers)

    def as_json(self) -> dict[str, int]:
        return {"attempts": self.attempts, "credits": self.credits, "most_microdollars": self.max_cost}


def plan_pilot(member: Member, version: Version, order: Order) -> PilotPlan:
    """Returns the plan of a pilot for the order's paid setups that have prices, and no known cost on this benchmark.

    The pilot may spend at most a quarter of the order's budget, and no more than earlier pilots have left of that
    budget.
    """
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    setups = [
        setup
        for setup in orders.resolve_order(version, order)
        if setup.is_paid and setup.is_priced and past_costs.mean_cost_by_name(version.benchmark, setup) is None
    ]
    budget = order.budget or caps.DEFAULT_BUDGET_MICRODOLLARS
    available = max(0, min(budget // 4, budget - uncounted_spending(version)))
    per_attempt = available // (TASKS_PER_SETUP * max(1, len(setups)))
    return PilotPlan(version, setups, min(per_attempt, _MAX_MICRODOLLARS_PER_ATTEMPT))


def start_pilot(member: Member, version: Version, order: Order) -> JobQuerySet[Probe]:
    """Queues a pilot for an order's paid setups whose cost is unknown, and returns the pilot's probes.

    Credits are reserved for the probes as for attempts, but no quota is taken. `order.confirmed` is the confirmation
    digest of the pilot's estimate, and not of the run's. Refuses if no setup needs a pilot, a key is missing or the
    budget has no room.
    """
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    plan = plan_pilot(member, version, order)
    if not plan.setups:
        raise Refusal(Code.NO_PILOT, NOTHING_TO_PILOT, "Start the run itself.")
    if order.confirmed:
        require_confirmed(order.confirmed, plan.confirmation_digest())
    if not plan.cap_microdollars:
        raise Refusal(Code.BUDGET_TOO_SMALL, "The budget has no room for a pilot.", "Give a higher one.")
    plan.require_keys()
    egress.require_closed()
    tasks = _spread_tasks(version)
    with transaction.atomic():
        version.benchmark.lock()
        probe_ids = [probe.pk for setup in plan.setups for probe in _queue_probes(plan, setup, tasks)]
        probes = pilot_probes(version).filter(pk__in=probe_ids)
        ledger.reserve(member.workspace, probes, version.benchmark.prices.attempt, f"{version}, pilot")
        lanes.wake(Lane.SANDBOX)
    return probes


def pilot_probes(version: Version) -> JobQuerySet[Probe]:
    """Returns the probes of every pilot that the version has had."""
    return JobQuerySet[Probe](Probe).filter(task__version=version, entrant=None)


def uncounted_spending(version: Version) -> int:
    """Returns what the benchmark's pilots have cost since its last paid run started, in microdollars."""
    return _uncounted_probes(version).aggregate(total=Sum("tries__microdollars"))["total"] or 0


def count_against_budget(run: Run) -> None:
    """Counts against a run's budget the cost of every pilot that no earlier run's budget has covered.

    Any attempts of those pilots that are unfinished are cancelled, and their credits are released.
    """
    probes = _uncounted_probes(run.version)
    probes.cancel()
    ledger.release(run.workspace, probes.filter(state=JobState.CANCELLED), f"{run.version}, pilot")
    probes.update(counted_in=run)


def _spread_tasks(version: Version) -> list[VersionTask]:
    """Returns TASKS_PER_SETUP tasks for a pilot, evenly spaced through the version's list of tasks."""
    tasks = list(version.tasks.all())
    return [tasks[(2 * part + 1) * len(tasks) // (2 * TASKS_PER_SETUP)] for part in range(TASKS_PER_SETUP)]


def _queue_probes(plan: PilotPlan, setup: ResolvedSetup, tasks: list[VersionTask]) -> list[Probe]:
    """Creates and returns a pilot's probes for one setup, one for each task.

    If an earlier pilot has unfinished probes of the setup, they get the new plan's cost cap and are returned instead.
    """
    fields = setup.as_model_fields()
    cap = plan.attempt_cap(setup)
    unfinished = pilot_probes(plan.version).unfinished().filter(setup=fields["setup"])
    if probes := list(unfinished):
        unfinished.update(cap_microdollars=cap)
        return probes
    return [Probe.objects.create(task=task, cap_microdollars=cap, **fields) for task in tasks]


def _uncounted_probes(version: Version) -> JobQuerySet[Probe]:
    return JobQuerySet[Probe](Probe).filter(task__version__benchmark=version.benchmark, entrant=None, counted_in=None)
