"""Decides which host user owns the files that a bubblewrap sandbox may write."""

import os
from pathlib import Path

from django.conf import settings

from fullbench.host import processes


def unprivileged_uid() -> int | None:
    """Returns the id of the user that runs sandboxes if Fullbench runs as root, and otherwise None."""
    return int(settings.SANDBOX_UID) if os.geteuid() == 0 else None


def sandbox_uid() -> int:
    """Returns the id of the host user that the processes in a bubblewrap sandbox run as."""
    return unprivileged_uid() or os.geteuid()


def give_to_sandbox_user(*paths: Path) -> None:
    """Makes the sandbox's user the owner of these paths and all that is under them, following no link.

    Does nothing unless Fullbench runs as root, since sandboxes otherwise run as the current user.
    """
    if owner := unprivileged_uid():
        processes.run(["chown", "-R", "-h", "-P", f"{owner}:{owner}", *paths])
