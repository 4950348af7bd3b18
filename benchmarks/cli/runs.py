"""Freezes versions, and starts pilots and runs, at the command line.

The functions that take a run plan serve both the runs of a version and the runs of an evaluation.
"""

from dataclasses import replace

from django.db.models import QuerySet

from benchmarks.cli.base import finish_free_validations, wait_for_jobs
from benchmarks.evaluations.sync import sender
from benchmarks.models import Benchmark
from benchmarks.runs.launch import estimates, launcher, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.run_plan import Plan, RunPlan
from benchmarks.runs.launch.version_plan import plan_run
from benchmarks.runs.models import Run, Version, attempts_of, probes_of
from benchmarks.runs.results.run_status import RunState, RunStatus, load_status
from benchmarks.runs.versions import freezer
from fullbench import hooks
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member


def freeze(
    terminal: Terminal,
    member: Member,
    benchmark: Benchmark,
    minutes: int = freezer.DEFAULT_AGENT_MINUTES,
    again: bool = False,
    rules: freezer.FreezeRules = freezer.EVERY_TASK,
) -> Version:
    """Freezes a version, waits until the controls have checked its tasks, prints a summary, and returns the version.

    `minutes` is the time limit of each attempt. If nothing has changed since the last version, that version is
    returned, unless `again` is set. Refuses if the freeze fails, which leaves the version without a number.
    """
    finish_free_validations(terminal, benchmark)
    try:
        version = freezer.freeze_version(member, benchmark, minutes, again, rules)
    except Refusal as refusal:
        if refusal.code != Code.VALIDATING_AGAIN:
            raise
        finish_free_validations(terminal, benchmark)
        version = freezer.freeze_version(member, benchmark, minutes, again, rules)
    is_unchanged = version.number is not None
    wait_for_jobs(terminal, "Trying the controls", freezer.control_checks(version))
    version.refresh_from_db()
    if version.number is None:
        raise Refusal(Code.NOT_FROZEN, version.refusal, "Run `fullbench doctor`, or mine a wider window.")
    result = "Nothing has changed since" if is_unchanged else "Froze"
    tasks = format_count(version.tasks.count(), "task")
    terminal.say(f"{result} version {version.number}: {tasks}, {len(version.exclusions):,} left out.")
    terminal.table(["", ""], [(exclusion["sha"][:10], exclusion["reason"]) for exclusion in version.exclusions])
    return version


