import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.validation import running_checks
from fullbench.cli import base
from fullbench.cli.terminal import Terminal
from fullbench.errors import Refusal
from fullbench.jobs import foreground
from fullbench.jobs.models import J, JobQuerySet
from fullbench.util.text import parse_dollars
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member


class BenchmarkCommand(base.Command):
    """A command whose first argument is a benchmark's name."""

    member: Member
    benchmark: Benchmark
    names_a_commit = False
    suggests_next = True
    # In a checkout that has its settings.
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
        if self.name_is_optional:
            self.benchmark = checkouts.its_benchmark(self.member, options["name"])
        else:
            self.benchmark = Benchmark.objects.of(self.member).named(options["name"])
        fields = self.act_on_benchmark(**options)
        if self.suggests_next:
            self.terminal.next(steps.next_command(self.benchmark))
        return {"name": self.benchmark.name, **fields}

    def act_on_benchmark(self, **options: Any) -> base.JsonFields:
        raise NotImplementedError

    def task(self, sha: str) -> Task:
        return Task.objects.get_by_commit(self.benchmark, sha)


def wait(terminal: Terminal, label: str, jobs: JobQuerySet[J], detail: Callable[[], str] = str) -> None:
    with terminal.progress(label, detail) as show:
        foreground.run_until_done(jobs, show)


def wait_for_validations(terminal: Terminal, benchmark: Benchmark, jobs: JobQuerySet[Validation]) -> None:
    wait(terminal, "Validating", jobs, partial(running_checks.describe_running_checks, benchmark))


def finish_free_validations(terminal: Terminal, benchmark: Benchmark, task: Task | None = None) -> None:
    """Does the validations that an upgrade queued, of one task or of all, for a command that needs valid tasks."""
    jobs = JobQuerySet[Validation](Validation).filter(task__benchmark=benchmark, is_charged=True).unfinished()
    jobs = jobs.filter(task=task) if task else jobs
    if jobs.exists():
        terminal.note("An earlier Fullbench validated these tasks. They are validated again, free, for safer grading.")
        wait_for_validations(
            terminal,
            benchmark,
            JobQuerySet[Validation](Validation).filter(pk__in=list(jobs.values_list("pk", flat=True))),
        )


def dollars_argument(typed: str) -> int:
    try:
        return parse_dollars(typed)
    except Refusal as refusal:
        raise argparse.ArgumentTypeError(str(refusal)) from refusal


def shorten(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
