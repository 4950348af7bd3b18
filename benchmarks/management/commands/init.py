"""`fullbench init`, which writes a checkout's .fullbench folder."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, ci_files, starter_files, tasks
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Write .fullbench/ in a checkout: a private benchmark's settings, and a first evaluation."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "path", metavar="PATH", nargs="?", default=".", help="default: the checkout that you are in"
        )
        parser.add_argument(
            "--ci", choices=list(ci_files.PATHS), help="also write a workflow that runs `fullbench compare`"
        )

    def act(self, **options: Any) -> base.JsonFields:
        start = Path(options["path"]).expanduser()
        root = checkouts.find_root(start) if start.is_dir() else None
        if not root:
            raise Refusal(Code.NOT_A_REPOSITORY, f"{start.resolve()} is not in a git checkout.", "Run this in one.")
        folder = root / checkouts.FOLDER
        # Once there are settings, `mine` shows what they lack.
        had_settings = bool(checkouts.find_settings_file(root))
        proposal = "" if had_settings else starter_files.propose_for_checkout(root)
        written = starter_files.initialize_checkout(local_member(), root, proposal)
        if options["ci"]:
            written.append(ci_files.write_workflow(root, options["ci"]))
        for path in written:
            self.terminal.say(f"Wrote {checkouts.display_path(path)}")
        if options["ci"]:
            self.terminal.say(ci_files.ADVICE[options["ci"]])
            self.terminal.say("Make its EVALUATION one with a real model, since a scripted one ignores agent files.")
        if not written:
            self.terminal.say(
                f"{checkouts.display_path(folder)} is there already. Only its schemas were written again."
            )
        if not had_settings and not starter_files.has_recipe(root):
            self.terminal.say("No recipe suits this repository, so first fill in `commands` in benchmark.yaml.")
        tasks.show_proposal(self.terminal, proposal)
        self.terminal.next("fullbench mine" if root == checkouts.find_root() else f"cd {root} && fullbench mine")
        return {"folder": str(folder), "written": list(map(str, written)), "proposed_settings": proposal or None}
