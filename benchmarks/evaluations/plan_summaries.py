"""The estimate of an evaluation's plan, in the form that its page, `--json` and the agent tools report."""

from collections import Counter

from benchmarks.evaluations import setup_descriptions
from benchmarks.evaluations.evaluation_plan import EvaluationPlan
from benchmarks.runs.launch import estimates
from fullbench.util.values import Value


class PlannedSetup(Value):
    """One setup of a plan, with how many of its cells have verdicts to reuse."""

    name: str
    identity: str
    # Its steps, hosts and limits, in words.
    about: tuple[str, ...]
    # Its custom prompts and long option values.
    texts: tuple[str, ...]
    cells: int
    reused: int


class PlanSummary(Value):
    """An evaluation's setups, cells and cost, for a person to confirm."""

    evaluation: str
    setups: tuple[PlannedSetup, ...]
    tasks: tuple[str, ...]
    attempts: int
    cells: int
    reused: int
    to_run: int
    # The smallest true gap that would be found four times in five, in percentage points.
    detectable_difference: float
    stops_early: bool
    # The number of the unfinished run that would be resumed.
    resumes: int | None
    credits: int
    # None is unknown.
    expected_microdollars: int | None
    most_microdollars: int | None
    # The budget that would hold. None if the run has no model cost.
    budget_microdollars: int | None
    missing_keys: tuple[str, ...]
    in_words: tuple[str, ...]
    cautions: tuple[str, ...]
    confirmed_estimate: str


def summarize_plan(plan: EvaluationPlan) -> PlanSummary:
    cells = Counter(cell.setup.name for cell in plan.cells)
    setups = [
        PlannedSetup(
            name=setup.name,
            identity=setup.facts.identity,
            about=setup_descriptions.describe_setup(setup.facts),
            texts=tuple(setup_descriptions.describe_prompts(setup.facts)),
            cells=cells[setup.name],
            reused=cells[setup.name] - plan.attempts_left[setup.name],
        )
        for setup in plan.setups
    ]
    return PlanSummary(
        evaluation=plan.name,
        setups=tuple(setups),
        tasks=tuple(task.commit.sha for task in plan.tasks),
        attempts=plan.repetitions,
        cells=len(plan.cells),
        reused=plan.cells_reused,
        to_run=plan.attempts_to_run,
        detectable_difference=round(plan.detectable_difference / 1e4, 1),
        stops_early=plan.rule.stages > 1,
        resumes=plan.resumable_run.number if plan.resumable_run else None,
        credits=plan.credits,
        expected_microdollars=plan.expected_cost,
        most_microdollars=plan.max_cost,
        budget_microdollars=plan.caps.budget,
        missing_keys=plan.missing_keys,
        in_words=tuple(estimates.describe_plan(plan)),
        cautions=tuple(plan.cautions()),
        confirmed_estimate=plan.confirmation_digest(),
    )
