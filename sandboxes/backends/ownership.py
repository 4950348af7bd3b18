"""Who owns, on the host, the files that a bubblewrap sandbox may write."""

import os
from pathlib import Path

from django.conf import settings

from fullbench.host import processes


def other_user() -> int | None:
    """Root hands its sandboxes to another user. Anyone else keeps them."""
    return int(settings.SANDBOX_UID) if os.geteuid() == 0 else None


def uid() -> int:
    return other_user() or os.geteuid()


def hand_over(*trees: Path) -> None:
    if owner := other_user():
        processes.run(["chown", "-R", "-h", "-P", f"{owner}:{owner}", *trees])
