"""Decides which host user owns the files that a bubblewrap sandbox may write."""

import os
from pathlib import Path

from django.conf import settings

from fullbench.host import processes


def unprivileged_uid() -> int | None:
    """Returns the user that runs sandboxes when Fullbench runs as root, or None when it runs as anyone else."""
    return int(settings.SANDBOX_UID) if os.geteuid() == 0 else None


def sandbox_uid() -> int:
    """Returns the host user that the processes in a sandbox run as."""
    return unprivileged_uid() or os.geteuid()


def give_to_sandbox_user(*paths: Path) -> None:
    """Makes the sandbox's user the owner of these paths and all that is under them. Follows no link."""
    if owner := unprivileged_uid():
        processes.run(["chown", "-R", "-h", "-P", f"{owner}:{owner}", *paths])
