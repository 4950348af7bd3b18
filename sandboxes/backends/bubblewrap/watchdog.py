"""Runs bubblewrap, and enforces the limits on time, output, memory and disk from outside the sandbox."""

import json
import os
import select
import shlex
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
from sandboxes.protocol import (
    MB,
    MIN_FREE_DISK_MB,
    STOPPED_EXIT_CODE,
    Command,
    CommandResult,
    Limits,
    SandboxFault,
    StopReason,
)

_AS_NAMESPACE_ROOT = shlex.split("bwrap --unshare-user --uid 0 --cap-add CAP_DAC_READ_SEARCH --ro-bind / /")
_MAX_SECONDS_UNCHECKED = 2


class Watchdog:
    """Runs one bubblewrap process, collects its output, and kills it at its time, output, memory or disk limit."""

    def __init__(self, limits: Limits, folders: list[Path], owner: int | None) -> None:
        self._limits = limits
        # The host folders that count towards the disk limit.
        self._folders = folders
        # The sandbox's user, if that is not the one that we run as.
        self._owner = owner
        # What has been read from each pipe, by its file descriptor.
        self._received: dict[int, bytearray] = {}
        self._open_pipes: set[int] = set()
        self._next_check = 0.0
        # The sandbox's files are next counted at this time, or once the host's disk has fewer bytes free than this.
        self._next_count = 0.0
        self._count_below_free = 0

    def run(
        self, build_argv: Callable[[list[str]], list[str]], command: Command, pass_fds: Sequence[int], attached: bool
    ) -> CommandResult:
        """Runs a command under bubblewrap until it ends or passes a limit, and returns the result.

        `build_argv` returns bubblewrap's command line. It is passed the options that make bubblewrap report its status
        to this watchdog.
        """
        with ExitStack() as read_ends:
            with ExitStack() as write_ends:
                status, status_write_end = self._pipe(read_ends, write_ends)
                stdout, stdout_write_end = self._pipe(read_ends, write_ends)
                stderr, stderr_write_end = self._pipe(read_ends, write_ends)
                if command.output:
                    self._received[stdout] = command.output.stdout
                    self._received[stderr] = command.output.stderr
                stdin = write_ends.enter_context(tempfile.TemporaryFile())
                stdin.write(command.stdin)
                stdin.seek(0)
                self._give_to_owner(stdin.fileno())
                started = time.monotonic()
                process = processes.start(
                    build_argv(["--json-status-fd", str(status_write_end)]),
                    env={"PATH": os.environ.get("PATH", os.defpath)},
                    stdin=None if attached else stdin,
                    stdout=None if attached else stdout_write_end,
                    stderr=None if attached else stderr_write_end,
                    pass_fds=(*pass_fds, status_write_end),
                )
            try:
                stopped = self._watch(process, command, started, status)
                seconds = time.monotonic() - started
            finally:
                self._kill_sandbox(process, status)
            exit_code = self._parse_status(status).get("exit-code")
        if exit_code is None and not stopped:
            raise SandboxFault(f"The sandbox did not start, or was killed. {tail(bytes(self._received[stderr]), 500)}")
        stopped = stopped or self._check_disk_at_exit()
        return CommandResult(
            exit_code=STOPPED_EXIT_CODE if stopped else exit_code or 0,
            stdout=bytes(self._received[stdout][: self._limits.output_mb * MB]),
            stderr=bytes(self._received[stderr][: self._limits.output_mb * MB]),
            seconds=seconds,
            stopped=stopped,
        )

    def _check_disk_at_exit(self) -> StopReason | None:
        """Returns StopReason.DISK if a finished command left the sandbox over its disk limit, and otherwise None.

        This catches a command that passed the limit between two periodic checks. If the sandbox is within its limit
        but the host's disk is nearly full, raises SandboxFault.
        """
        if self._disk_used([]) > self._limits.disk_mb * MB:
            return StopReason.DISK
        if psutil.disk_usage(str(self._folders[0])).free < MIN_FREE_DISK_MB * MB:
            raise SandboxFault("The disk that holds FULLBENCH_CACHE_DIR is full.")
        return None

    def _pipe(self, read_ends: ExitStack, write_ends: ExitStack) -> tuple[int, int]:
        read_end, write_end = os.pipe()
        read_ends.callback(os.close, read_end)
        write_ends.callback(os.close, write_end)
        self._give_to_owner(write_end)
        self._received[read_end] = bytearray()
        self._open_pipes.add(read_end)
        return read_end, write_end

    def _give_to_owner(self, fd: int) -> None:
        # Otherwise opening /dev/stdout inside would be refused.
        if self._owner:
            os.fchown(fd, self._owner, self._owner)

    def _watch(
        self, process: subprocess.Popen[bytes], command: Command, started: float, status: int
    ) -> StopReason | None:
        """Collects the command's output until it ends or must be stopped. Returns the reason to stop it, or None."""
        self._next_check = started + 0.2
        while self._open_pipes:
            self._receive(0.05)
            interrupts.check()
            if sum(map(len, self._received.values())) > self._limits.output_mb * MB:
                return StopReason.OUTPUT
            if time.monotonic() - started > command.seconds:
                return StopReason.TIME
            if command.stop and command.stop.is_set():
                return StopReason.ASKED
            if reason := self._check_resources_if_due(process):
                return reason
            # bubblewrap was killed from outside, and what it started may hold the pipes open.
            if process.poll() is not None and "exit-code" not in self._parse_status(status):
                self._receive(0.05)
                break
        return None

    def _receive(self, seconds: float) -> None:
        poll = select.poll()
        for fd in self._open_pipes:
            poll.register(fd, select.POLLIN)
        for fd, _ in poll.poll(seconds * 1000):
            if chunk := os.read(fd, MB):
                self._received[fd] += chunk
            else:
                self._open_pipes.discard(fd)

    def _parse_status(self, status: int) -> dict[str, int]:
        """Returns what bubblewrap has reported so far on its status pipe, such as `child-pid` and `exit-code`."""
        lines = bytes(self._received[status]).split(b"\n")[:-1]
        return {name: value for line in lines for name, value in json.loads(line).items()}

    def _kill_sandbox(self, process: subprocess.Popen[bytes], status: int) -> None:
        """Kills whatever is left of a sandbox, and kills bubblewrap too unless it exits within 30 seconds.

        The sandbox's first process is killed first, so that bubblewrap exits only once all the others are gone.
        """
        reported = self._parse_status(status)
        if "child-pid" in reported and "exit-code" not in reported:
            for child in _descendants(process):
                if child.pid == reported["child-pid"]:
                    with suppress(psutil.Error):
                        child.kill()
        if "child-pid" in reported:
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
        if process.poll() is None:
            processes.kill(process)

    def _check_resources_if_due(self, process: subprocess.Popen[bytes]) -> StopReason | None:
        started = time.monotonic()
        if started < self._next_check:
            return None
        children = _descendants(process)
        reason: StopReason | None = None
        if self._is_over_memory_limit(children):
            reason = StopReason.MEMORY
        elif self._is_over_disk_limit(children):
            reason = StopReason.DISK
        # Checks take a tenth of a core, unless that would leave over two seconds between them.
        self._next_check = time.monotonic() + min(_MAX_SECONDS_UNCHECKED, max(0.2, 10 * (time.monotonic() - started)))
        return reason

    def _is_over_memory_limit(self, children: list[psutil.Process]) -> bool:
        limit = self._limits.memory_mb * MB
        resident = {}
        for child in children:
            with suppress(psutil.Error):
                resident[child] = child.memory_info().rss
        if sum(resident.values()) <= limit:
            return False
        # Forked processes share pages. The exact share is slow to read, so it is read only now.
        for child in resident:
            with suppress(psutil.Error):
                resident[child] = child.memory_full_info().pss
        return sum(resident.values()) > limit

    def _is_over_disk_limit(self, children: list[psutil.Process]) -> bool:
        # Counting a build's files is slow, so it is put off while the whole disk has not filled by enough to matter.
        free = psutil.disk_usage(str(self._folders[0])).free
        if time.monotonic() < self._next_count and free >= self._count_below_free:
            return False
        room = self._limits.disk_mb * MB - self._disk_used(children)
        self._next_count = time.monotonic() + _MAX_SECONDS_UNCHECKED
        self._count_below_free = free - room // 2
        return room < 0

    def _disk_used(self, children: list[psutil.Process]) -> int:
        used = _total_size(stats for child in children for stats in _deleted_but_open(child.pid))
        try:
            return used + _total_size(stats for folder in self._folders for stats in _walk(folder))
        except OSError:
            return used + self._size_of_unreadable_folders()

    def _size_of_unreadable_folders(self) -> int:
        """Returns the bytes that the sandbox's folders use, even if a command made them unreadable or very deep.

        It runs `du` as root, or as the root of a user namespace, since either can read such folders.
        """
        argv: list[str | Path] = ["sh", "-c", 'du -scB1 "$@" 2>&- | tail -n1 | cut -f1', "du", *self._folders]
        is_root = bool(self._owner)
        return int(processes.run(argv if is_root else [*_AS_NAMESPACE_ROOT, *argv]))


def _total_size(files: Iterable[os.stat_result]) -> int:
    # Each file takes at least a block, so that a million empty files count too.
    return sum({stats.st_ino: max(4096, stats.st_blocks * 512) for stats in files}.values())


def _descendants(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    try:
        return psutil.Process(process.pid).children(recursive=True)
    except psutil.Error:
        return []


def _walk(folder: Path) -> Iterator[os.stat_result]:
    pending = [str(folder)]
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    stats = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(stats.st_mode):
                        pending.append(entry.path)
                    yield stats


def _deleted_but_open(pid: int) -> Iterator[os.stat_result]:
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            with suppress(OSError):
                if stat.S_ISREG((stats := entry.stat()).st_mode) and stats.st_nlink == 0:
                    yield stats
