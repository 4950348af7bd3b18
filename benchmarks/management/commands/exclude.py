"""`fullbench exclude`, which leaves a commit out of later versions."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.versions import task_selection
from benchmarks.tasks import exclusions
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Leave a commit out of later versions, for a reason that is published."
    names_a_commit = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--reason", metavar="TEXT", help="10 to 500 characters")
        choice.add_argument("--undo", action="store_true", help="take the exclusion back")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        task = self.get_task(options["sha"])
        if options["undo"]:
            exclusions.include_commit(self.member, task)
            self.terminal.say(f"{task} is not excluded.")
        else:
            exclusions.exclude_commit(self.member, task, options["reason"])
            self.terminal.say(f"{task} will be left out of later versions: {task.exclusion}")
        # The JSON has the tasks and the exclusions as the next version would have them.
        selection = task_selection.select_tasks(self.benchmark)
        return {
            "sha": task.commit.sha,
            "version": None,
            "tasks": [{"sha": ready.commit.sha} for ready in selection.ready],
            "exclusions": selection.exclusions_as_json(),
        }
