"""`fullbench enter`, which opens a shell or runs a command in the same sandbox that an agent gets for a task."""

import os
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.tasks import interactive
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Open a shell, or run a command, in the sandbox exactly as an agent gets it."
    names_a_commit = True
    suggests_next = False
    _after_dashes: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("argv", metavar="-- COMMAND", nargs="*", help="default: bash")

    def run_from_argv(self, argv: list[str]) -> None:
        # The command is taken off here, because argparse loses track of positionals that options stand between.
        end = argv.index("--") if "--" in argv else len(argv)
        self._after_dashes = argv[end + 1 :]
        super().run_from_argv(argv[:end])

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        task = self.get_task(options["sha"])
        argv = [*options["argv"], *self._after_dashes] or ["bash"]
        is_interactive = os.isatty(0) and os.isatty(1) and not options["json"]
        terminal_type = os.environ.get("TERM", "xterm") if is_interactive else ""
        result = interactive.run_in_agent_sandbox(self.member, task, argv, terminal_type, capture=options["json"])
        if result.stopped:
            self.terminal.note(f"Stopped at the sandbox's {result.stopped} limit.")
        self.exit_status = result.exit_code
        return {
            "sha": task.commit.sha,
            "exit_code": result.exit_code,
            "stdout": result.stdout.decode(errors="replace"),
            "stderr": result.stderr.decode(errors="replace"),
        }
