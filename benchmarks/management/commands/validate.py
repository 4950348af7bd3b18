"""`fullbench validate`, which checks that each task's tests can tell a fix from no fix."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.tasks.models import Task, Validity
from fullbench.cli.base import JsonFields, whole_number


class Command(BenchmarkCommand):
    help = "Prepare each task, prove it valid, and grade it."
    name_is_optional = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--commit", metavar="SHA", action="extend", nargs="+", help="only these, with each check's log"
        )
        parser.add_argument(
            "--limit",
            metavar="N",
            type=whole_number(1, 10**6),
            help="at most this many: oldest first, and those whose spec leaks last",
        )

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        named_tasks = [self.get_task(sha) for sha in options["commit"]] if options["commit"] else None
        tasks.validate(self.terminal, self.member, self.benchmark, named_tasks, options["limit"])
        validated = list(Task.objects.in_window(self.benchmark).exclude(validation=None))
        if named_tasks:
            validated = [task for task in validated if task in named_tasks]
            for task in validated:
                self._show_checks(task)
        tasks.show_validations(self.terminal, self.benchmark, validated)
        if not named_tasks and any(task.validity == Validity.INVALID for task in validated):
            self.terminal.say(f"To see a task's logs: fullbench validate {self.benchmark} --commit SHA", "dim")
        return {"tasks": [tasks.validation_fields(task) for task in validated]}

    def _show_checks(self, task: Task) -> None:
        assert task.validation
        self.terminal.say(f"{task}  {task.commit.subject}", "bold")
        for check in task.validation.checks:
            self.terminal.say(f"  {check['name']:<18}{check['result']:<16}{check['summary']}")
        if check := task.validation.failed_check:
            self.terminal.say(f"\n{check['log']}")
        self.terminal.say()
