"""Runs bubblewrap, and holds what is inside to its limits on time, output, memory and disk."""

import json
import os
import select
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from fullbench.host import processes
from fullbench.util import interrupts
from fullbench.util.text import tail
from sandboxes.protocol import MB, RESERVE_MB, Command, CommandResult, Limits, SandboxFault, StopReason


class Watchdog:
    def __init__(self, limits: Limits, folders: list[Path], owner: int | None) -> None:
        self._limits = limits
        self._folders = folders
        self._owner = owner
        self._received: dict[int, bytearray] = {}
        self._open: set[int] = set()
        self._next_look = 0.0

    def run(
        self, argv: Callable[[list[str]], list[str]], command: Command, pass_fds: Sequence[int], attached: bool
    ) -> CommandResult:
        """`argv` is given the options that make bubblewrap report its status."""
        with ExitStack() as ours:
            with ExitStack() as theirs:
                (status, status_end), (out, out_end), (err, err_end) = (self._pipe(ours, theirs) for _ in range(3))
                if command.output:
                    self._received[out], self._received[err] = command.output.stdout, command.output.stderr
                given = theirs.enter_context(tempfile.TemporaryFile())
                given.write(command.stdin)
                given.seek(0)
                self._hand_over(given.fileno())
                started = time.monotonic()
                process = processes.start(
                    argv(["--json-status-fd", str(status_end)]),
                    env={"PATH": os.environ.get("PATH", os.defpath)},
                    stdin=None if attached else given,
                    stdout=None if attached else out_end,
                    stderr=None if attached else err_end,
                    pass_fds=(*pass_fds, status_end),
                )
            try:
                stopped = self._watch(process, command, started, status)
                seconds = time.monotonic() - started
            finally:
                self._end(process, status)
            exit_code = self._status(status).get("exit-code")
        if exit_code is None and not stopped:
            raise SandboxFault(f"The sandbox did not start, or was killed. {tail(bytes(self._received[err]), 500)}")
        if not stopped and self._disk_used([]) > self._limits.disk_mb * MB:
            stopped = "disk"
        if not stopped and psutil.disk_usage(str(self._folders[0])).free < RESERVE_MB * MB:
            raise SandboxFault("The disk that holds FULLBENCH_CACHE_DIR is full.")
        stdout, stderr = (bytes(self._received[fd][: self._limits.output_mb * MB]) for fd in (out, err))
        return CommandResult(137 if stopped else exit_code or 0, stdout, stderr, seconds, stopped)

    def _pipe(self, ours: ExitStack, theirs: ExitStack) -> tuple[int, int]:
        reading, writing = os.pipe()
        ours.callback(os.close, reading)
        theirs.callback(os.close, writing)
        self._hand_over(writing)
        self._received[reading] = bytearray()
        self._open.add(reading)
        return reading, writing

    def _hand_over(self, fd: int) -> None:
        # Or opening /dev/stdout inside would be refused.
        if self._owner:
            os.fchown(fd, self._owner, self._owner)

    def _watch(
        self, process: subprocess.Popen[bytes], command: Command, started: float, status: int
    ) -> StopReason | None:
        self._next_look = started + 0.2
        while self._open:
            self._receive(0.05)
            interrupts.check()
            if sum(map(len, self._received.values())) > self._limits.output_mb * MB:
                return "output"
            if time.monotonic() - started > command.seconds:
                return "time"
            if command.stop and command.stop.is_set():
                return "asked"
            if time.monotonic() >= self._next_look and (over := self._look(process)):
                return over
            if process.poll() is not None and "exit-code" not in self._status(status):
                self._receive(0.05)
                break
        return None

    def _receive(self, seconds: float) -> None:
        poll = select.poll()
        for fd in self._open:
            poll.register(fd, select.POLLIN)
        for fd, _ in poll.poll(seconds * 1000):
            if chunk := os.read(fd, MB):
                self._received[fd] += chunk
            else:
                self._open.discard(fd)

    def _status(self, status: int) -> dict[str, int]:
        lines = bytes(self._received[status]).split(b"\n")[:-1]
        return {name: value for line in lines for name, value in json.loads(line).items()}

    def _end(self, process: subprocess.Popen[bytes], status: int) -> None:
        """Kills the first process inside, since bubblewrap then ends only when all the others are gone."""
        reported = self._status(status)
        if "child-pid" in reported and "exit-code" not in reported:
            for member in _descendants(process):
                if member.pid == reported["child-pid"]:
                    with suppress(psutil.Error):
                        member.kill()
        if "child-pid" in reported:
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
        if process.poll() is None:
            processes.kill(process)

    def _look(self, process: subprocess.Popen[bytes]) -> StopReason | None:
        began = time.monotonic()
        members = _descendants(process)
        over: StopReason | None = None
        if self._too_much_memory(members):
            over = "memory"
        elif self._disk_used(members) > self._limits.disk_mb * MB:
            over = "disk"
        # Looking takes a tenth of a core, unless that would leave over two seconds between looks.
        self._next_look = time.monotonic() + min(2, max(0.2, 10 * (time.monotonic() - began)))
        return over

    def _too_much_memory(self, members: list[psutil.Process]) -> bool:
        limit = self._limits.memory_mb * MB
        resident = {}
        for member in members:
            with suppress(psutil.Error):
                resident[member] = member.memory_info().rss
        if sum(resident.values()) <= limit:
            return False
        # Forked processes share pages. The exact share is slow to read, so it is read only now.
        for member in resident:
            with suppress(psutil.Error):
                resident[member] = member.memory_full_info().pss
        return sum(resident.values()) > limit

    def _disk_used(self, members: list[psutil.Process]) -> int:
        used = _size(facts for member in members for facts in _deleted_but_open(member.pid))
        try:
            return used + _size(facts for folder in self._folders for facts in _walk(folder))
        except OSError:
            return used + self._size_of_closed_folders()

    def _size_of_closed_folders(self) -> int:
        """For folders that were made unreadable or very deep. In a user namespace we can read all that is ours."""
        opener = ["bwrap", "--unshare-user", "--uid", "0", "--cap-add", "CAP_DAC_READ_SEARCH", "--ro-bind", "/", "/"]
        script = 'du -scB1 "$@" 2>&- | tail -n1 | cut -f1'
        return int(processes.run([*([] if self._owner else opener), "sh", "-c", script, "du", *self._folders]))


def _size(files: Iterable[os.stat_result]) -> int:
    # A whole block for each, so that a million empty files count too.
    return sum({facts.st_ino: max(4096, facts.st_blocks * 512) for facts in files}.values())


def _descendants(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    try:
        return psutil.Process(process.pid).children(recursive=True)
    except psutil.Error:
        return []


def _walk(folder: Path) -> Iterator[os.stat_result]:
    waiting = [str(folder)]
    while waiting:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    facts = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(facts.st_mode):
                        waiting.append(entry.path)
                    yield facts


def _deleted_but_open(pid: int) -> Iterator[os.stat_result]:
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            with suppress(OSError):
                if stat.S_ISREG((facts := entry.stat()).st_mode) and facts.st_nlink == 0:
                    yield facts
