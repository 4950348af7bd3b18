"""Finds the widest window of recent commits whose run fits a budget."""

from datetime import date

from benchmarks.cli import runs
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.version_plan import plan_run
from benchmarks.runs.models import Version
from benchmarks.runs.versions.freezer import MIN_TASKS
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member

# A pilot is a small sample, so the rest of the budget is kept back.
_USABLE_SHARE = 0.85


def propose_start(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> date | None:
    """Returns a later first day for the benchmark's window, so that a run of the remaining tasks fits the budget.

    Returns None if the order has no budget, if it resumes a run, or if the whole version fits. It runs a pilot if the
    cost of a task is unknown, and asks for confirmation before it returns a day. Refuses if no window fits.
    """
    if not order.budget or plan_run(member, version, order).resumable_run:
        return None
    runs.run_pilot(terminal, member, version, order, confirmed)
    plan = plan_run(member, version, order)
    available = (order.budget - plan.caps.spent) * _USABLE_SHARE
    if not plan.expected_cost or plan.expected_cost <= available:
        return None

    task_cost = plan.expected_cost / plan.task_count
    task_counts = _task_counts_by_first_day(version)
    affordable_days = [day for day, count in task_counts.items() if count * task_cost <= available]
    if not affordable_days:
        shortfall = min(task_counts.values()) * task_cost - available
        needed = format_dollars(order.budget + round(shortfall / _USABLE_SHARE))
        cost = format_dollars(round(task_cost))
        message = f"A task costs about {cost}, so no window fits {format_dollars(order.budget)}."
        raise Refusal(Code.BUDGET_TOO_SMALL, message, f"The smallest needs a budget of about {needed}.")

    since = min(affordable_days)
    window_cost = format_dollars(round(task_counts[since] * task_cost))
    terminal.announce(
        f"All {plan.task_count} tasks would cost about {format_dollars(plan.expected_cost)}. The window from "
        f"{since} has {format_count(task_counts[since], 'task')}, at about {window_cost}, which fits."
    )
    if not confirmed:
        terminal.confirm("Use that window?")
    return since


def _task_counts_by_first_day(version: Version) -> dict[date, int]:
    """Returns how many tasks a window would have for each possible first day, leaving out windows with too few."""
    days = [moment.date() for moment in version.tasks.values_list("task__commit__committed_at", flat=True)]
    counts = {first_day: sum(day >= first_day for day in days) for first_day in set(days)}
    return {first_day: count for first_day, count in counts.items() if count >= MIN_TASKS}
