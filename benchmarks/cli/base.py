"""The base class of the commands that act on one benchmark, and the helpers that the commands share."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.runs.setups.resolver import normalize_name
from benchmarks.suites.actions import find_suite, find_suite_or_benchmark
from benchmarks.suites.models import Membership, Suite
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.validation import running_checks
from fullbench.cli import base
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import foreground
from fullbench.jobs.models import J, JobQuerySet
from fullbench.util.text import format_list, parse_dollars
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member


class BenchmarkCommand(base.Command):
    """A command whose first argument is a benchmark's name. Subclasses define `act_on_benchmark`."""

    member: Member
    benchmark: Benchmark
    # If true, a commit follows the name.
    names_a_commit = False
    # If true, the output ends with the benchmark's next step.
    suggests_next = True
    # If true, the name may be left out in a checkout that has a .fullbench folder.
    name_is_optional = False

    def add_arguments(self, parser: CommandParser) -> None:
        if self.name_is_optional:
            parser.add_argument("name", metavar="NAME", nargs="?", help="the benchmark; default: this checkout's")
        else:
            parser.add_argument("name", metavar="NAME", help="the benchmark")
        if self.names_a_commit:
            parser.add_argument("sha", metavar="SHA", help="the commit's first digits, or its pull request's number")

    def act(self, **options: Any) -> base.JsonFields:
        self.member = local_member()
        if suite := find_suite(self.member, options["name"] or ""):
            members = format_list([each.benchmark.name for each in suite.current_members()])
            raise Refusal(
                Code.USAGE, f"{suite} is a suite, and this command takes one benchmark.", f"It has: {members}."
            )
        if self.name_is_optional:
            self.benchmark = checkouts.find_benchmark(self.member, options["name"])
        else:
            self.benchmark = Benchmark.objects.of(self.member).named(options["name"])
        fields = self.act_on_benchmark(**options)
        if self.suggests_next:
            self.terminal.next(prefer_suite_command(self.benchmark, steps.next_command(self.benchmark)))
        return {"name": self.benchmark.name, **fields}

    def act_on_benchmark(self, **options: Any) -> base.JsonFields:
        """Does the command's work on `self.benchmark`, prints the result, and returns the fields for `--json`."""
        raise NotImplementedError

    def get_task(self, sha: str) -> Task:
        return Task.objects.get_by_commit(self.benchmark, sha)


class SuiteOrBenchmarkCommand(base.Command):
    """A command whose first argument is the name of a benchmark or of a suite. Subclasses define `act_on_subject`."""

    member: Member
    subject: Benchmark | Suite

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the benchmark or the suite")

    def act(self, **options: Any) -> base.JsonFields:
        self.member = local_member()
        self.subject = find_suite_or_benchmark(self.member, options["name"])
        return {"name": self.subject.name, **self.act_on_subject(**options)}

    def act_on_subject(self, **options: Any) -> base.JsonFields:
        """Does the command's work on `self.subject`, prints the result, and returns the fields for `--json`."""
        raise NotImplementedError


def prefer_suite_command(benchmark: Benchmark, command: str) -> str:
    """Returns the suite's next command in place of one that would freeze, run or publish its member alone."""
    if not command.startswith(("fullbench freeze", "fullbench run", "fullbench publish")):
        return command
    membership = Membership.objects.filter(benchmark=benchmark, dropped_at=None).last()
    if not membership:
        return command
    suite = membership.suite
    return f"fullbench refresh {suite}" if suite.first_run_at else f"fullbench suite build {suite}"


def wait_for_jobs(terminal: Terminal, label: str, jobs: JobQuerySet[J], detail: Callable[[], str] = str) -> None:
    """Runs the given jobs in this process, beside any running worker, and shows progress until all have ended."""
    with terminal.progress(label, detail) as show_progress:
        foreground.run_until_done(jobs, show_progress)


def wait_for_validations(terminal: Terminal, benchmark: Benchmark, jobs: JobQuerySet[Validation]) -> None:
    wait_for_jobs(terminal, "Validating", jobs, partial(running_checks.describe_running_checks, benchmark))


def finish_free_validations(terminal: Terminal, benchmark: Benchmark, task: Task | None = None) -> None:
    """Runs and waits for the benchmark's unfinished validations that need no new charge. Does nothing if it has none.

    An upgrade of Fullbench queues such validations, to check tasks again for free. A command calls this if it needs
    valid tasks. It covers the given task, or by default every task of the benchmark.
    """
    validations = JobQuerySet[Validation](Validation)
    queued = validations.filter(task__benchmark=benchmark, is_charged=True).unfinished()
    if task:
        queued = queued.filter(task=task)
    if ids := list(queued.values_list("pk", flat=True)):
        terminal.note("An earlier Fullbench validated these tasks. They are validated again, free, for safer grading.")
        wait_for_validations(terminal, benchmark, validations.filter(pk__in=ids))


def dollars_argument(typed: str) -> int:
    """Parses an option's amount of US dollars into microdollars, for argparse."""
    try:
        return parse_dollars(typed)
    except Refusal as refusal:
        raise argparse.ArgumentTypeError(str(refusal)) from refusal


def split_commas(arguments: list[str] | None) -> list[str]:
    """Returns the values of an option that takes several, which may also be joined by commas."""
    return [value for argument in arguments or () for value in argument.split(",") if value.strip()]


def split_setup(typed: str) -> tuple[str, str]:
    """Splits a setup that was typed as TOOL:MODEL into the client's standard name and the model's name.

    The model's name keeps its upper and lower case.
    """
    return normalize_name(typed).partition(":")[0], typed.partition(":")[2].strip()


def shorten(text: str, max_length: int = 60) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
