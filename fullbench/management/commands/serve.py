from typing import Any

from fullbench.jobs import restores
from fullbench.management.commands import web
from fullbench.operations import working


class Command(web.Command):
    help = "Run the site and the workers."

    def act(self, **options: Any) -> None:
        restores.require_not_replaced()
        super().act(**options)

    def until_stopped(self) -> None:
        working.until_stopped()
