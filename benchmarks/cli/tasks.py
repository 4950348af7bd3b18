"""Mining, drafting and validating at the command line, and printing specs and validations."""

from collections import Counter
from collections.abc import Sequence

from benchmarks.cli.base import shorten, wait_for_jobs, wait_for_validations
from benchmarks.creation import private_benchmarks
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.runs.launch.launcher import STOPPED_BY_HAND
from benchmarks.tasks.grades import Grade
from benchmarks.tasks.models import Draft, SpecState, Task, Validation, Validity
from benchmarks.tasks.specs import draft_costs, spec_actions
from benchmarks.tasks.specs.draft_requests import MISSING_SPECS, DraftRequest
from benchmarks.tasks.specs.drafters import Drafter
from benchmarks.tasks.states import TaskCounts
from benchmarks.tasks.validation import validation_actions
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member
from mining import proposals
from mining.forges import pull_requests
from mining.kernel import postings
from mining.models import IneligibleReason, MiningRun
from mining.source_settings import TaskUnit
from sandboxes import backends


def mine(terminal: Terminal, member: Member, benchmark: Benchmark) -> None:
    """Mines a benchmark's window, waits for the result, and prints how many commits are eligible and why others are
    not.

    Refuses if the mining fails.
    """
    source = benchmark.source
    private_benchmarks.queue_mining(member, benchmark)
    wait_for_jobs(terminal, "Mining", JobQuerySet(MiningRun).filter(source=source).unfinished())
    source.refresh_from_db()
    mining_run = source.latest_run()
    if mining_run and mining_run.state == JobState.FAILED:
        raise Refusal(Code.MINING_FAILED, mining_run.terminal_error, "Run the command again when that is fixed.")

    terminal.say(f"Mined {source}, {source.since} to {source.until or 'now'}: {steps.mine_step(benchmark).summary}.")
    if not source.has_private_settings:
        terminal.say(f"Licence: {source.licence}." if source.licence else "No licence was found. That blocks nothing.")
    elif source.parsed_settings.unit == TaskUnit.PULL_REQUESTS:
        terminal.say(pull_requests.describe_origin(source))
    reasons = source.window_commits().count_by_reason()
    terminal.table(["", ""], [(f"{count:,}", IneligibleReason(reason).label) for reason, count in reasons.items()])
    if source.parsed_settings.paths and IneligibleReason.NO_CODE in reasons:
        terminal.say(f"Only code that matches `paths` counts: {', '.join(source.parsed_settings.paths)}")
    if warning := postings.lookup_warning(source):
        terminal.say(warning)
    if benchmark.can.change_settings:
        show_proposal(terminal, source.proposed_settings)


def show_proposal(terminal: Terminal, proposal: str) -> None:
    """Prints the settings that a repository's CI files suggest, if there are any, in a form that can be pasted."""
    if proposal:
        terminal.say(f"\n{proposals.HEADING}\n\n{proposal.rstrip()}")


def draft(
    terminal: Terminal,
    member: Member,
    benchmark: Benchmark,
    confirmed: bool = False,
    budget: int | None = None,
    may_spend: bool = True,
    request: DraftRequest = MISSING_SPECS,
) -> int:
    """Drafts a benchmark's specs, waits for them, and returns what the workspace paid, in microdollars.

    If drafting would cost the workspace anything, it prints the estimate, and asks first unless `confirmed` is set.
    Drafting pauses at `budget`, in microdollars. Without `may_spend`, nothing is drafted at the workspace's expense.
    """
    label = _drafting_label(request.drafter(benchmark), may_spend)
    estimate = draft_costs.estimate_drafting(benchmark, request, budget) if may_spend else None
    if estimate:
        terminal.announce(estimate.in_words)
        if not confirmed:
            terminal.confirm("Draft them?")
    spent_before = draft_costs.spent_microdollars(benchmark)
    jobs = spec_actions.draft_specs(member, benchmark, request, bool(estimate), budget)
    _wait_for_drafts(terminal, label, jobs)
    _wait_for_traces(terminal, benchmark)
    spent = draft_costs.spent_microdollars(benchmark) - spent_before
    if estimate:
        terminal.announce(f"Drafting cost {format_dollars(spent)}.")
    if paused := jobs.filter(state=JobState.PAUSED).count():
        terminal.announce(f"Drafting paused at its budget, with {format_count(paused, 'spec')} left.", "yellow")
    return spent


def validate(
    terminal: Terminal, member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None, limit: int | None
) -> None:
    """Validates the given tasks, or by default every task that needs validation, and waits for the results.

    `limit` is the largest number of tasks to validate. Refuses if this machine cannot make sandboxes.
    """
    # Refuses before any credit is reserved if this machine has no sandbox.
    backends.current_backend()
    wait_for_validations(terminal, benchmark, validation_actions.validate_tasks(member, benchmark, tasks, limit))
    _wait_for_traces(terminal, benchmark)


def spec_fields(task: Task) -> JsonFields:
    """Returns the `--json` fields of a task that has a spec."""
    spec = task.spec
    assert spec
    return {
        "sha": task.commit.sha,
        "text": spec.text,
        "leaks": spec.leaks,
        "approved": bool(spec.approved_at),
        "thin": spec.is_thin,
        "origin": spec.origin,
        "drafted_by": spec.drafted_by or None,
        "caveat": spec.caveat or None,
        "provisional": spec.is_provisional,
        "trace": spec.trace or None,
        "excluded": bool(task.exclusion),
    }


