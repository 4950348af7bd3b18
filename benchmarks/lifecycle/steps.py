"""Where each step of a benchmark stands, for the status command and the pages' stepper."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from django.db.models import Count, Q
from django.urls import reverse

from benchmarks.evaluations import run_history
from benchmarks.models import Benchmark
from benchmarks.runs.costs import budgets
from benchmarks.runs.launch import orders
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Run, Version
from benchmarks.runs.versions import freezer
from benchmarks.tasks import recipe_images, states
from benchmarks.tasks.models import Draft, Task, Validation
from benchmarks.tasks.specs import draft_costs
from benchmarks.tasks.states import TaskCounts
from benchmarks.tasks.validation import running_checks
from fullbench import hooks
from fullbench.hooks import Step
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_dollars, format_exact_dollars
from mining.models import Source

OWN_COMMANDS = "Give your own build and test commands"
_VERDICTS_TO_READ = 10
_MEASURING = Q(entrants__setup__data__agent__client__isnull=False)


def all_steps(benchmark: Benchmark, census: TaskCounts | None = None) -> list[Step]:
    if benchmark.source.has_private_settings and not Version.objects.frozen(benchmark).exists():
        return [*islice(_own_steps(benchmark, census or TaskCounts(benchmark)), 3), evaluate_step(benchmark)]
    return [*_own_steps(benchmark, census or TaskCounts(benchmark)), *(step(benchmark) for step in hooks.later_steps)]


def next_step(steps: list[Step]) -> Step | None:
    unfinished = [step for step in steps if step.state != "done"]
    if unfinished and unfinished[0].name == "Specs":
        return next((step for step in unfinished if step.comes_first), unfinished[0])
    return next(iter(unfinished), None)


def next_command(benchmark: Benchmark, steps: list[Step] | None = None) -> str:
    return step.command if (step := next_step(steps or all_steps(benchmark))) else ""


def _own_steps(benchmark: Benchmark, census: TaskCounts) -> Iterator[Step]:
    version = Version.objects.frozen(benchmark).last()
    pages = {name: reverse(name, args=[benchmark.pk]) for name in ("benchmark", "specs", "tasks", "versions")}
    yield replace(mine_step(benchmark), page=pages["benchmark"])
    yield replace(specs_step(benchmark, census), page=pages["specs"])
    step = validate_step(benchmark, census)
    yield replace(step, page=step.page or pages["tasks"])
    yield replace(freeze_step(benchmark, census), page=pages["versions"])
    step = run_step(benchmark, version)
    yield replace(step, page=step.page or (version.get_absolute_url() if version else pages["versions"]))


def mine_step(benchmark: Benchmark) -> Step:
    source = benchmark.source
    commits, run = source.window_commits(), source.latest_run()
    until = f" --until {source.until}" if source.until else ""
    command = f"fullbench mine {shlex.quote(source.repository)} --name {benchmark} --since "
    eligible, again = commits.eligible().count(), f"{command}{source.since}{until}"
    summary = f"{eligible:,} of {format_count(commits.count(), 'commit' if source.parsed_settings.unit == 'commits' else 'change')} eligible"
    if run and run.state == JobState.FAILED:
        return Step("Mine", "failed", run.error, again, advice="Mine again")
    # If mining ended after the source was read, so may all else that the caller has read. It should ask again.
    has_just_ended = source.has_more and Source.objects.filter(pk=source.pk, has_more=False).exists()
    if run and (run.state in (JobState.QUEUED, JobState.RUNNING) or has_just_ended):
        return Step("Mine", "working", f"{summary}, with more to read. {run.error}".removesuffix(". "), again)
    if source.has_more:
        return Step("Mine", "waiting", f"{summary}, with more to read", again, advice="Mine the rest of the window")
    if eligible < (1 if source.has_private_settings else freezer.MIN_TASKS):
        summary += "" if source.has_private_settings else "; a version needs two"
        return Step("Mine", "waiting", summary, f"{command}EARLIER_DATE", advice="Mine from an earlier date")
    return Step("Mine", "done", summary)


def specs_step(benchmark: Benchmark, census: TaskCounts) -> Step:
    groups = census.count_by("spec_group")
    words = {"approved": "approved", "clean": "to approve", "thin": "too thin", "leaks": "leaking", "none": "to draft"}
    live = Counter({group: groups[group] for group in words if groups[group]})
    summary, standings = _summary(live, words), census.count_by("standing")
    if spent := draft_costs.spent_microdollars(benchmark):
        summary += f"; drafting has cost {format_dollars(spent)}"
    if standings["draft"] or (live["none"] and not live["approved"]) or not live:
        advice = "Draft the specs" if benchmark.can.draft_specs else "Prepare from the page"
        step = Step("Specs", "waiting", summary, f"fullbench draft {benchmark}", advice=advice)
        jobs = JobQuerySet[Draft](Draft).filter(task__benchmark=benchmark)
        step = replace(step, done=live.total() - live["none"], total=live.total())
        return _working(step, jobs) if census.count_by("drafting")["drafting"] else step
    if live["clean"]:
        return Step("Specs", "waiting", summary, f"fullbench approve {benchmark} --all", advice="Review the specs")
    if standings["edit"] and not (benchmark.source.has_private_settings and live["approved"]):
        thin = states.eligible_commits(benchmark).filter(standing="edit").first()
        command = f"fullbench spec {benchmark} {thin} --file FILE"
        return Step("Specs", "waiting", summary, command, advice="Edit or exclude the specs that say too little")
    return Step("Specs", "done", summary)


def validate_step(benchmark: Benchmark, census: TaskCounts) -> Step:
    shown = census.count_by("validation_group", lambda group: group.validation_group in states.VALIDITIES)
    words = {"valid": "valid", "invalid": "invalid", "error": "in error", "pending": "to validate"}
    step = Step("Validate", "done", _summary(shown, words), f"fullbench validate {benchmark}")
    if shown["pending"] or not shown:
        if lack := recipe_images.missing_image_refusal(recipe := benchmark.source.effective_recipe):
            command, advice = f"fullbench image {recipe.name}", "Have the operator build the image"
            return Step("Validate", "waiting", f"{step.summary}. {lack.message}", command, advice=advice)
        # While every verdict is "invalid", it is not yet known that any spec is worth reading.
        has_only_failures = bool(shown["invalid"]) and not shown["valid"]
        step = replace(step, state="waiting", advice="Validate the tasks", comes_first=has_only_failures)
        step = replace(step, done=shown.total() - shown["pending"], total=shown.total())
        if checking := census.count_by("checking")["validating"]:
            jobs = JobQuerySet[Validation](Validation).filter(task__benchmark=benchmark)
            summary = "; ".join(filter(None, [step.summary, running_checks.describe_running_checks(benchmark)]))
            return _working(replace(step, summary=summary, total=step.done + checking), jobs)
    elif shown["error"] and shown["valid"] < freezer.MIN_TASKS:
        return replace(step, state="failed", advice="Validate the tasks again")
    elif not shown["valid"] and benchmark.can.be_mined and benchmark.can.draft_specs:
        return _after_only_invalid_tasks(benchmark, step)
    return step


def _after_only_invalid_tasks(benchmark: Benchmark, step: Step) -> Step:
    """Advises other commands if the project's tests never passed, and otherwise a wider window."""
    source = benchmark.source
    step = replace(step, state="failed", comes_first=True)
    mine = f"fullbench mine {shlex.quote(source.repository)}"
    latest = Task.objects.in_window(benchmark).filter(validation__state=JobState.DONE).reverse()[:_VERDICTS_TO_READ]
    failed_checks = {check["name"] for task in latest if task.validation and (check := task.validation.failed_check)}
    if not failed_checks <= {"builds", "passes_after"}:
        command = f"{mine} --name {benchmark} --since EARLIER_DATE"
        page = reverse("benchmark", args=[benchmark.pk])
        return replace(step, command=command, page=page, advice="Mine from an earlier date")
    summary = f"{step.summary}. The project's tests could not be made to pass. "
    if source.is_private:
        summary += "Say how to build and test it with `commands`, in its settings"
        command = f"{mine} --name {benchmark} --settings-file FILE"
        page = reverse("benchmark-settings", args=[benchmark.pk])
        return replace(step, summary=summary, command=command, page=page, advice=OWN_COMMANDS)
    summary += "A private benchmark can say how to build and test it, with `commands` in its settings"
    command = f"{mine} --name {benchmark.name[:52]}-private --settings-file FILE"
    return replace(step, summary=summary, command=command, page=reverse("new-private-benchmark"), advice=OWN_COMMANDS)


