"""`fullbench sync`, which sends finished runs to the server that this machine is signed in to."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.evaluations.sync import sender
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Send the finished runs that the server still lacks."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--all", action="store_true", help="those from before the login too")

    def act(self, **options: Any) -> base.JsonFields:
        login = sender.current_login()
        if not login:
            raise Refusal(Code.NOT_LOGGED_IN, "This machine sends its runs nowhere.", "Run `fullbench login URL`.")
        member = local_member()
        sent = []
        for run, url in sender.send_runs(member, login, options["all"]):
            self.terminal.say(f"Sent {run}: {url}")
            sent.append({"benchmark": run.version.benchmark.name, "run": run.number, "url": url})
        if not sent:
            self.terminal.say("Nothing is waiting.")
        if earlier := len(sender.unsent_runs(member, login, include_earlier=True)):
            self.terminal.say(f"--all would send {format_count(earlier, 'run')} from before the login.")
        return {"server": login.server, "sent": sent}
