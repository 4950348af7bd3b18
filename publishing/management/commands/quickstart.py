"""`fullbench quickstart` goes from a repository to a signed page in one command."""

from contextlib import ExitStack
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import dollars_argument
from fullbench.cli import base
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.operations import supervisor
from fullbench.operations.doctor import deployment
from fullbench.web import asgi_server
from fullbench.workspaces.local import local_member, sign_in_link
from mining import dates
from publishing.quickstart.suite_walkthrough import SuiteQuickstart
from publishing.quickstart.walkthrough import Quickstart


class Command(base.Command):
    help = "Do everything, from a repository to a signed page."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repositories",
            metavar="REPO",
            nargs="*",
            help="several make a suite; default: a small sample, with --scripted",
        )
        parser.add_argument("--since", metavar="DATE", help="default: a year before the window's end")
        parser.add_argument("--until", metavar="DATE", help="default: leave the window open")
        parser.add_argument(
            "--budget", metavar="USD", type=dollars_argument, help="run the latest window that fits this"
        )
        parser.add_argument("--scripted", action="store_true", help="run the real clients on made-up models, for free")
        parser.add_argument("--port", type=base.whole_number(0, 65535), help="default: 8000, or else any free one")
        parser.add_argument("--no-serve", action="store_true", help="do not start the site")
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask before running real models")

    def act(self, **options: Any) -> None:
        since = dates.parse_date(options["since"]) if options["since"] else None
        until = dates.parse_date(options["until"]) if options["until"] else None
        deployment.require_keys()
        repositories = options["repositories"]
        quickstart: Quickstart | SuiteQuickstart
        if len(repositories) > 1:
            quickstart = SuiteQuickstart(self.terminal, local_member(), repositories, since, until)
        else:
            quickstart = Quickstart(self.terminal, local_member(), next(iter(repositories), None), since, until)
        with ExitStack() as stack:
            if not options["no_serve"]:
                stack.enter_context(asgi_server.serve_in_thread(self._listen(options["port"])))
                self.terminal.announce(f"Watch it happen (this link signs you in, once): {sign_in_link()}\n")
            self.terminal.result(quickstart.run(options["scripted"], options["budget"], options["yes"]))
            if not options["no_serve"]:
                self.terminal.announce(f"\nOpen {quickstart.url()}\nStop the site with Ctrl-C.", "bold")
                supervisor.run_until_stopped()

    def _listen(self, port: int | None) -> Any:
        """Returns a socket that listens on 127.0.0.1, on which the quickstart serves the site.

        If `port` is None, it tries the site's default port, and falls back to any free port.
        """
        try:
            return site.listen("127.0.0.1", site.DEFAULT_PORT if port is None else port)
        except Refusal:
            if port is not None:
                raise
            return site.listen("127.0.0.1", 0)
