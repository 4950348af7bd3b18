"""The plan of a run: what it would do, what it would cost, and what it needs before it can start.

Runs of a version and runs of an evaluation share everything here. Making a plan writes nothing. All money is in
microdollars.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from django.db.models import QuerySet

from benchmarks import credentials
from benchmarks.models import Benchmark
from benchmarks.runs.costs import billing, budgets
from benchmarks.runs.costs.caps import Caps, compute_caps
from benchmarks.runs.models import Attempt, Entrant, Run, Version
from benchmarks.runs.setups import workspace_clients
from benchmarks.runs.setups.resolved import ResolvedSetup
from benchmarks.scoring import intervals
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from sandboxes.providers.protocol import Provider


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    """The attempts that a person is asked to agree to: those of one run, or of several that share a budget.

    A subclass defines the attempts, and this class derives the cost, credits, quota and provider keys that they need. A
    plan caches what it reads from the database, so call `refreshed` before starting a plan that a person has spent time
    reading.
    """

    benchmark: Benchmark
    setups: list[ResolvedSetup]
    # What the person asked for, if anything. `caps` has the budget that will hold.
    requested_budget: int | None
    requested_limit: int | None

    # What each kind of plan defines

    @property
    @abstractmethod
    def task_count(self) -> int: ...

    @property
    @abstractmethod
    def repetitions(self) -> int: ...

    @abstractmethod
    def find_resumable_run(self) -> Run | None:
        """Returns the unfinished run that starting the plan would resume, or None if it would start a new run."""

    @abstractmethod
    def count_attempts_left(self) -> dict[str, int]:
        """Returns how many attempts each setup still has to run, by the setup's name."""

    @abstractmethod
    def mean_attempt_cost(self, setup: ResolvedSetup) -> float | None:
        """Returns the mean model cost in microdollars of a setup's attempts on this benchmark, or None if unknown."""

    @abstractmethod
    def confirmation_digest(self) -> str:
        """Returns a digest of what a person agrees to by confirming the plan's estimate."""

    @abstractmethod
    def describe_size(self) -> str:
        """Returns the estimate's first sentence, which says how many attempts there are."""

    @abstractmethod
    def cautions(self) -> list[str]:
        """Returns sentences about anything that the person should know before confirming."""

    @property
    def pilot_cost(self) -> int:
        """The microdollars spent by earlier pilots that will count against this run's budget."""
        return 0

    def describe_precision(self) -> list[str]:
        """Returns the estimate's last sentences, which say how small a difference could be seen."""
        tasks = format_count(self.task_count, "task")
        points = intervals.width_at_half(self.task_count) / 1e4
        return [
            f"With {tasks}, scores that are less than about {points:.0f} percentage points apart "
            "are likely to show as a tie."
        ]

    # What follows for every plan

    def refreshed(self) -> Self:
        """Returns a copy of the plan that reads the database again."""
        return replace(self)

    @cached_property
    def resumable_run(self) -> Run | None:
        return self.find_resumable_run()

    @cached_property
    def attempts_left(self) -> dict[str, int]:
        return self.count_attempts_left()

    @property
    def attempts_to_run(self) -> int:
        return sum(self.attempts_left.values())

    @property
    def active_setups(self) -> list[ResolvedSetup]:
        """The setups that have attempts left to run."""
        return [setup for setup in self.setups if self.attempts_left[setup.name]]

    @property
    def paid_setups(self) -> list[ResolvedSetup]:
        """The active setups that call a real provider."""
        return [setup for setup in self.active_setups if setup.is_paid]

    @property
    def billed_setups(self) -> list[ResolvedSetup]:
        """The paid setups that a provider will bill for, which leaves out those on a free tier."""
        return [setup for setup in self.paid_setups if not all(step.is_free for step in setup.steps)]

    @cached_property
    def caps(self) -> Caps:
        return compute_caps(
            [(setup, self.attempts_left[setup.name]) for setup in self.paid_setups],
            requested_budget=self.requested_budget,
            requested_limit=self.requested_limit,
            resumed_run=self.resumable_run,
            pilot_cost=self.pilot_cost,
        )

    @cached_property
    def expected_cost(self) -> int | None:
        """The likely model cost of the remaining attempts, in microdollars.

        It is None if a billed setup's cost on this benchmark is not known yet.
        """
        total = 0.0
        for setup in self.billed_setups:
            mean_cost = self.mean_attempt_cost(setup)
            if mean_cost is None:
                return None
            total += mean_cost * self.attempts_left[setup.name]
        return round(total)

    @property
    def max_cost(self) -> int | None:
        """The most microdollars that the remaining attempts can spend on models, or None if a model has no prices."""
        return self.caps.max_cost if self.billed_setups else 0

    @cached_property
    def minimum_budget(self) -> int:
        """The smallest budget in microdollars, past spending included, that lets one more paid attempt start."""
        if self.resumable_run:
            return budgets.minimum_budget(self.resumable_run)
        cheapest_attempt = min((setup.facts.chosen_limit or 1 for setup in self.paid_setups), default=0)
        return self.caps.spent + cheapest_attempt

    @cached_property
    def attempts_to_reserve(self) -> int:
        """The number of attempts that still need credits and quota reserved.

        A resumed run may already have reserved them for some of its attempts.
        """
        if self.resumable_run:
            return ledger.unreserved(self.resumable_run.ungraded_attempts()).count()
        return self.attempts_to_run

    @property
    def credits(self) -> int:
        return self.attempts_to_reserve * self.benchmark.prices.attempt

    @cached_property
    def balance(self) -> int:
        return ledger.balance(self.benchmark.workspace)

    @property
    def quota(self) -> int | None:
        """The number of attempts that the run would take from the monthly quota, or None if no quota applies."""
        return self.attempts_to_reserve if billing.has_quota(self.benchmark) else None

    @cached_property
    def quota_left(self) -> int | None:
        return billing.quota_left(self.benchmark.workspace) if billing.has_quota(self.benchmark) else None

    @property
    def exceeds_balance(self) -> bool:
        return self.credits > self.balance

    @property
    def exceeds_quota(self) -> bool:
        return (self.quota or 0) > (self.quota_left or 0)

    @property
    def providers(self) -> list[Provider]:
        """The real providers that the remaining attempts will call."""
        steps = [step for setup in self.active_setups for step in setup.steps if step.is_paid]
        return list({step.provider.name: step.provider for step in steps}.values())

    @cached_property
    def providers_without_key(self) -> list[Provider]:
        return [provider for provider in self.providers if not credentials.has_key(self.benchmark.workspace, provider)]

    @property
    def missing_keys(self) -> tuple[str, ...]:
        """The environment variable of each key that the run needs and the workspace lacks."""
        required = [provider for provider in self.providers_without_key if not credentials.is_key_optional(provider)]
        return tuple(sorted(provider.key_variable for provider in required))

    def require_runnable(self) -> None:
        """Refuses a plan that lacks something other than money, such as a provider key."""
        steps = [step.facts for setup in self.active_setups for step in setup.steps]
        workspace_clients.require_checked(self.benchmark.workspace, steps)
        credentials.require_keys(self.benchmark.workspace, self.providers)

    def require_affordable(self) -> None:
        """Refuses a plan for which the credits, the quota or the budget would not be enough.

        This lets a caller refuse before it asks for confirmation. Starting the run checks again, under a lock.
        """
        ledger.require_balance(self.benchmark.workspace, self.credits)
        billing.require_quota(self.benchmark.workspace, self.quota or 0)
        budgets.require_room(self.caps.budget, self.minimum_budget)

    def prepare(self) -> None:
        """Does the slow checks that must pass before the run starts. Callers must not be inside a transaction.

        By default it only refuses a plan that lacks a provider key. A subclass may add more.
        """
        self.require_runnable()


@dataclass(frozen=True, kw_only=True)
class RunPlan(Plan):
    """The plan for a new run, or for the rest of an unfinished run."""

    @abstractmethod
    def sibling_runs(self) -> QuerySet[Run]:
        """Returns the existing runs among which a new run's number and idempotency key must be unique."""

    @abstractmethod
    def version_for_new_run(self) -> Version:
        """Returns the version that a new run belongs to, creating it if the plan has none yet."""

    @abstractmethod
    def build_attempts(self, version: Version, entrants: Mapping[str, Entrant]) -> Iterator[Attempt]:
        """Yields a new run's unsaved attempts, in the order in which workers should take them.

        The setups alternate, so that the time of day affects all of them alike. `entrants` is keyed by setup name.
        """

    @abstractmethod
    def on_start(self, run: Run) -> None:
        """Lets a subclass save extra data when the run starts or resumes, in the same database transaction."""


def require_confirmed(confirmed_digest: str, current_digest: str) -> None:
    """Refuses to start a run or a pilot if the estimate that was confirmed is no longer the current one."""
    if confirmed_digest != current_digest:
        message = "The estimate has changed since you saw it."
        raise Refusal(Code.ESTIMATE_CHANGED, message, "Read it, and confirm again.")
