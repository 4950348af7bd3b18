"""Runs a test process, hands over its output line by line, and kills it if it falls silent. Runs in a sandbox."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

_POLL_SECONDS = 0.05
# How long to go on reading after the process has ended, if a process that it left behind keeps writing.
_DRAIN_SECONDS = 1.0
# A longer line is handed over in pieces.
_MAX_LINE_BYTES = 2**20


class Ending(NamedTuple):
    """How a watched process ended."""

    # It is negative if a signal ended the process.
    exit_code: int
    timed_out: bool


def run_watched(
    argv: Sequence[str],
    on_line: Callable[[str], bool | None],
    silence_seconds: float,
    cwd: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> Ending:
    """Runs a command, and calls `on_line` with each line of its standard output and error, without the newline.

    The command is killed once it has shown no progress for `silence_seconds`. Every line is progress unless `on_line`
    returns False for it, so a test that prints in an endless loop can be stopped too. `variables` are added to this
    process's own. Whatever is left of the command's process group is killed at the end.
    """
    with subprocess.Popen(
        argv,
        cwd=cwd,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            timed_out = not _follow(process, on_line, silence_seconds)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    return Ending(process.returncode, timed_out)


def _follow(process: subprocess.Popen[bytes], on_line: Callable[[str], bool | None], silence_seconds: float) -> bool:
    """Hands over a process's output until the process ends. Returns False if it showed no progress for too long."""
    assert process.stdout
    pipe = process.stdout.fileno()
    pending = b""
    deadline = time.monotonic() + silence_seconds
    has_ended = False
    while time.monotonic() < deadline:
        if not has_ended and process.poll() is not None:
            has_ended = True
            deadline = time.monotonic() + _DRAIN_SECONDS
        if not select.select([pipe], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
            if has_ended:
                break
            continue
        chunk = os.read(pipe, 2**20)
        if not chunk:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
                has_ended = True
            break
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > _MAX_LINE_BYTES:
            lines.append(pending)
            pending = b""
        progress = [on_line(line.decode(errors="replace")) is not False for line in lines]
        if any(progress) and not has_ended:
            deadline = time.monotonic() + silence_seconds
    if pending:
        on_line(pending.decode(errors="replace"))
    return has_ended
