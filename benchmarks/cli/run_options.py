"""The options that `fullbench run` and `fullbench pilot` share, and their dry run, which only prints an estimate."""

import shlex
from argparse import ArgumentParser
from typing import Any

from benchmarks.cli import runs
from benchmarks.cli.base import dollars_argument, split_commas
from benchmarks.runs.launch import estimates
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.version_plan import plan_run
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.util.text import format_exact_dollars
from fullbench.workspaces.models import Member


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--entrant",
        metavar="CLIENT:MODEL",
        required=True,
        action="extend",
        nargs="+",
        help="such as codex:gpt-6.2-sol; `reference` and `nothing` are entrants too",
    )
    parser.add_argument("--repetitions", metavar="K", type=int, help="1 to 10; default: the fewest that a page needs")
    parser.add_argument(
        "--budget",
        metavar="USD",
        type=dollars_argument,
        help="pause the run at this model cost; default: 100, or as much as --limit allows",
    )
    parser.add_argument(
        "--limit", metavar="USD", type=dollars_argument, help="end each attempt at this model cost; default: 20"
    )
    parser.add_argument("--dry-run", action="store_true", help="only show the estimate, and spend nothing")
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")


def parse_order(options: dict[str, Any]) -> Order:
    return Order(split_commas(options["entrant"]), options["repetitions"], options["budget"], options["limit"])


def format_command(command_name: str, version: Version, order: Order) -> str:
    """Returns the `fullbench run` or `fullbench pilot` command line that makes the request in `order`.

    The command line gives the requested entrants, repetitions, budget and cost limit per attempt.
    """
    argv = ["fullbench", command_name, version.benchmark.name, "--entrant", *order.entrants]
    if order.repetitions:
        argv += ["--repetitions", str(order.repetitions)]
    if order.budget:
        argv += ["--budget", format_exact_dollars(order.budget)]
    if order.limit:
        argv += ["--limit", format_exact_dollars(order.limit)]
    return shlex.join(argv)


def show_dry_run(terminal: Terminal, member: Member, version: Version, order: Order) -> JsonFields:
    """Prints the estimated cost of a requested run without starting anything, and returns the fields for `--json`."""
    plan = plan_run(member, version, order)
    runs.show_estimate(terminal, plan)
    runs.show_obstacles(terminal, plan)
    entrants = [
        {"name": setup.name, "scheduled": plan.attempts_per_entrant, "valid": 0, "passed": 0, "rank": None}
        for setup in plan.setups
    ]
    return {"version": version.number, "estimate": estimates.build_estimate(plan).as_json(), "entrants": entrants}
