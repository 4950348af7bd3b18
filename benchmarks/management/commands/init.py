from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts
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

    def act(self, **options: Any) -> base.JsonFields:
        place = Path(options["path"]).expanduser()
        if not place.is_dir() or not (checkout := checkouts.top(place)):
            raise Refusal(Code.NOT_A_REPOSITORY, f"{place.resolve()} is not in a git checkout.", "Run this in one.")
        written = checkouts.initialise(local_member(), checkout)
        for path in written:
            self.terminal.say(f"Wrote {checkouts.shown(path)}")
        if not written:
            self.terminal.say(
                f"{checkouts.shown(checkout / checkouts.FOLDER)} is there already. Only its schemas were written again."
            )
        self.terminal.next("fullbench mine" if checkout == checkouts.top() else f"cd {checkout} && fullbench mine")
        return {"folder": str(checkout / checkouts.FOLDER), "written": list(map(str, written))}
