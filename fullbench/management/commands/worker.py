from typing import Any

from fullbench.cli import base
from fullbench.jobs import lanes, restores
from fullbench.jobs.kinds import LANES
from fullbench.operations import deploying, working
from fullbench.text import count


class Command(base.Command):
    help = "Run the workers alone."
    is_service = True

    def act(self, **options: Any) -> None:
        deploying.require_keys()
        restores.require_not_replaced()
        slots = {lane: lanes.slots(lane) for lane in LANES}
        self.terminal.tell_operator(f"Working, with {count(slots['sandbox'], 'slot')}. Stop with Ctrl-C.")
        self.terminal.result({"slots": slots})
        working.until_stopped()
        self.terminal.tell_operator("The worker has stopped.")