def describe_spec(task: Task) -> str:
    """Returns a few words on the state of a task's spec, such as "approved" or why it leaks."""
    if task.exclusion:
        return "excluded"
    if not task.spec:
        return f"not drafted. {task.draft.terminal_error if task.draft else ''}".strip(". ")
    if task.spec.leaks:
        return f"leaks: {task.spec.leaks[0]['message']}"
    return "too thin: needs an edit" if task.spec.state == SpecState.THIN else task.spec.state


def show_specs(terminal: Terminal, benchmark: Benchmark, only_problems: bool = False) -> JsonFields:
    """Prints a table of a benchmark's specs with a summary, and returns the fields for `--json`.

    With `only_problems`, the table leaves out approved specs and excluded commits.
    """
    tasks = list(Task.objects.in_window(benchmark))
    rows = [(task, shorten(task.commit.subject), describe_spec(task)) for task in tasks]
    if only_problems:
        rows = [(task, subject, state) for task, subject, state in rows if state not in ("approved", "excluded")]
    terminal.table(["Commit", "Subject", "Spec"], rows)
    caveats = Counter(task.spec.caveat for task in tasks if task.spec and task.spec.caveat)
    for caveat, count in caveats.items():
        terminal.say(f"{format_count(count, 'spec')}: {caveat}")
    show_specs_summary(terminal, benchmark)
    return {"specs": [spec_fields(task) for task in tasks if task.spec]}


def show_specs_summary(terminal: Terminal, benchmark: Benchmark) -> None:
    terminal.say(f"Specs: {steps.specs_step(benchmark, TaskCounts(benchmark)).summary}.")


def validation_fields(task: Task) -> JsonFields:
    """Returns the `--json` fields of a task that has a validation."""
    validation = task.validation
    assert validation
    blueprint = task.blueprint() if task.validity == Validity.VALID else None
    return {
        "sha": task.commit.sha,
        "state": task.validity,
        "checks": {check["name"]: check["result"] for check in validation.checks},
        "fail_to_pass": list(blueprint.fail_to_pass) if blueprint else [],
        "pass_to_pass": list(blueprint.pass_to_pass) if blueprint else [],
        "dropped_tests": validation.dropped_tests,
        "strength": validation.strength,
        "grade": task.grade or None,
        "reason": _failure_reason(validation),
        "grade_reason": _grade_reason(task),
        "seconds": validation.seconds,
        "logs": {check["name"]: f"{check['summary']}\n{check['log']}".strip() for check in validation.checks},
    }


def show_validations(terminal: Terminal, benchmark: Benchmark, tasks: Sequence[Task]) -> None:
    """Prints a table of the given tasks' validation results, and then a summary for all the benchmark's tasks."""
    rows = [
        (
            task,
            shorten(task.commit.subject, 50),
            task.validity,
            task.grade,
            shorten(_failure_reason(task.validation) or _grade_reason(task), 200),
        )
        for task in tasks
        if task.validation
    ]
    terminal.table(["Commit", "Subject", "State", "Grade", "Why"], rows)
    terminal.say(f"Tasks: {steps.validate_step(benchmark, TaskCounts(benchmark)).summary}.")
    if any(task.grade in (Grade.DOUBTFUL, Grade.UNFAIR) for task in tasks):
        terminal.say(f"To see every reason why a task is not sound: fullbench audit {benchmark}", "dim")


def _failure_reason(validation: Validation) -> str:
    """Returns why a validation did not find its task valid, or an empty string if it has not failed.

    If the validation's job ended in an error, the text includes any command that may fix the error.
    """
    summary = validation.failure_summary
    return validation.terminal_error if summary == validation.error else summary


def _grade_reason(task: Task) -> str:
    """Returns the gravest reason why a task is not sound, or an empty string if there is none."""
    assessment = task.assessment() if task.grade in (Grade.DOUBTFUL, Grade.UNFAIR) else None
    return assessment.reasons[0].message if assessment and assessment.reasons else ""


def _wait_for_drafts(terminal: Terminal, label: str, jobs: JobQuerySet[Draft]) -> None:
    try:
        wait_for_jobs(terminal, label, jobs)
    except KeyboardInterrupt:
        # Or the next worker to start would go on spending.
        jobs.filter(state=JobState.QUEUED, may_spend=True).update(state=JobState.PAUSED, error=STOPPED_BY_HAND)
        raise


def _wait_for_traces(terminal: Terminal, benchmark: Benchmark) -> None:
    traces = spec_actions.waiting_traces(benchmark)
    if not traces.exists():
        return
    _wait_for_drafts(terminal, "Tracing the tests to the specs", traces)
    if unfinished := list(traces.exclude(state=JobState.DONE)):
        count = format_count(len(unfinished), "spec")
        terminal.announce(f"{count} could not be traced, and drafting again goes on. {unfinished[0].error}", "yellow")


def _drafting_label(drafter: Drafter | None, may_spend: bool) -> str:
    if drafter and (may_spend or not drafter.uses_workspace_key):
        return f"Drafting specs with {drafter.model}"
    return "Drafting specs"
