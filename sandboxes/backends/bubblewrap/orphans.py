"""Kills sandboxes that have outlived their bubblewrap process.

bubblewrap's --die-with-parent reaches a sandbox only once that is set up. If a worker dies earlier, the sandbox stays.
"""

from contextlib import suppress
from pathlib import Path

import psutil


def kill_orphans(marker: str) -> None:
    """Kills each first process of a PID namespace that has `marker` among its arguments and no bubblewrap parent."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if marker in process.cmdline() and _is_first_in_a_namespace(pid) and not _parent_is_bubblewrap(process):
                process.kill()


def _is_first_in_a_namespace(pid: int) -> bool:
    lines = Path(f"/proc/{pid}/status").read_bytes().splitlines()
    pids = next((line.split()[1:] for line in lines if line.startswith(b"NSpid:")), [])
    return len(pids) > 1 and pids[-1] == b"1"


def _parent_is_bubblewrap(process: psutil.Process) -> bool:
    return psutil.Process(process.ppid()).name() == "bwrap"
