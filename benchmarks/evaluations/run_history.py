"""Looks up the runs that a benchmark's evaluations have had."""

from django.db.models import QuerySet

from benchmarks.models import Benchmark
from benchmarks.runs.models import Run
from benchmarks.runs.versions import task_selection
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal


def evaluation_runs(benchmark: Benchmark, name: str = "") -> QuerySet[Run]:
    """Returns the runs of all of a benchmark's evaluations, or of the named one, oldest first."""
    runs = Run.objects.filter(version__benchmark=benchmark).select_related("version__benchmark")
    return runs.filter(version__evaluation=name) if name else runs.exclude(version__evaluation="")


def get_run(benchmark: Benchmark, number: int | None, name: str = "") -> Run:
    """Returns the benchmark's evaluation run with this number, or the newest if no number is given.

    If `name` is given, only that evaluation's runs are considered. Refuses if there is no such run.
    """
    runs = evaluation_runs(benchmark, name)
    if number:
        runs = runs.filter(number=number)
    if run := runs.last():
        return run
    missing = f"run {number}" if number else "run"
    message = f"{benchmark} has no {missing} of {name or 'an evaluation'}."
    raise Refusal(Code.NOT_FOUND, message, NextStep("Start one.", "fullbench evaluate"))


def chosen_tasks(run: Run) -> list[str]:
    """Returns a run's tasks as short commit ids, or an empty list if they are exactly the benchmark's ready tasks."""
    shas_by_task = dict(run.version.tasks.values_list("task", "task__commit__sha"))
    ready_ids = {task.pk for task in task_selection.ready_tasks(run.version.benchmark)}
    if set(shas_by_task) == ready_ids:
        return []
    return [sha[:12] for sha in shas_by_task.values()]
