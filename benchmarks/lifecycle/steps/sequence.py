"""Puts a benchmark's steps in order, and picks the one to do next."""

from dataclasses import replace

from django.urls import reverse

from benchmarks.lifecycle.steps import run_steps, task_steps
from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.tasks.states import TaskCounts
from fullbench import hooks
from fullbench.hooks import Step, StepState


def all_steps(benchmark: Benchmark, counts: TaskCounts | None = None) -> list[Step]:
    """Returns the steps of building a benchmark in order, each with its state and the web page on which it is done.

    They are Mine, Specs, Validate, Freeze and Run, and then any step that another app adds, such as publishing. A
    private benchmark with settings has Evaluate in place of the steps after Validate, until a version of it is frozen.
    """
    counts = counts or TaskCounts(benchmark)
    version = Version.objects.frozen(benchmark).last()

    def page(name: str) -> str:
        return reverse(name, args=[benchmark.pk])

    steps = [
        _with_default_page(task_steps.mine_step(benchmark), page("benchmark")),
        _with_default_page(task_steps.specs_step(benchmark, counts), page("specs")),
        _with_default_page(task_steps.validate_step(benchmark, counts), page("tasks")),
    ]
    if benchmark.source.has_private_settings and not version:
        return [*steps, run_steps.evaluate_step(benchmark)]
    results_page = version.get_absolute_url() if version else page("versions")
    return [
        *steps,
        _with_default_page(run_steps.freeze_step(benchmark, counts), page("versions")),
        _with_default_page(run_steps.run_step(benchmark, version), results_page),
        *(later_step(benchmark) for later_step in hooks.later_steps),
    ]


def next_step(steps: list[Step]) -> Step | None:
    """Returns the step of a benchmark to do next, which is normally the first unfinished one, or None if all are done.

    If that step is Specs and a later unfinished step is marked `comes_first`, it returns the later step, because work
    on the specs would be wasted until that step is done.
    """
    unfinished = [step for step in steps if step.state != StepState.DONE]
    if not unfinished:
        return None
    if unfinished[0].name == "Specs":
        return next((step for step in unfinished if step.comes_first), unfinished[0])
    return unfinished[0]


def next_command(benchmark: Benchmark, steps: list[Step] | None = None) -> str:
    """Returns the command line that does a benchmark's next step, or an empty string if every step is done."""
    step = next_step(steps or all_steps(benchmark))
    return step.command if step else ""


def _with_default_page(step: Step, page: str) -> Step:
    return replace(step, page=step.page or page)
