"""`fullbench login`, which signs this machine in to a server that its runs are then sent to."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.evaluations.sync import sender
from fullbench.cli import base, files


class Command(base.Command):
    help = "Have finished runs go to a workspace on a server too, or show where they go."

    def add_arguments(self, parser: CommandParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument(
            "server", metavar="URL", nargs="?", help="its address; an API token is read from standard input"
        )
        choice.add_argument("--out", action="store_true", help="forget the server and the token")

    def act(self, **options: Any) -> base.JsonFields:
        if options["out"]:
            sender.log_out()
        elif options["server"]:
            server = sender.parse_server_url(options["server"])
            prompt = f"An API token of {server}, with the write scope (not shown): "
            sender.log_in(server, files.read_secret(prompt))
        if login := sender.current_login():
            self.terminal.say(
                f"Finished runs go to {login.workspace} at {login.server}: outcomes, costs and setups, and no code."
            )
        else:
            self.terminal.say("Runs stay on this machine. `fullbench login URL` sends them to a server too.")
        return {"server": login and login.server, "workspace": login and login.workspace}
