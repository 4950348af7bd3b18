from typing import Any

from django.core.management.base import CommandParser

from benchmarks.tasks import grading, trying
from benchmarks.terminal.base import BenchmarkCommand, finish_free_validations
from fullbench.cli import files
from fullbench.cli.base import Fields
from fullbench.text import some


class Command(BenchmarkCommand):
    help = "Grade any patch, as an attempt's would be."
    names_a_commit = True
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--patch", metavar="FILE", required=True, help="against the commit's parent; - for stdin")

    def act_on_benchmark(self, **options: Any) -> Fields:
        task, patch = self.task(options["sha"]), files.read_bytes(options["patch"], grading.MOST_PATCH_BYTES)
        finish_free_validations(self.terminal, self.benchmark, task)
        verdict = trying.grade_patch(self.member, self.task(task.commit.sha), patch)
        if verdict.outcome == "failed" and verdict.log:
            self.terminal.say(f"{verdict.log}\n{grading.about_log(verdict.log)}".rstrip() + "\n", "dim")
        self.terminal.say(f"{verdict.outcome}: {grading.REASONS[verdict.reason]}.", "bold")
        if verdict.failed_tests:
            self.terminal.say(f"Not passed: {some(list(verdict.failed_tests), 5)}")
        if verdict.dropped_paths:
            self.terminal.say(f"Dropped, as protected: {some(list(verdict.dropped_paths), 20)}")
        return {"sha": task.commit.sha, **verdict.as_json(), "reason": verdict.reason or None}
