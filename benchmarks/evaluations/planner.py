"""From an evaluation's file and a benchmark's ready tasks to a plan. Nothing here writes."""

from collections.abc import Iterator, Sequence
from itertools import product

from benchmarks.creation.private_benchmarks import require_evaluations
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.evaluation_file import EvaluationFile
from benchmarks.evaluations.config.matrix import Contender, Matrix
from benchmarks.evaluations.run_history import Cell, Plan
from benchmarks.models import Benchmark
from benchmarks.runs.versions import freezer, task_selection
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
    chosen: Sequence[str] = (),
    budget: int | None = None,
    file_name: str = "",
) -> Plan:
    """`chosen` and `budget` take the place of the file's own."""
    member.require(Role.MEMBER, benchmark.workspace_id)
    require_evaluations(benchmark)
    document = Document(text, file_name or f"{evaluation_file.clean_name(name)}.yaml")
    file = evaluation_file.parse_evaluation(document)
    ready, waiting = _ready(benchmark)
    tasks = (
        _chosen(benchmark, ready, chosen, None) if chosen else _chosen(benchmark, ready, file.tasks, document) or ready
    )
    evaluation_file.require_cell_limit(file, len(tasks))
    contenders = Matrix(document, file, member.workspace, benchmark.source, tasks).setups()
    if not tasks:
        step = NextStep("Validate its tasks.", f"fullbench validate {benchmark}")
        status = NextStep("See what each step waits for.", "fullbench status")
        raise Refusal(
            Code.NO_TASKS, f"{benchmark} has no task that is ready: valid, with an approved spec.", step, status
        )
    cells = list(_cells(contenders, tasks, file.attempts))
    budget = budget or (parse_dollars(file.budget) if file.budget else None)
    if budget and (
        unpriced := [s.facts.model for each in contenders for s in each.steps if not s.prices.can_be_capped]
    ):
        raise Refusal(Code.PRICE_UNKNOWN, f"{unpriced[0]} has no price to cap.", "Give it `prices`.")
    left_out = 0 if chosen or file.tasks else waiting
    return Plan(benchmark, evaluation_file.clean_name(name), text, file, contenders, tasks, cells, budget, left_out)


def tasks_named_in(file: EvaluationFile, document: Document, benchmark: Benchmark) -> list[Task]:
    """Returns the tasks that the file would run on now. There are none while one that it names is not ready."""
    ready = task_selection.ready_tasks(benchmark)
    try:
        return _chosen(benchmark, ready, file.tasks, document) or ready
    except Refusal:
        return []


def _ready(benchmark: Benchmark) -> tuple[list[Task], int]:
    sizes = states.TaskCounts(benchmark).count_by("standing")
    return task_selection.ready_tasks(benchmark), sum(sizes[key] for key in states.WAITING_STANDINGS)


def _chosen(benchmark: Benchmark, ready: list[Task], typed: Sequence[str], document: Document | None) -> list[Task]:
    by_commit, found = {task.commit_id: task for task in ready}, set()
    for at, each in enumerate(typed):
        try:
            commit = benchmark.source.window_commits().get_by_ref(each)
            if commit.pk not in by_commit:
                why = (
                    commit.get_reason_display()
                    or states.STANDINGS[states.eligible_commits(benchmark).get(pk=commit.pk).standing]
                )
                raise Refusal(Code.NOT_READY, f"{each.strip()} is not a ready task: {why}.")
        except Refusal as refusal:
            raise (
                document.refusal(("tasks", at), refusal.message, refusal.code, *refusal.next_steps)
                if document
                else refusal
            ) from None
        found.add(commit.pk)
    return [task for task in ready if task.commit_id in found]


def _cells(contenders: list[Contender], tasks: list[Task], attempts: int) -> Iterator[Cell]:
    """In the order in which workers take them, so that no setup has the better part of the day to itself."""
    definitions = map(freezer.task_definition, tasks)
    digests = [
        [digest_of(each), each.blueprint.harness.environment.image_definition.definition_digest] for each in definitions
    ]
    setups = [(each, each.facts.identity) for each in contenders]
    for repetition, (task, digest), (each, setup) in product(
        range(1, attempts + 1), zip(tasks, digests, strict=True), setups
    ):
        yield Cell(each, task, repetition, digest_of([digest, setup, repetition]))
