"""The plan for several runs that have one estimate and share one budget, such as those of a suite's members."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from benchmarks.runs.launch.run_plan import Plan, RunPlan
from benchmarks.runs.models import Run
from benchmarks.runs.setups.resolved import ResolvedSetup
from fullbench.util.text import format_count
from fullbench.util.values import Value, digest_of


class GroupEstimate(Value):
    """The estimate of a group of runs, as `--json` and the agent tools report it. Compare `Estimate`."""

    entrants: tuple[str, ...]
    tasks: int
    repetitions: int
    attempts: int
    # Attempts that are graded already, and so are not paid for.
    carried_forward: int
    credits: int
    expected_microdollars: int | None
    most_microdollars: int | None
    budget_microdollars: int | None
    spent_microdollars: int
    missing_keys: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class GroupPlan(Plan):
    """Runs of one workspace that start together. `benchmark` is the first one's, and stands for all in the quota."""

    parts: list[RunPlan]
    # These cover the whole result, including what is already measured and so is in no part.
    tasks: int
    attempts: int
    attempts_a_task: int
    is_evaluation: bool = False

    @property
    def task_count(self) -> int:
        return self.tasks

    @property
    def repetitions(self) -> int:
        return self.attempts_a_task

    @cached_property
    def attempts_to_reserve(self) -> int:
        return sum(part.attempts_to_reserve for part in self.parts)

    @property
    def credits(self) -> int:
        return sum(part.credits for part in self.parts)

    def refreshed(self) -> Self:
        return replace(self, parts=[part.refreshed() for part in self.parts])

    def find_resumable_run(self) -> Run | None:
        """Returns a run that would be resumed. Its budget, and what that has paid for, are the whole group's."""
        return next((part.resumable_run for part in self.parts if part.resumable_run), None)

    def count_attempts_left(self) -> dict[str, int]:
        left: Counter[str] = Counter()
        for part in self.parts:
            left.update(part.attempts_left)
        return left

    def mean_attempt_cost(self, setup: ResolvedSetup) -> float | None:
        """Returns the mean of the parts' costs, weighted by their attempts. A part with no history gets that mean."""
        known = [
            (cost, part.attempts_left[setup.name])
            for part in self.parts
            for own in part.active_setups
            if own.name == setup.name and (cost := part.mean_attempt_cost(own)) is not None
        ]
        return sum(cost * count for cost, count in known) / sum(count for _, count in known) if known else None

    def confirmation_digest(self) -> str:
        return digest_of([[part.confirmation_digest() for part in self.parts], str(self.caps.budget)])

    def describe_size(self) -> str:
        names = ", ".join(setup.name for setup in self.setups)
        size = (
            f"{format_count(self.attempts_to_run, 'attempt')} to run, on {format_count(self.tasks, 'task')}: {names}."
        )
        measured = self.attempts - self.attempts_to_run
        return f"{size} {measured:,} more are already graded, and are not paid for again." if measured > 0 else size

    def describe_precision(self) -> list[str]:
        """Returns an evaluation's own sentences, which each of its parts has for the whole."""
        return self.parts[0].describe_precision() if self.is_evaluation and self.parts else super().describe_precision()

    def cautions(self) -> list[str]:
        return list(dict.fromkeys(caution for part in self.parts for caution in part.cautions()))

    def prepare(self) -> None:
        for part in self.parts:
            part.prepare()

    def summarize(self) -> GroupEstimate:
        return GroupEstimate(
            entrants=tuple(setup.name for setup in self.setups),
            tasks=self.tasks,
            repetitions=self.repetitions,
            attempts=self.attempts_to_run,
            carried_forward=max(0, self.attempts - self.attempts_to_run),
            credits=self.credits,
            expected_microdollars=self.expected_cost,
            most_microdollars=self.max_cost,
            budget_microdollars=self.caps.budget,
            spent_microdollars=self.caps.spent,
            missing_keys=self.missing_keys,
        )
