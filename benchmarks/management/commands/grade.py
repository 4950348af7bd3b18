"""`fullbench grade`, which grades a patch against a task."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand, finish_free_validations
from benchmarks.tasks import interactive
from benchmarks.tasks.grading import grader, patch_input
from benchmarks.tasks.grading.grader import Outcome
from fullbench.cli import files
from fullbench.cli.base import JsonFields
from fullbench.util.text import format_list


class Command(BenchmarkCommand):
    help = "Grade any patch, as an attempt's would be."
    names_a_commit = True
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--patch", metavar="FILE", required=True, help="against the commit's parent; - for stdin")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        task = self.get_task(options["sha"])
        patch = files.read_bytes(options["patch"], patch_input.MAX_PATCH_BYTES)
        finish_free_validations(self.terminal, self.benchmark, task)
        # The task is read again, since it may have just been validated.
        task = self.get_task(task.commit.sha)
        verdict = interactive.grade_patch(self.member, task, patch)
        if verdict.outcome == Outcome.FAILED and verdict.log:
            self.terminal.say(f"{verdict.log}\n{grader.explain_canary(verdict.log)}".rstrip() + "\n", "dim")
        self.terminal.say(f"{verdict.outcome}: {grader.REASON_DESCRIPTIONS[verdict.reason]}.", "bold")
        if verdict.failed_tests:
            self.terminal.say(f"Not passed: {format_list(list(verdict.failed_tests), 5)}")
        if verdict.dropped_paths:
            self.terminal.say(f"Dropped, as protected: {format_list(list(verdict.dropped_paths), 20)}")
        return {"sha": task.commit.sha, **verdict.as_json(), "reason": verdict.reason or None}
