"""The state of the three steps that make a benchmark's tasks: Mine, Specs and Validate."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.versions.freezer import MIN_TASKS
from benchmarks.tasks import recipe_images, states
from benchmarks.tasks.models import Draft, SpecState, Task, Validation, Validity
from benchmarks.tasks.specs import draft_costs
from benchmarks.tasks.states import Activity, Standing, TaskCounts
from benchmarks.tasks.validation import running_checks
from benchmarks.tasks.validation.checks import CheckName
from benchmarks.tasks.validation.common_cause import MISSING_TOOLCHAIN, CommonCause, find_common_cause
from fullbench.hooks import Step, StepState
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_dollars
from mining.models import Source
from mining.source_settings import TaskUnit

OWN_COMMANDS = "Give your own build and test commands"
_SAY_HOW_TO_TEST = "Say how to build and test it with `commands`, in its settings"
_VALIDATIONS_TO_READ = 10
_SET_UP_CHECKS = (CheckName.BUILDS, CheckName.PASSES_AFTER)
_SPEC_LABELS: dict[str, str] = {
    SpecState.APPROVED: "approved",
    SpecState.CLEAN: "to approve",
    SpecState.THIN: "too thin",
    SpecState.LEAKS: "leaking",
    SpecState.NONE: "to draft",
}
_VALIDITY_LABELS: dict[str, str] = {
    Validity.VALID: "valid",
    Validity.INVALID: "invalid",
    Validity.ERROR: "in error",
    Validity.PENDING: "to validate",
}


def mine_step(benchmark: Benchmark) -> Step:
    """Returns the state, summary and next command of a benchmark's Mine step.

    The step is done when the whole window has been mined and at least two commits are eligible. One is enough for a
    private benchmark with settings.
    """
    source = benchmark.source
    mining_run = source.latest_run()
    eligible = source.window_commits().eligible().count()
    unit = "commit" if source.parsed_settings.unit == TaskUnit.COMMITS else "change"
    summary = f"{eligible:,} of {format_count(source.window_commits().count(), unit)} eligible"
    mine_again = benchmark.mine_again_command()

    if mining_run and mining_run.state == JobState.FAILED:
        return Step("Mine", StepState.FAILED, mining_run.error, mine_again, advice="Mine again")
    # If mining ended after the source was read, the caller's other data may be stale too. It should ask again.
    has_just_ended = source.has_more and Source.objects.filter(pk=source.pk, has_more=False).exists()
    if mining_run and (mining_run.state in (JobState.QUEUED, JobState.RUNNING) or has_just_ended):
        summary = f"{summary}, with more to read. {mining_run.error}".removesuffix(". ")
        return Step("Mine", StepState.WORKING, summary, mine_again)
    if source.has_more:
        summary += ", with more to read"
        return Step("Mine", StepState.WAITING, summary, mine_again, advice="Mine the rest of the window")
    if source.recipe_problem and not _may_have_a_valid_task(benchmark):
        return Step(
            "Mine",
            StepState.FAILED,
            f"{summary}. No recipe can run its tests as they are now. {source.recipe_problem.rstrip('.')}. "
            f"{_SAY_HOW_TO_TEST}",
            benchmark.mine_command("--settings-file FILE"),
            page=reverse("benchmark-settings", args=[benchmark.pk]),
            advice=OWN_COMMANDS,
        )
    # An evaluation can run on one task.
    if eligible >= (1 if source.has_private_settings else MIN_TASKS):
        return Step("Mine", StepState.DONE, summary)
    if not source.has_private_settings:
        summary += "; a version needs two"
    if source.window_starts_at_first_commit():
        summary += ". The window starts at the repository's first commit, so mine again when it has more commits"
        mine_later = benchmark.mine_command(f"--since {source.since}")
        return Step("Mine", StepState.WAITING, summary, mine_later, advice="Mine again when there are more commits")
    mine_earlier = benchmark.mine_command("--since EARLIER_DATE")
    return Step("Mine", StepState.WAITING, summary, mine_earlier, advice="Mine from an earlier date")


def specs_step(benchmark: Benchmark, counts: TaskCounts) -> Step:
    """Returns the state, summary and next command of a benchmark's Specs step.

    The step is done when no spec is left to draft, to approve or to edit. In a private benchmark with settings, specs
    that need an edit do not hold up the step once any spec is approved.
    """
    groups = counts.count_by("spec_group")
    specs = Counter({group: groups[group] for group in _SPEC_LABELS if groups[group]})
    standings = counts.count_by("standing")
    summary = _summarize(specs, _SPEC_LABELS)
    if spent := draft_costs.spent_microdollars(benchmark):
        summary += f"; drafting has cost {format_dollars(spent)}"

    if not specs or standings[Standing.NEEDS_DRAFT] or (specs[SpecState.NONE] and not specs[SpecState.APPROVED]):
        step = Step(
            "Specs",
            StepState.WAITING,
            summary,
            f"fullbench draft {benchmark}",
            done=specs.total() - specs[SpecState.NONE],
            total=specs.total(),
            advice="Draft the specs" if benchmark.can.draft_specs else "Prepare from the page",
        )
        if counts.count_by("drafting")[Activity.DRAFTING]:
            return as_working(step, JobQuerySet[Draft](Draft).filter(task__benchmark=benchmark))
        return step
    if specs[SpecState.CLEAN]:
        command = f"fullbench approve {benchmark} --all"
        return Step("Specs", StepState.WAITING, summary, command, advice="Review the specs")
    # A thin spec holds up a freeze, but an evaluation runs without its task.
    if standings[Standing.NEEDS_EDIT] and not (benchmark.source.has_private_settings and specs[SpecState.APPROVED]):
        thin_commit = states.eligible_commits(benchmark).filter(standing=Standing.NEEDS_EDIT).first()
        command = f"fullbench spec {benchmark} {thin_commit} --file FILE"
        advice = "Edit or exclude the specs that say too little"
        return Step("Specs", StepState.WAITING, summary, command, advice=advice)
    return Step("Specs", StepState.DONE, summary)


def validate_step(benchmark: Benchmark, counts: TaskCounts) -> Step:
    """Returns the state, summary and next command of a benchmark's Validate step.

    The step is done when the benchmark has tasks and none awaits validation. It has failed instead if validations ended
    in errors and fewer than two tasks are valid, or if no task is valid in a benchmark that is neither a fork nor
    imported.
    """
    tasks = counts.count_by("validation_group", lambda group: group.validation_group in states.VALIDITIES)
    step = Step("Validate", StepState.DONE, _summarize(tasks, _VALIDITY_LABELS), f"fullbench validate {benchmark}")
    is_validating = counts.count_by("checking")[Activity.VALIDATING]
    # Once enough tasks are valid and none is left, the next step is to freeze them.
    is_held_up = tasks[Validity.PENDING] or tasks[Validity.VALID] < MIN_TASKS
    if tasks[Validity.INVALID] and is_held_up and not is_validating and (cause := find_common_cause(benchmark)):
        return _when_most_share_a_cause(benchmark, step, cause, tasks[Validity.PENDING])
    if tasks[Validity.PENDING] or not tasks:
        return _while_tasks_are_pending(benchmark, counts, tasks, step)
    if tasks[Validity.ERROR] and tasks[Validity.VALID] < MIN_TASKS:
        return replace(step, state=StepState.FAILED, advice="Validate the tasks again")
    # A fork's tasks and imported tasks are fixed, so no other window or commands can be advised for them.
    if not tasks[Validity.VALID] and benchmark.can.be_mined and benchmark.can.draft_specs:
        return _when_no_task_is_valid(benchmark, step)
    return step


def as_working(step: Step, jobs: JobQuerySet[Any]) -> Step:
    """Returns a copy of a benchmark's step marked as in progress, with the estimated seconds until `jobs` finish."""
    return replace(step, state=StepState.WORKING, advice="", seconds_left=jobs.seconds_left())


