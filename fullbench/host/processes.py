"""Starts processes on the host. Code from a repository or an agent is never run here, but in a sandbox."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from fullbench.errors import Fault
from fullbench.util import interrupts
from fullbench.util.text import tail

Stream = int | IO[bytes] | None


class ProcessFailed(Fault):
    """A program that exited with a status other than 0."""

    def __init__(self, program: str, stderr: bytes) -> None:
        self.stderr = tail(stderr, 2000)
        super().__init__(f"{program} failed: {self.stderr}")


def start(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.PIPE,
    stderr: Stream = subprocess.PIPE,
    pass_fds: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Starts a program in a new process session, and returns the process. Raises `Fault` if it cannot be started.

    The new session keeps Ctrl-C from reaching the program, whose exit could otherwise be mistaken for a real result.
    """
    try:
        return subprocess.Popen(
            argv,
            env=env,
            cwd=cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
            umask=0o022,
        )
    except OSError as error:
        raise Fault(f"{argv[0]} could not be started: {error.strerror}.") from error


def kill(process: subprocess.Popen[bytes]) -> None:
    """Kills a process with its whole process group, and waits for it."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run(
    argv: Sequence[str | Path],
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    seconds: float = 3600,
) -> bytes:
    """Runs a program on the host, outside any sandbox, and returns its standard output.

    Raises `ProcessFailed` if its exit status is not 0. Raises `Fault` if it cannot be started, is killed by a signal,
    or runs for longer than `seconds`. The program is killed if it times out or the caller is interrupted.
    """
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as stdin_file:
        stdin_file.write(stdin)
        stdin_file.seek(0)
        process = start(argv, env=env, cwd=cwd, stdin=stdin_file)
    with process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=0.2)
                    break
                interrupts.check()
                if time.monotonic() > deadline:
                    raise Fault(f"{argv[0]} did not finish in {seconds:g} seconds.")
        except BaseException:
            kill(process)
            raise
    if process.returncode < 0:
        raise Fault(f"{argv[0]} was killed by signal {-process.returncode}.")
    if process.returncode:
        raise ProcessFailed(str(argv[0]), stderr or stdout)
    return stdout
