"""Sandboxes that outlived their bubblewrap.

Its --die-with-parent reaches a sandbox only once that is set up. If a worker dies before then, the sandbox is left.
"""

from contextlib import suppress
from pathlib import Path

import psutil


def end(marker: str) -> None:
    """Ends those that have this among their arguments."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if marker in process.cmdline() and _is_first_in_a_namespace(pid) and not _is_held(process):
                process.kill()


def _is_first_in_a_namespace(pid: int) -> bool:
    lines = Path(f"/proc/{pid}/status").read_bytes().splitlines()
    pids = next((line.split()[1:] for line in lines if line.startswith(b"NSpid:")), [])
    return len(pids) > 1 and pids[-1] == b"1"


def _is_held(process: psutil.Process) -> bool:
    return psutil.Process(process.ppid()).name() == "bwrap"