def _may_have_a_valid_task(benchmark: Benchmark) -> bool:
    """Tells whether a benchmark has a validation that has not found its task invalid."""
    validated = benchmark.tasks.exclude(validation=None)
    return validated.exclude(validation__state=JobState.DONE, validation__blueprint_digest="").exists()


def _while_tasks_are_pending(benchmark: Benchmark, counts: TaskCounts, tasks: Counter[str], step: Step) -> Step:
    recipe = benchmark.source.effective_recipe
    if missing_image := recipe_images.missing_image_refusal(recipe):
        return replace(
            step,
            state=StepState.WAITING,
            summary=f"{step.summary}. {missing_image.message}",
            command=f"fullbench image {recipe.name}",
            advice="Have the operator build the image",
        )
    step = replace(
        step,
        state=StepState.WAITING,
        advice="Validate the tasks",
        done=tasks.total() - tasks[Validity.PENDING],
        total=tasks.total(),
        # While every verdict is "invalid", it is not yet known that any spec is worth reading.
        comes_first=bool(tasks[Validity.INVALID]) and not tasks[Validity.VALID],
    )
    validating = counts.count_by("checking")[Activity.VALIDATING]
    if not validating:
        return step
    summary = "; ".join(filter(None, [step.summary, running_checks.describe_running_checks(benchmark)]))
    jobs = JobQuerySet[Validation](Validation).filter(task__benchmark=benchmark)
    return as_working(replace(step, summary=summary, total=step.done + validating), jobs)


