"""`fullbench worker`: runs background jobs, with no web server."""

from typing import Any

from fullbench.cli import base
from fullbench.jobs import lanes, restore_guard
from fullbench.jobs.kinds import Lane
from fullbench.operations import supervisor
from fullbench.operations.doctor import deployment
from fullbench.util.text import format_count


class Command(base.Command):
    help = "Run the workers alone."
    is_service = True

    def act(self, **options: Any) -> None:
        deployment.require_keys()
        restore_guard.require_not_replaced()
        slots = {lane: lanes.slots(lane) for lane in Lane}
        self.terminal.say_or_log(f"Working, with {format_count(slots[Lane.SANDBOX], 'slot')}. Stop with Ctrl-C.")
        self.terminal.result({"slots": slots})
        supervisor.run_until_stopped()
        self.terminal.say_or_log("The worker has stopped.")
