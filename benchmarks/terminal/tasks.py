from collections import Counter
from collections.abc import Sequence

from benchmarks import private, steps
from benchmarks.models import Benchmark
from benchmarks.tasks import drafting, drafting_costs, specs, validating
from benchmarks.tasks.models import Task
from benchmarks.tasks.states import Census
from benchmarks.terminal.base import shorten, wait, wait_for_validations
from fullbench.cli.base import Fields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.jobs.models import JobQuerySet, State
from fullbench.refusal import Refusal
from fullbench.text import count, dollars
from fullbench.workspaces.models import Member
from mining import postings, pulls
from mining.models import MiningRun, Reason
from sandboxes import backends


def mine(terminal: Terminal, member: Member, benchmark: Benchmark) -> None:
    source = benchmark.source
    private.mine(member, benchmark)
    wait(terminal, "Mining", JobQuerySet(MiningRun).filter(source=source).unfinished())
    source.refresh_from_db()
    step = steps.mine(benchmark)
    if step.state == "failed":
        raise Refusal(Code.MINING_FAILED, step.summary, "Run the command again when that is mended.")
    terminal.say(f"Mined {source}, {source.since} to {source.until or 'now'}: {step.summary}.")
    if not source.is_tuned:
        terminal.say(f"Licence: {source.licence}." if source.licence else "No licence was found. That blocks nothing.")
    elif source.tuning.unit == "pull_requests":
        terminal.say(pulls.basis(source))
    reasons = source.window_commits().by_reason()
    terminal.table(["", ""], [(f"{number:,}", Reason(reason).label) for reason, number in reasons.items()])
    if source.tuning.paths and Reason.NO_CODE in reasons:
        terminal.say(f"Only code that matches `paths` counts: {', '.join(source.tuning.paths)}")
    if caveat := postings.caveat(source):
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
    drafter = drafting.drafter_for(benchmark.source) if benchmark.can.draft_specs else None
    if drafter and drafter.is_workspaces and not may_spend:
        drafter = None
    estimate = drafting_costs.estimate(benchmark, budget=budget) if may_spend else None
    if estimate:
        terminal.announce(estimate.in_words)
        if not confirmed:
            terminal.confirm("Draft them?")
    before = drafting_costs.spent(benchmark)
    jobs = specs.draft_specs(member, benchmark, may_spend=bool(estimate), budget=budget)
    try:
        wait(terminal, f"Drafting specs with {drafter.model}" if drafter else "Drafting specs", jobs)
    except KeyboardInterrupt:
        # Or the next worker to start would go on spending.
        jobs.filter(state=State.QUEUED, may_spend=True).update(state=State.PAUSED, error="It was stopped by hand.")
        raise
    spent = drafting_costs.spent(benchmark) - before
    if estimate:
        terminal.announce(f"Drafting cost {dollars(spent)}.")
    if paused := jobs.filter(state=State.PAUSED).count():
        terminal.announce(f"Drafting paused at its budget, with {count(paused, 'spec')} left.", "yellow")
    return spent


def validate(
    terminal: Terminal, member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None, limit: int | None
) -> None:
    backends.chosen()
    wait_for_validations(terminal, benchmark, validating.validate_tasks(member, benchmark, tasks, limit))


def spec_fields(task: Task) -> Fields:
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


def show_specs(terminal: Terminal, benchmark: Benchmark, only_problems: bool = False) -> Fields:
    tasks = list(Task.objects.of(benchmark))
    shown = [task for task in tasks if not only_problems or spec_state(task) not in ("approved", "excluded")]
    terminal.table(["Commit", "Subject", "Spec"], [(t, shorten(t.commit.subject), spec_state(t)) for t in shown])
    for caveat, number in Counter(task.spec.caveat for task in tasks if task.spec and task.spec.caveat).items():
        terminal.say(f"{count(number, 'spec')}: {caveat}")
    terminal.say(f"Specs: {steps.specs(benchmark, Census(benchmark)).summary}.")
    return {"specs": [spec_fields(task) for task in tasks if task.spec]}


def validation_fields(task: Task) -> Fields:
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
        "reason": validation.why,
        "seconds": validation.seconds,
        "logs": {check["name"]: f"{check['summary']}\n{check['log']}".strip() for check in validation.checks},
    }


def show_validations(terminal: Terminal, benchmark: Benchmark, tasks: Sequence[Task]) -> None:
    rows = [
        (t, shorten(t.commit.subject, 50), t.validity, shorten(t.validation.why, 200)) for t in tasks if t.validation
    ]
    terminal.table(["Commit", "Subject", "State", "Why"], rows)
    terminal.say(f"Tasks: {steps.validate(benchmark, Census(benchmark)).summary}.")
