"""The interface of a sandbox, and of the backends that make sandboxes.

    with open_sandbox(SandboxPlan(files={"hello.txt": "Hello"})) as sandbox:
        result = sandbox.run(Command(["cat", f"{FILES_DIR}/hello.txt"]))

To add a backend, see `sandboxes.backends`.
"""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from fullbench.errors import Fault, Refusal
from fullbench.util.text import tail
from fullbench.util.values import Value
from sandboxes.images import BASE_IMAGE, Image

# The work tree. Every command starts here.
WORK_DIR = "/work"
# Where commands leave files for `Sandbox.read`.
OUT_DIR = "/out"
# Where the plan's `files` appear, read-only.
FILES_DIR = "/fullbench"
HOME_DIR = "/home/agent"
WRITABLE_DIRS = (WORK_DIR, OUT_DIR, HOME_DIR, "/tmp")
# The user and group that commands run as.
UID = 1000
DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
DEFAULT_VARIABLES = {
    "PATH": DEFAULT_PATH,
    "HOME": HOME_DIR,
    "USER": "agent",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "SHELL": "/bin/bash",
}

MB = 2**20
# If less than this is free on the disk that a sandbox writes to, any failure in it may be due to the full disk.
MIN_FREE_DISK_MB = 64
# The exit code of a command that the backend stopped, as a shell reports SIGKILL.
STOPPED_EXIT_CODE = 137


class StopReason(StrEnum):
    """The reason why a backend stopped a command before it ended by itself."""

    TIME = "time"
    MEMORY = "memory"
    DISK = "disk"
    OUTPUT = "output"
    # The caller set `Command.stop`.
    ASKED = "asked"


class SandboxFault(Fault):
    """A sandbox did not start, or was ended from outside. Nothing that runs inside a sandbox can cause this."""


class Limits(Value):
    """The resources that the commands in one sandbox may use."""

    memory_mb: int = 4096
    disk_mb: int = 4096
    output_mb: int = 64
    processes: int = 1024

    @property
    def shared_memory_mb(self) -> int:
        """The size of a sandbox's /dev/shm in MiB: an eighth of its memory limit, and at least 512."""
        return max(512, self.memory_mb // 8)


LARGE_LIMITS = Limits(memory_mb=8192, disk_mb=16384, processes=2048)


@dataclass(frozen=True)
class SandboxPlan:
    """A description of the sandbox to make: its image, its limits and the files that it starts with."""

    image: Image = BASE_IMAGE
    limits: Limits = field(default_factory=Limits)
    # Cache entries to mount read-only, by their mount points under /opt. An entry never changes.
    layers: Mapping[str, Path] = field(default_factory=dict)
    # Small read-only files, by their names in FILES_DIR.
    files: Mapping[str, str] = field(default_factory=dict)
    # Fills an empty folder on the host with what WORK_DIR starts with.
    work: Callable[[Path], object] | None = None
    # Empty folders under /opt that can be written and exported. Those in WRITABLE_DIRS can always be written.
    outputs: Sequence[str] = ()
    # The last two fields need a backend with overlays, and folders that belong to the sandbox's user.
    # Cache entries that show through WORK_DIR, the last on top. Only what is written counts towards the disk limit.
    lower_dirs: Sequence[Path] = ()
    # Host folders that are written in place and outlast the sandbox, by their mount points under /opt.
    persistent_dirs: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # These files are written on the host, and a task's definition may come from a stranger.
        for name in self.files:
            if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
                raise SandboxFault(f"{name[:100]!r} cannot be the name of a file for a sandbox.")


@dataclass(frozen=True)
class CommandOutput:
    """Buffers that hold what a running command has printed so far."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class Command:
    """A program to run in a sandbox, with its input, its time limit and the ports that it may connect to."""

    argv: Sequence[str]
    # Environment variables, on top of DEFAULT_VARIABLES.
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    seconds: float = 600
    # The command's only network: each loopback port inside leads to a Unix socket on the host.
    ports: Mapping[int, Path] = field(default_factory=dict)
    # Setting this event stops the command, with StopReason.ASKED.
    stop: threading.Event | None = None
    # If given, it is filled as the command runs, so it can be read meanwhile and after an interruption.
    output: CommandOutput | None = None

    def __post_init__(self) -> None:
        # A backend separates these with NULs, so a NUL inside one could add options of its own.
        if any("\0" in word for word in (*self.argv, *self.variables, *self.variables.values())):
            raise SandboxFault("A command or one of its variables holds a NUL character.")


@dataclass(frozen=True)
class CommandResult:
    """The outcome of a command: its exit code, its output, its duration and the limit that stopped it, if any."""

    exit_code: int
    stdout: bytes
    stderr: bytes
    seconds: float
    stopped: StopReason | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.stopped

    @property
    def log(self) -> str:
        """The ends of the command's standard output and error, as text that is safe to show.

        If the command was stopped, a last line gives the reason.
        """
        ending = f"Stopped at its {self.stopped} limit." if self.stopped else ""
        return "\n".join(filter(None, [tail(self.stdout), tail(self.stderr), ending]))


class Sandbox(Protocol):
    """An isolated file system in which commands run one at a time, as UID, with no capabilities and no network.

    Files last from one command to the next, except in /dev/shm. Processes do not.
    """

    def run(self, command: Command) -> CommandResult:
        """Runs a command in WORK_DIR, and returns once every process that it started is gone.

        A command that fails or passes a limit gives a result, and never an exception. Raises SandboxFault if the
        backend itself failed, and Interrupted if the job was cancelled.
        """

    def attach(self, command: Command) -> CommandResult:
        """Runs a command as `run` does, but on this process's own standard input, output and error."""

    def read(self, name: str, limit: int) -> bytes | None:
        """Returns at most `limit` bytes of a file in OUT_DIR, or None unless it is a regular file and not a link."""

    def export(self, output: str, to: Path) -> None:
        """Moves one of the plan's output folders to a folder on the host. No command can be run afterwards."""


class Backend(Protocol):
    """A way to make sandboxes on this machine. One instance serves every thread of a process."""

    # Its key in `backends.BACKENDS`, and its value for FULLBENCH_SANDBOX.
    name: str

    def problem(self) -> Refusal | None:
        """Returns why the backend cannot work on this machine and how to fix that, or None if it works."""

    def overlay_problem(self) -> Refusal | None:
        """Returns why the backend cannot mount a plan's `lower_dirs` and `persistent_dirs`, or None if it can.

        Only kernel tasks need them.
        """

    def warnings(self) -> list[str]:
        """Returns sentences for `fullbench doctor` about what may go wrong here, although the backend works."""

    def architecture(self) -> str:
        """Returns the sandboxes' architecture, amd64 or arm64, which need not be this machine's."""

    def image_digest(self, image: Image) -> str:
        """Returns the digest of the image as it was built here, and builds the image first if it is missing."""

    def open(self, plan: SandboxPlan) -> AbstractContextManager[Sandbox]:
        """Makes a sandbox, and ends it when the block does. Raises SandboxFault if it cannot be made.

        Its files may be removed in the background, and are gone before this process exits.
        """
