from collections import Counter
from collections.abc import Sequence

from benchmarks.cli.base import shorten, wait, wait_for_validations
from benchmarks.creation import private_benchmarks
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import draft_costs, drafters, spec_actions
from benchmarks.tasks.states import TaskCounts
from benchmarks.tasks.validation import validation_actions
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member
from mining.forges import pull_requests
from mining.kernel import postings
from mining.models import IneligibleReason, MiningRun
from sandboxes import backends


def mine(terminal: Terminal, member: Member, benchmark: Benchmark) -> None:
    source = benchmark.source
    private_benchmarks.queue_mining(member, benchmark)
    wait(terminal, "Mining", JobQuerySet(MiningRun).filter(source=source).unfinished())
    source.refresh_from_db()
    step = steps.mine_step(benchmark)
    if step.state == "failed":
        raise Refusal(Code.MINING_FAILED, step.summary, "Run the command again when that is mended.")
    terminal.say(f"Mined {source}, {source.since} to {source.until or 'now'}: {step.summary}.")
    if not source.has_private_settings:
        terminal.say(f"Licence: {source.licence}." if source.licence else "No licence was found. That blocks nothing.")
    elif source.parsed_settings.unit == "pull_requests":
        terminal.say(pull_requests.describe_origin(source))
    reasons = source.window_commits().count_by_reason()
    terminal.table(["", ""], [(f"{number:,}", IneligibleReason(reason).label) for reason, number in reasons.items()])
    if source.parsed_settings.paths and IneligibleReason.NO_CODE in reasons:
        terminal.say(f"Only code that matches `paths` counts: {', '.join(source.parsed_settings.paths)}")
    if caveat := postings.lookup_warning(source):
        terminal.say(caveat)


def draft(
    terminal: Terminal,
    member: Member,
    benchmark: Benchmark,
    confirmed: bool = False,
    budget: int | None = None,
    may_spend: bool = True,
) -> int:
    """Drafts the missing specs, asking first if the workspace would pay. Returns what it paid, in microdollars."""
    drafter = drafters.drafter_for(benchmark.source) if benchmark.can.draft_specs else None
    if drafter and drafter.uses_workspace_key and not may_spend:
        drafter = None
    estimate = draft_costs.estimate_drafting(benchmark, budget=budget) if may_spend else None
    if estimate:
        terminal.announce(estimate.in_words)
        if not confirmed:
            terminal.confirm("Draft them?")
    before = draft_costs.spent_microdollars(benchmark)
    jobs = spec_actions.draft_specs(member, benchmark, may_spend=bool(estimate), budget=budget)
    try:
        wait(terminal, f"Drafting specs with {drafter.model}" if drafter else "Drafting specs", jobs)
    except KeyboardInterrupt:
        # Or the next worker to start would go on spending.
        jobs.filter(state=JobState.QUEUED, may_spend=True).update(
            state=JobState.PAUSED, error="It was stopped by hand."
        )
        raise
    spent = draft_costs.spent_microdollars(benchmark) - before
    if estimate:
        terminal.announce(f"Drafting cost {format_dollars(spent)}.")
    if paused := jobs.filter(state=JobState.PAUSED).count():
        terminal.announce(f"Drafting paused at its budget, with {format_count(paused, 'spec')} left.", "yellow")
    return spent


def validate(
    terminal: Terminal, member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None, limit: int | None
) -> None:
    backends.current_backend()
    wait_for_validations(terminal, benchmark, validation_actions.validate_tasks(member, benchmark, tasks, limit))


def spec_fields(task: Task) -> JsonFields:
    spec = task.spec
    return {
        "sha": task.commit.sha,
        "text": spec.text if spec else "",
        "leaks": spec.leaks if spec else [],
        "approved": bool(spec and spec.approved_at),
        "thin": bool(spec and spec.is_thin),
        "origin": spec.origin if spec else None,
        "drafted_by": spec.drafted_by or None if spec else None,
        "caveat": spec.caveat or None if spec else None,
        "excluded": bool(task.exclusion),
    }


def spec_state(task: Task) -> str:
    if task.exclusion:
        return "excluded"
    if not task.spec:
        return f"not drafted. {task.draft.error if task.draft else ''}".strip(". ")
    if task.spec.leaks:
        return f"leaks: {task.spec.leaks[0]['message']}"
    return {"thin": "too thin: needs an edit", "clean": "clean"}.get(task.spec.state, task.spec.state)


def show_specs(terminal: Terminal, benchmark: Benchmark, only_problems: bool = False) -> JsonFields:
    tasks = list(Task.objects.in_window(benchmark))
    shown = [task for task in tasks if not only_problems or spec_state(task) not in ("approved", "excluded")]
    terminal.table(["Commit", "Subject", "Spec"], [(t, shorten(t.commit.subject), spec_state(t)) for t in shown])
    for caveat, number in Counter(task.spec.caveat for task in tasks if task.spec and task.spec.caveat).items():
        terminal.say(f"{format_count(number, 'spec')}: {caveat}")
    terminal.say(f"Specs: {steps.specs_step(benchmark, TaskCounts(benchmark)).summary}.")
    return {"specs": [spec_fields(task) for task in tasks if task.spec]}


def validation_fields(task: Task) -> JsonFields:
    validation = task.validation
    assert validation
    blueprint = validation.blueprint() if task.validity == "valid" else None
    return {
        "sha": task.commit.sha,
        "state": task.validity,
        "checks": {check["name"]: check["result"] for check in validation.checks},
        "fail_to_pass": list(blueprint.fail_to_pass) if blueprint else [],
        "pass_to_pass": list(blueprint.pass_to_pass) if blueprint else [],
        "dropped_tests": validation.dropped_tests,
        "strength": validation.strength,
        "reason": validation.failure_summary,
        "seconds": validation.seconds,
        "logs": {check["name"]: f"{check['summary']}\n{check['log']}".strip() for check in validation.checks},
    }


def show_validations(terminal: Terminal, benchmark: Benchmark, tasks: Sequence[Task]) -> None:
    rows = [
        (t, shorten(t.commit.subject, 50), t.validity, shorten(t.validation.failure_summary, 200))
        for t in tasks
        if t.validation
    ]
    terminal.table(["Commit", "Subject", "State", "Why"], rows)
    terminal.say(f"Tasks: {steps.validate_step(benchmark, TaskCounts(benchmark)).summary}.")
