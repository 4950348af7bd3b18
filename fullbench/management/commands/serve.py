"""`fullbench serve`: runs the web server and a worker in one process."""

from typing import Any

from fullbench.jobs import restore_guard
from fullbench.management.commands import web
from fullbench.operations import supervisor


class Command(web.Command):
    help = "Run the site and the workers."

    def act(self, **options: Any) -> None:
        restore_guard.require_not_replaced()
        super().act(**options)

    def run_until_stopped(self) -> None:
        supervisor.run_until_stopped()