def freeze_step(benchmark: Benchmark, census: TaskCounts) -> Step:
    version, command = benchmark.versions.filter(evaluation="").order_by("pk").last(), f"fullbench freeze {benchmark}"
    if version is None:
        return Step("Freeze", "waiting", "no version yet", command, advice="Freeze a version")
    if version.refusal:
        return Step("Freeze", "failed", version.refusal, command, advice="Freeze again")
    if version.number is None:
        checks = freezer.control_checks(version)
        done = checks.filter(state=JobState.DONE).count()
        return _working(Step("Freeze", "waiting", "trying the controls", command, done, checks.count()), checks)
    left_out = f", {len(version.exclusions):,} left out" if version.exclusions else ""
    size = version.tasks.count()
    since = "; later changes need a new one" if _has_changed(benchmark, census, version, size) else ""
    return Step("Freeze", "done", f"version {version.number}: {format_count(size, 'task')}{left_out}{since}")


def _has_changed(benchmark: Benchmark, census: TaskCounts, version: Version, size: int) -> bool:
    """Returns whether a freeze would now give another version than this one, which has `size` tasks."""
    now, left_out_then = census.count_by("standing"), Counter(each["code"] for each in version.exclusions)
    if now["ready"] != size + left_out_then["control"] or now["excluded"] < left_out_then["excluded"]:
        return True
    later = Q(spec__approved_at__gt=version.frozen_at) | Q(excluded_at__gt=version.frozen_at)
    return benchmark.tasks.filter(later).exists()


