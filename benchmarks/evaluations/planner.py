"""Builds the run plan of an evaluation, from its file and the benchmark's ready tasks. Nothing here writes."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks.creation.private_benchmarks import require_evaluations
from benchmarks.evaluations import context_leaks
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.evaluation_file import EvaluationFile
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.evaluations.evaluation_plan import Cell, EvaluationPlan
from benchmarks.models import Benchmark
from benchmarks.runs.models import Attempt, AttemptOutcome
from benchmarks.runs.setups.resolved import ResolvedSetup
from benchmarks.runs.versions import freezer, task_selection
from benchmarks.scoring import stopping
from benchmarks.scoring.stopping import CellResult, Decision, Rule
from benchmarks.tasks import states
from benchmarks.tasks.models import Task
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import parse_dollars
from fullbench.util.values import digest_of
from fullbench.util.yaml_files import Document
from fullbench.workspaces.models import Member, Role


def plan_evaluation(
    member: Member,
    benchmark: Benchmark,
    name: str,
    text: str,
    task_refs: Sequence[str] = (),
    budget: int | None = None,
    file_name: str = "",
    checkout: Path | None = None,
) -> EvaluationPlan:
    """Returns the run plan for an evaluation's YAML text. Refuses if the evaluation cannot run on the benchmark.

    `task_refs` and `budget` override the tasks and the budget in the YAML. `file_name` is used in error messages.
    Contexts are read from `checkout`, if it is given.
    """
    return arrange_stages([plan_every_cell(member, benchmark, name, text, task_refs, budget, file_name, checkout)])[0]


def arrange_stages(plans: Sequence[EvaluationPlan]) -> list[EvaluationPlan]:
    """Returns the plans of one evaluation on one or more benchmarks, with their cells in the order and stages of a run.

    Cells that the verdicts so far have made needless are left out.
    """
    file = plans[0].file
    order = sorted({cell.task_hash for plan in plans for cell in plan.cells})
    positions = {task_hash: position for position, task_hash in enumerate(order)}
    may_stop = file.stop_early and sum(bool(setup.steps) for setup in plans[0].setups) > 1
    ends = stopping.stage_ends(len(order), file.attempts) if may_stop else [len(order) * file.attempts]
    rule = Rule(stages=len(ends), margin=round(float(file.margin) * 10**4) if file.margin else stopping.DEFAULT_MARGIN)

    def place(cell: Cell) -> int:
        return (cell.repetition - 1) * len(order) + positions[cell.task_hash]

    staged = []
    for plan in plans:
        cells = [replace(cell, stage=bisect_right(ends, place(cell))) for cell in sorted(plan.cells, key=place)]
        staged.append(cells if rule.stages > 1 else plan.cells)
    decision = stopping.decide(_results_so_far(plans, staged), rule) if rule.stages > 1 else Decision()
    return [
        replace(
            plan,
            cells=[cell for cell in cells if decision.needs(cell.setup.name, cell.stage)],
            all_cells=cells,
            all_tasks=len(order),
            rule=rule,
        )
        for plan, cells in zip(plans, staged, strict=True)
    ]


def _results_so_far(plans: Sequence[EvaluationPlan], staged: Sequence[list[Cell]]) -> Iterator[CellResult]:
    for plan, cells in zip(plans, staged, strict=True):
        attempts = Attempt.objects.only("outcome").in_bulk(plan.verdicts.values())
        for cell in cells:
            attempt = attempts.get(plan.verdicts.get(cell.identity))
            if cell.setup.steps:
                passed = attempt.outcome == AttemptOutcome.PASSED if attempt else None
                yield CellResult(cell.setup.name, cell.task_hash, cell.stage, passed)


def plan_every_cell(
    member: Member,
    benchmark: Benchmark,
    name: str,
    text: str,
    task_refs: Sequence[str],
    budget: int | None,
    file_name: str,
    checkout: Path | None,
) -> EvaluationPlan:
    """Returns a plan that is still to be given to `arrange_stages`. The arguments are those of `plan_evaluation`."""
    member.require(Role.MEMBER, benchmark.workspace_id)
    require_evaluations(benchmark)
    document = Document(text, file_name or f"{evaluation_file.clean_name(name)}.yaml")
    file = evaluation_file.parse_evaluation(document)
    ready = task_selection.ready_tasks(benchmark)
    if task_refs:
        tasks = _select_tasks(benchmark, ready, task_refs)
    else:
        tasks = _select_tasks(benchmark, ready, file.tasks, document) or ready
    evaluation_file.require_cell_limit(file, len(tasks))
    matrix = Matrix(document, file, member.workspace, benchmark.source, tasks, checkout)
    setups = matrix.setups()
    leaks = context_leaks.find_leaks(setups, tasks)
    tasks = [task for task in tasks if task not in leaks]
    cautions = [f"Left out for every setup: the task {task}, since a context's {leak}." for task, leak in leaks.items()]
    if leaks and not tasks:
        raise Refusal(Code.NO_TASKS, f"A context gives every task away. {cautions[0]}", "Take that text out of it.")
    cautions += [
        f"{name} has the same files as {first}, so only that runs." for name, first in matrix.duplicates.items()
    ]
    if not tasks:
        raise Refusal(
            Code.NO_TASKS,
            f"{benchmark} has no task that is ready: valid and not unfair, with an approved spec.",
            NextStep("Validate its tasks.", f"fullbench validate {benchmark}"),
            NextStep("See what each step waits for.", "fullbench status"),
        )
    budget = budget or file.budget_microdollars
    if budget:
        _require_prices(setups)
    standings = Counter[str]() if task_refs or file.tasks else states.TaskCounts(benchmark).count_by("standing")
    return EvaluationPlan(
        benchmark=benchmark,
        setups=setups,
        requested_budget=budget,
        requested_limit=parse_dollars(file.limit) if file.limit else None,
        name=evaluation_file.clean_name(name),
        text=text,
        file=file,
        tasks=tasks,
        cells=list(_build_cells(setups, tasks, file.attempts)),
        tasks_not_ready=sum(standings[standing] for standing in states.WAITING_STANDINGS),
        context_cautions=tuple(cautions),
        unfair_tasks=standings[states.Standing.UNFAIR],
    )


def tasks_named_in(file: EvaluationFile, document: Document, benchmark: Benchmark) -> list[Task]:
    """Returns the ready tasks that an evaluation's file names, or all ready tasks if it names none.

    Returns an empty list if the file names a task that is unknown or not ready.
    """
    ready = task_selection.ready_tasks(benchmark)
    try:
        return _select_tasks(benchmark, ready, file.tasks, document) or ready
    except Refusal:
        return []


def _select_tasks(
    benchmark: Benchmark, ready: list[Task], refs: Sequence[str], document: Document | None = None
) -> list[Task]:
    """Returns the ready tasks whose commits `refs` name, and refuses a ref that does not name a ready task.

    If the refs come from an evaluation's file, pass it as `document` so that the refusal gives the line number.
    """
    ready_commit_ids = {task.commit_id for task in ready}
    selected_ids = set()
    for index, ref in enumerate(refs):
        try:
            selected_ids.add(_find_ready_commit(benchmark, ready_commit_ids, ref))
        except Refusal as refusal:
            if not document:
                raise
            raise document.refusal(("tasks", index), refusal.message, refusal.code, *refusal.next_steps) from None
    return [task for task in ready if task.commit_id in selected_ids]


def _find_ready_commit(benchmark: Benchmark, ready_commit_ids: set[int], ref: str) -> int:
    """Returns the database id of the commit that `ref` names. Refuses, with the reason, if its task is not ready."""
    commit = benchmark.source.window_commits().get_by_ref(ref)
    if commit.pk in ready_commit_ids:
        return commit.pk
    reason = commit.get_reason_display()
    if not reason:
        reason = states.STANDINGS[states.eligible_commits(benchmark).get(pk=commit.pk).standing]
    raise Refusal(Code.NOT_READY, f"{ref.strip()} is not a ready task: {reason}.")


def _require_prices(setups: list[ResolvedSetup]) -> None:
    for setup in setups:
        for step in setup.steps:
            if not step.prices.can_be_capped:
                raise Refusal(Code.PRICE_UNKNOWN, f"{step.facts.model} has no price to cap.", "Give it `prices`.")


def _build_cells(setups: list[ResolvedSetup], tasks: list[Task], repetitions: int) -> Iterator[Cell]:
    """Yields a cell for each setup, task and repetition, in the order in which workers take them."""
    tasks_with_identities = [(task, _task_identity(task)) for task in tasks]
    setups_with_identities = [(setup, setup.facts.identity) for setup in setups]
    combinations = product(range(1, repetitions + 1), tasks_with_identities, setups_with_identities)
    for repetition, (task, task_identity), (setup, setup_identity) in combinations:
        yield Cell(
            setup,
            task,
            repetition,
            digest_of([task_identity, setup_identity, repetition]),
            digest_of([task.commit.sha, task_identity]),
        )


def _task_identity(task: Task) -> list[str]:
    """Returns the digests of a task's definition and of its sandbox image, which identify the task in a cell."""
    definition = freezer.task_definition(task)
    return [digest_of(definition), definition.blueprint.harness.environment.image_definition.definition_digest]
