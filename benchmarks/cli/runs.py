from dataclasses import replace

from benchmarks.cli.base import finish_free_validations, wait
from benchmarks.models import Benchmark
from benchmarks.reports import figures
from benchmarks.reports.figures import LeaderboardLine
from benchmarks.runs.costs import billing, budgets
from benchmarks.runs.launch import estimates, launcher, orders, pilots
from benchmarks.runs.launch.estimates import Estimate
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Run, Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.versions import freezer
from fullbench import hooks
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count, format_dollars, format_list
from fullbench.workspaces.models import Member


def freeze(
    terminal: Terminal,
    member: Member,
    benchmark: Benchmark,
    minutes: int = freezer.DEFAULT_AGENT_MINUTES,
    again: bool = False,
) -> Version:
    finish_free_validations(terminal, benchmark)
    try:
        version = freezer.freeze_version(member, benchmark, minutes, again)
    except Refusal as refusal:
        if refusal.code != Code.VALIDATING_AGAIN:
            raise
        finish_free_validations(terminal, benchmark)
        version = freezer.freeze_version(member, benchmark, minutes, again)
    was_frozen = version.number is not None
    wait(terminal, "Trying the controls", freezer.control_checks(version))
    version.refresh_from_db()
    if version.number is None:
        raise Refusal(Code.NOT_FROZEN, version.refusal, "Run `fullbench doctor`, or mine a wider window.")
    opening = f"Nothing has changed since version {version.number}" if was_frozen else f"Froze version {version.number}"
    terminal.say(f"{opening}: {format_count(version.tasks.count(), 'task')}, {len(version.exclusions):,} left out.")
    terminal.table(["", ""], [(exclusion["sha"][:10], exclusion["reason"]) for exclusion in version.exclusions])
    return version


def show_estimate(terminal: Terminal, estimate: Estimate) -> None:
    entrants = format_count(len(estimate.entrants), "entrant")
    whole = f"{entrants} × {estimate.tasks} tasks × 2 arms × {estimate.repetitions} repetitions"
    what = f"left in run {estimate.resumes}" if estimate.resumes else f"({whole})"
    terminal.announce(f"{format_count(estimate.attempts, 'attempt')} {what}: {', '.join(estimate.entrants)}.")
    for number in estimate.leaves_unfinished:
        terminal.announce(
            f"This starts afresh. Run {number} is unfinished, and goes on only with the entrants, limits and "
            "repetitions that it had.",
            "yellow",
        )
    if estimate.reruns:
        terminal.announce(
            f"Already measured: {format_list(list(estimate.reruns))}. The newer run counts; both are disclosed."
        )
    for sentence in estimate.cost_in_words:
        terminal.announce(sentence)
    if estimate.credits or estimate.balance:
        terminal.announce(f"Credits, for sandboxes: {estimate.credits:,} of the {estimate.balance:,} that you have.")
    if estimate.quota:
        terminal.announce(f"Quota: {estimate.quota:,} of the {estimate.quota_left:,} public attempts left this month.")
    terminal.announce(
        f"With {estimate.tasks} tasks, the interval at 50% is about {estimate.interval_width / 1e4:.0f} points wide, "
        "so a smaller gap between two entrants is likely to show as a tie."
    )


def pilot(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> int:
    """Finds what an attempt costs, for each entrant of which that is not known. Returns what it spent."""
    plan = pilots.plan_pilot(member, version, order)
    if not plan.field:
        return 0
    orders.require_keys(member.workspace, plan.field)
    terminal.announce(plan.in_words)
    if not confirmed:
        terminal.confirm("Start the pilot?")
    before = pilots.uncounted_spending(version)
    probes = pilots.start_pilot(member, version, replace(order, confirmed=plan.terms))
    wait(terminal, "Piloting", probes)
    spent = pilots.uncounted_spending(version) - before
    terminal.announce(f"The pilot cost {format_dollars(spent)}.")
    if failed := probes.exclude(state=JobState.DONE).first():
        raise Refusal(Code.PILOT_FAILED, f"The pilot of {failed.setup.facts.name} failed. {failed.error}")
    return spent


def run(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> str:
    """Returns why the run is not whole, if it is not."""
    estimate = estimates.estimate_run(member, version, order)
    if estimate.missing_keys:
        orders.require_keys(member.workspace, orders.resolve_order(version, order))
    show_estimate(terminal, estimate)
    for caution in hooks.collect_run_warnings(version, estimate.entrants):
        terminal.announce(caution, "yellow")
    ledger.require_balance(member.workspace, estimate.credits)
    billing.require_quota(member.workspace, estimate.quota or 0)
    budgets.require_room(estimate.budget_microdollars, estimate.least_budget_microdollars)
    if not confirmed:
        terminal.confirm("Start?")
    return see_through(terminal, member, launcher.start_run(member, version, order))


def see_through(terminal: Terminal, member: Member, started: Run) -> str:
    """Returns why the run is not whole, if it is not."""
    is_paid = started.entrants.exclude(key_variable="").exists()
    try:
        wait(terminal, "Qualifying", started.probes())
        if not started.probes().filter(state=JobState.PAUSED).exists():
            wait(terminal, "Running", started.attempts())
    except KeyboardInterrupt:
        # Or the next worker to start would go on spending.
        if is_paid:
            launcher.pause_run(member, started)
        raise
    if is_paid and not started.version.evaluation:
        terminal.announce(f"Model cost of this run so far: {format_dollars(started.spent())}.")
    return _trouble(started)


def _trouble(run: Run) -> str:
    attempts = run.attempts()
    if why := run.pause_reason():
        step = " Run it again with a higher --budget." if why == budgets.BUDGET_SPENT else ""
        return f"The run is paused. {why}{step}"
    if attempts.filter(state=JobState.CANCELLED).exists():
        return "The run was cancelled. Run the same command to resume it."
    if lost := attempts.filter(state=JobState.FAILED).last():
        number = format_count(attempts.filter(state=JobState.FAILED).count(), "attempt")
        return (
            f"{number} gave no result. The last error: {lost.error}\nOnce that is mended, the same command tries again."
        )
    return ""


def report(terminal: Terminal, version: Version) -> JsonFields:
    standings = version_scores.load_standings(version)
    board = figures.Leaderboard(standings.results, standings.entrants)
    terminal.say(f"\n{version}", "bold")
    terminal.table(
        ["Rank", "Entrant", "Score", "95% interval", "Passed", "Per solve", "Time"], map(_cells, board.lines)
    )
    for line in board.lines:
        if line.notes:
            terminal.say(f"{line.label}: {'. '.join(line.notes)}.", "dim")
    terminal.say(
        f"{board.conclusion} {board.basis if standings.results.ranked else ''}" if board.lines else "No run yet."
    )
    for sentence in (*map(str, board.matches), *board.calibration):
        terminal.say(sentence)
    if standings.is_demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")
    results = standings.results.as_json()
    return {
        "version": version.number,
        "demo": standings.is_demo,
        "conclusion": board.conclusion,
        "entrants": [{**row.pop("counts"), **row} for row in results.pop("rows")],
        **results,
    }


def _cells(line: LeaderboardLine) -> list[str]:
    interval, counts = line.interval, line.row.counts
    score = [figures.percent(interval.score), figures.bounds(interval)] if interval else ["–", "–"]
    return [line.rank, line.label, *score, f"{counts.passed}/{counts.valid}", line.cost, line.time]