def current_run(version: Version | None) -> Run | None:
    """The newest that is still open, or else the newest that is not of the controls alone."""
    runs = Run.objects.filter(version=version)
    still_open = JobQuerySet[Attempt](Attempt).filter(entrant__run__in=runs).open().values("entrant__run")
    return runs.filter(pk__in=still_open).last() or runs.filter(_MEASURING).last()


def run_step(benchmark: Benchmark, version: Version | None) -> Step:
    runs, attempts = Run.objects.filter(version=version), JobQuerySet[Attempt](Attempt)
    measuring = runs.filter(_MEASURING)
    if not (latest := current_run(version)):
        summary = "only controls have run" if runs.exists() else "no run yet"
        page = reverse("start-run", args=[benchmark.pk, version.number]) if version else ""
        command = f"fullbench run {benchmark} --entrant CLIENT:MODEL"
        return Step("Run", "waiting", summary, command, page=page, advice="Start a run")
    rows = latest.attempts().values_list("state", "outcome").annotate(size=Count("pk"))
    total, valid = sum(size for *_, size in rows), sum(size for _, outcome, size in rows if outcome in GRADED_OUTCOMES)
    summary = f"{valid:,} of {format_count(total, 'attempt')} graded"
    if valid == total:
        return Step("Run", "done", summary)
    step = Step("Run", "waiting", summary, _resuming(benchmark, latest), advice="Resume the run")
    if why := latest.pause_reason():
        more = " --budget MORE_USD" if why == budgets.BUDGET_SPENT else ""
        return replace(step, summary=f"{summary}; paused. {why}", command=step.command + more)
    if left := sum(size for state, _, size in rows if state in (JobState.QUEUED, JobState.RUNNING)):
        return _working(replace(step, done=total - left, total=total), latest.attempts())
    if any(state == JobState.CANCELLED for state, *_ in rows):
        is_measured = measuring.exclude(
            pk__in=attempts.exclude(outcome__in=GRADED_OUTCOMES).values("entrant__run")
        ).exists()
        return replace(step, state="done" if is_measured else "waiting", summary=f"{summary}; cancelled")
    return replace(step, state="failed", summary=f"{summary}; the rest were lost")


def evaluate_step(benchmark: Benchmark) -> Step:
    page, latest = reverse("evaluations", args=[benchmark.pk]), run_history.evaluation_runs(benchmark).last()
    if not latest:
        return Step(
            "Evaluate", "waiting", "no run yet", "fullbench evaluate --dry-run", page=page, advice="Compare setups"
        )
    name, attempts = latest.version.evaluation, latest.attempts()
    # First, so that an attempt which ends meanwhile is not taken for lost.
    left = attempts.unfinished().count()
    chosen = [] if latest.is_fully_graded() else run_history.chosen_tasks(latest)
    total, valid = attempts.count(), attempts.filter(outcome__in=GRADED_OUTCOMES).count()
    step = Step(
        "Evaluate",
        "done",
        f"{name}: {valid:,} of {format_count(total, 'cell')} graded",
        " ".join([f"fullbench evaluate {name}", *(["--task", *chosen] if chosen else [])]),
        page=page,
    )
    if left:
        return _working(replace(step, done=total - left, total=total), attempts)
    return step if valid == total else replace(step, state="waiting", advice=f"Run {name} again")


def _resuming(benchmark: Benchmark, run: Run) -> str:
    order = orders.order_to_resume(run)
    limit = f" --limit {format_exact_dollars(order.limit)}" if order.limit else ""
    return f"fullbench run {benchmark} --entrant {' '.join(order.entrants)}{limit}"


def _working(step: Step, jobs: JobQuerySet[Any]) -> Step:
    return replace(step, state="working", advice="", seconds_left=jobs.seconds_left())


def _summary(counts: Counter[str], words: Mapping[str, str]) -> str:
    return ", ".join(f"{counts[state]:,} {word}" for state, word in words.items() if counts[state]) or "none yet"
