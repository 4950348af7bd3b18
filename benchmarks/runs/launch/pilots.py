"""A pilot is a few ungraded attempts that show what a task costs. The budget of the next run covers it."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Sum

from benchmarks.runs.costs import caps
from benchmarks.runs.costs.past_costs import usual_cost
from benchmarks.runs.launch import orders
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Probe, Run, Version
from benchmarks.runs.setups.resolver import ResolvedSetup
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import lanes
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member, Role
from sandboxes.diagnostics import egress

TASKS = 2
_MOST_MICRODOLLARS_EACH = 10 * 10**6


@dataclass(frozen=True)
class Pilot:
    """Each paid entrant that has no cost on record makes an attempt at a few tasks."""

    version: Version
    field: list[ResolvedSetup]
    # For one attempt, with its retries.
    cap_microdollars: int

    @property
    def attempts(self) -> int:
        return len(self.field) * TASKS

    @property
    def credits(self) -> int:
        return self.attempts * self.version.benchmark.prices.attempt

    @property
    def most_microdollars(self) -> int:
        return sum(map(self.cap_for, self.field)) * TASKS

    @property
    def in_words(self) -> str:
        credits = f" It takes {format_count(self.credits, 'credit')}." if self.credits else ""
        return (
            f"A pilot of {format_count(self.attempts, 'ungraded attempt')} shows what a task costs, for at most "
            f"{format_dollars(self.most_microdollars)}. That counts against the run's budget.{credits}"
        )

    @property
    def terms(self) -> str:
        """A digest of what a person agrees to by confirming it."""
        return digest_of([self.version.pk, [each.facts.digest for each in self.field], self.in_words])

    def as_json(self) -> dict[str, int]:
        return {"attempts": self.attempts, "credits": self.credits, "most_microdollars": self.most_microdollars}

    def cap_for(self, candidate: ResolvedSetup) -> int:
        return min(self.cap_microdollars, candidate.facts.limit_microdollars or self.cap_microdollars)


def plan_pilot(member: Member, version: Version, order: Order) -> Pilot:
    """Plans a pilot that takes at most a quarter of the budget, and no more than earlier pilots have left of it."""
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    priced = (each for each in orders.resolve_order(version, order) if each.provider and each.is_priced)
    field = [each for each in priced if usual_cost(version, each) is None]
    budget = order.budget or caps.DEFAULT_BUDGET_MICRODOLLARS
    room = max(0, min(budget // 4, budget - uncounted_spending(version)))
    return Pilot(version, field, min(room // (TASKS * max(1, len(field))), _MOST_MICRODOLLARS_EACH))


def start_pilot(member: Member, version: Version, order: Order) -> JobQuerySet[Probe]:
    """Queues a pilot, and returns the jobs to wait for. They are charged as attempts are, and take no quota."""
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    pilot = plan_pilot(member, version, order)
    if order.confirmed and order.confirmed != pilot.terms:
        raise Refusal(Code.ESTIMATE_CHANGED, f"That is not the pilot's estimate as it now stands. {pilot.in_words}")
    if pilot.field and not pilot.cap_microdollars:
        raise Refusal(Code.BUDGET_TOO_SMALL, "The budget has no room for a pilot.", "Give a higher one.")
    orders.require_keys(member.workspace, pilot.field)
    egress.require_closed()
    tasks = list(version.tasks.all())
    spread = [tasks[(2 * at + 1) * len(tasks) // (2 * TASKS)] for at in range(TASKS)]
    pilots = pilot_probes(version)
    chosen = []
    with transaction.atomic():
        version.benchmark.lock()
        for each in pilot.field:
            player = each.as_model_fields()
            cap = pilot.cap_for(each)
            if waiting := pilots.unfinished().filter(setup=player["setup"]):
                chosen += [probe.pk for probe in waiting]
                waiting.update(cap_microdollars=cap)
            else:
                chosen += [Probe.objects.create(task=task, cap_microdollars=cap, **player).pk for task in spread]
        price = version.benchmark.prices.attempt
        ledger.reserve(member.workspace, pilots.filter(pk__in=chosen), price, f"{version}, pilot")
        lanes.wake("sandbox")
    return pilots.filter(pk__in=chosen)


def pilot_probes(version: Version) -> JobQuerySet[Probe]:
    return JobQuerySet[Probe](Probe).filter(task__version=version, entrant=None)


def uncounted_spending(version: Version) -> int:
    """Returns what the benchmark's pilots have cost since its last paid run started, in microdollars."""
    return _uncounted(version).aggregate(total=Sum("tries__microdollars"))["total"] or 0


def count_in(run: Run) -> None:
    """Has a run's budget cover the pilots that no other does. Any that is unfinished is of no more use, and stops."""
    pilots = _uncounted(run.version)
    pilots.cancel()
    ledger.release(run.workspace, pilots.filter(state=JobState.CANCELLED), f"{run.version}, pilot")
    pilots.update(counted_in=run)


def _uncounted(version: Version) -> JobQuerySet[Probe]:
    return JobQuerySet[Probe](Probe).filter(task__version__benchmark=version.benchmark, entrant=None, counted_in=None)
