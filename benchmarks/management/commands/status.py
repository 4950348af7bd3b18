from dataclasses import asdict
from typing import Any

from django.conf import settings

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from fullbench.cli import base
from fullbench.operations import install
from fullbench.workspaces.local import find_local_member


class Command(base.Command):
    help = "Show where things stand and what to try next. It changes nothing."
    needs_database = False

    def act(self, **options: Any) -> base.JsonFields:
        is_installed = install.is_installed()
        if is_installed and not install.is_current():
            return self._nothing_to_show(
                "The database is from an earlier release; any other command updates it.", "serve"
            )
        member = find_local_member() if is_installed else None
        if not member or not (benchmarks := list(Benchmark.objects.of(member))):
            return self._nothing_to_show(f"There are no benchmarks yet in {settings.DATA_DIR}.", "quickstart")
        listed = []
        for benchmark in benchmarks:
            progress = steps.all_steps(benchmark)
            command = steps.next_command(benchmark, progress)
            self.terminal.say(f"{benchmark}  {benchmark.source}", "bold")
            for step in progress:
                self.terminal.say(f"  {step.name:<10}{step.state:<9}{step.summary}  {step.url}".rstrip())
            self.terminal.say(f"  Next: {command}\n" if command else "")
            about = {"name": benchmark.name, "repository": benchmark.source.repository}
            listed.append({**about, "steps": list(map(asdict, progress)), "next": command})
        if not (command := next((str(each["next"]) for each in reversed(listed) if each["next"]), "")):
            command = "fullbench serve"
            self.terminal.say(f"Next: {command}", "bold")
        return {"benchmarks": listed, "next": command}

    def _nothing_to_show(self, why: str, command: str) -> base.JsonFields:
        self.terminal.say(f"{why} See `fullbench --help` for the commands.")
        self.terminal.next(f"fullbench {command}")
        return {"benchmarks": [], "next": f"fullbench {command}"}
