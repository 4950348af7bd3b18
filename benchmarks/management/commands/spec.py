"""`fullbench spec`, which shows or replaces one commit's spec."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.cli.base import BenchmarkCommand, shorten
from benchmarks.tasks.models import SpecState
from benchmarks.tasks.specs import spec_actions, statement_text
from fullbench.cli import files
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import one_line


class Command(BenchmarkCommand):
    help = "Show one commit's spec, or replace it."
    names_a_commit = True
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--file", help="the new text, which will be public; - for standard input")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        task = self.get_task(options["sha"])
        if options["file"] is not None:
            text = files.read_text(options["file"], 4 * statement_text.MAX_SPEC_CHARACTERS)
            spec_actions.edit_spec(self.member, task, text)
        spec = task.spec
        if not spec:
            raise Refusal(Code.NO_SPEC, f"{task} has no spec yet.", f"Run `fullbench draft {self.benchmark}`.")
        # Standard output is the text alone, so that it can be saved, edited and given back.
        self.terminal.say(spec.text)
        self.terminal.note(f"\n{task}: {spec.get_origin_display()}; {tasks.describe_spec(task)}.")
        for leak in spec.leaks:
            line = spec.text.count("\n", 0, leak["start"]) + 1
            self.terminal.note(f"Line {line} {leak['message']}: {shorten(one_line(leak['text']), 100)}")
        for test, sentence in spec.trace.items():
            finding = (
                f"is asked for by: {sentence}" if sentence else "is asked for by no sentence, and does not decide."
            )
            self.terminal.note(f"{one_line(test)} {finding}")
        if spec.is_provisional:
            self.terminal.note("This draft is finished once the task is validated.")
        if spec.state == SpecState.CLEAN:
            self.terminal.note(f"Next: fullbench approve {self.benchmark} {task}")
        return {"specs": [tasks.spec_fields(task)]}