def _when_most_share_a_cause(benchmark: Benchmark, step: Step, cause: CommonCause, pending: int) -> Step:
    """Returns the Validate step marked as failed, with the cause and the setting that would mend it."""
    sentences = [step.summary, cause.sentence, f"{cause.remedy}, in the benchmark's settings"]
    if pending:
        sentences.append("Validating stopped early, and validating again goes on with the rest")
    return replace(
        step,
        state=StepState.FAILED,
        summary=". ".join(sentences),
        command=benchmark.mine_command("--settings-file FILE"),
        page=reverse("benchmark-settings", args=[benchmark.pk]),
        advice="Change the settings",
        comes_first=True,
    )


def _when_no_task_is_valid(benchmark: Benchmark, step: Step) -> Step:
    """Returns the Validate step marked as failed, with advice for a benchmark that has no valid task.

    If the project's tests could not be made to pass, the advice is to give build and test commands in the settings.
    Otherwise it is to mine from an earlier date.
    """
    step = replace(step, state=StepState.FAILED, comes_first=True)
    validated = Task.objects.in_window(benchmark).filter(validation__state=JobState.DONE)
    failed_checks = [
        task.validation.failed_check for task in validated.reverse()[:_VALIDATIONS_TO_READ] if task.validation
    ]
    lacks_toolchain = any(re.search(MISSING_TOOLCHAIN, check["summary"]) for check in failed_checks if check)
    if lacks_toolchain:
        step = replace(step, summary=f"{step.summary}. A toolchain cannot be had, and earlier commits may not need it")
    if lacks_toolchain or any(check["name"] not in _SET_UP_CHECKS for check in failed_checks if check):
        command = benchmark.mine_command("--since EARLIER_DATE")
        page = reverse("benchmark", args=[benchmark.pk])
        return replace(step, command=command, page=page, advice="Mine from an earlier date")

    summary = f"{step.summary}. The project's tests could not be made to pass. "
    if benchmark.can.change_settings:
        summary += _SAY_HOW_TO_TEST
        command = benchmark.mine_command("--settings-file FILE")
        page = reverse("benchmark-settings", args=[benchmark.pk])
    else:
        summary += "A private benchmark can say how to build and test it, with `commands` in its settings"
        command = benchmark.mine_command("--settings-file FILE", name=f"{benchmark.name[:52]}-private")
        page = reverse("new-private-benchmark")
    return replace(step, summary=summary, command=command, page=page, advice=OWN_COMMANDS)


def _summarize(counts: Counter[str], labels: Mapping[str, str]) -> str:
    return ", ".join(f"{counts[state]:,} {label}" for state, label in labels.items() if counts[state]) or "none yet"