def run_pilot(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> int:
    """Runs a pilot for the requested entrants whose cost is unknown, and returns the microdollars that it spent.

    It prints the pilot's estimate, and asks before starting unless `confirmed` is set. Returns 0 if no entrant needs a
    pilot. Refuses if any pilot attempt does not finish.
    """
    plan = pilots.plan_pilot(member, version, order)
    if not plan.setups:
        return 0
    plan.require_keys()
    terminal.announce(plan.describe())
    if not confirmed:
        terminal.confirm("Start the pilot?")
    spent_before = pilots.uncounted_spending(version)
    probes = pilots.start_pilot(member, version, replace(order, confirmed=plan.confirmation_digest()))
    wait_for_jobs(terminal, "Piloting", probes)
    spent = pilots.uncounted_spending(version) - spent_before
    terminal.announce(f"The pilot cost {format_dollars(spent)}.")
    if failed := probes.exclude(state=JobState.DONE).first():
        raise Refusal(Code.PILOT_FAILED, f"The pilot of {failed.setup.facts.name} failed. {failed.terminal_error}")
    return spent


def run_order(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> RunStatus:
    """Prints the estimate for the run that `order` requests, starts or resumes that run, and waits until it stops.

    It asks before starting unless `confirmed` is set. Returns the run's status.
    """
    plan = plan_run(member, version, order)
    if plan.missing_keys:
        plan.require_runnable()
    show_estimate(terminal, plan)
    for warning in hooks.collect_run_warnings(version, tuple(setup.name for setup in plan.setups)):
        terminal.announce(warning, "yellow")
    status = confirm_and_run(terminal, member, plan, confirmed)
    if any(setup.is_paid for setup in plan.setups):
        terminal.announce(f"Model cost of this run so far: {format_dollars(status.run.spent())}.")
    return status


def show_estimate(terminal: Terminal, plan: Plan) -> None:
    for sentence in estimates.describe_plan(plan):
        terminal.announce(sentence)
    for caution in plan.cautions():
        terminal.announce(caution, "yellow")


def show_obstacles(terminal: Terminal, plan: Plan) -> None:
    """Prints the problems that would stop a planned run from starting, as part of a dry run's output."""
    if shortfall := estimates.describe_shortfall(plan):
        terminal.announce(f"{shortfall} The run would be refused.", "yellow")
    for variable in plan.missing_keys:
        terminal.announce(f"To start it, set {variable}, or store a key with `fullbench key`.")
    try:
        plan.require_runnable()
    except Refusal as refusal:
        if refusal.code == Code.AGENT_FAILS_CHECK:
            terminal.announce(f"The run would be refused: {refusal.message}", "yellow")


def confirm_and_run(terminal: Terminal, member: Member, plan: RunPlan, confirmed: bool) -> RunStatus:
    """Starts or resumes a planned run, works on it in this process until it stops, and returns the run's status.

    The caller must have shown the estimate. It asks before starting, unless `confirmed` is set or no attempt needs to
    run. Refuses a plan that cannot be run or afforded. Ctrl-C pauses a run that has paid entrants.
    """
    confirm(terminal, plan, confirmed)
    run = launcher.start_plan(member, plan)
    wait_for_runs(terminal, member, Run.objects.filter(pk=run.pk))
    return load_status(run)


def confirm(terminal: Terminal, plan: Plan, confirmed: bool) -> None:
    """Refuses a plan that cannot be run or afforded. Otherwise it asks, unless `confirmed` or nothing is to be run."""
    plan.require_runnable()
    plan.require_affordable()
    if plan.attempts_to_run and not confirmed:
        terminal.confirm("Start?")


def explain_unfinished(status: RunStatus) -> str:
    """Returns why a run has ungraded attempts, or an empty string if it has none."""
    if status.state == RunState.FINISHED:
        return ""
    if status.paused_job:
        return f"The run is paused. {status.paused_job.terminal_error}"
    if status.state == RunState.CANCELLED:
        return "The run was cancelled."
    if status.last_lost_attempt:
        lost = format_count(status.run.attempts().filter(state=JobState.FAILED).count(), "attempt")
        return f"{lost} gave no result. The last error: {status.last_lost_attempt.terminal_error}"
    return "The run has not finished."


def resume_advice(status: RunStatus) -> str:
    """Returns a sentence that says how to resume an unfinished run by repeating the command that started it."""
    if status.is_budget_spent:
        return "Run the same command with a higher --budget."
    if status.state == RunState.INCOMPLETE:
        return "Once that is fixed, the same command tries again."
    return "Run the same command to resume it."


def sync_runs(terminal: Terminal, member: Member) -> None:
    """Sends the workspace's finished, unsent runs to the server that was chosen with `fullbench login`.

    Does nothing if this machine is not signed in to a server. A failure to send is only printed as a warning.
    """
    login = sender.current_login()
    if not login:
        return
    try:
        for run, url in sender.send_runs(member, login):
            terminal.announce(f"Sent {run}: {url}")
    except Refusal as refusal:
        warning = f"The results are kept here, and were not sent. {refusal.message} {refusal.terminal_advice}"
        terminal.announce(warning.strip(), "yellow")


def wait_for_runs(terminal: Terminal, member: Member, runs: QuerySet[Run]) -> None:
    """Works on runs in this process until they stop. Ctrl-C pauses those that have paid entrants."""
    try:
        wait_for_jobs(terminal, "Qualifying", probes_of(runs))
        held_up = probes_of(runs).filter(state=JobState.PAUSED).values_list("entrant__run", flat=True)
        if (qualified := runs.exclude(pk__in=list(held_up))).exists():
            wait_for_jobs(terminal, "Running", attempts_of(qualified))
    except KeyboardInterrupt:
        # Or the next worker to start would go on spending.
        for run in runs:
            if run.paid_entrants().exists():
                launcher.pause_run(member, run)
        raise
