"""What every backend offers. tests/sandboxes/backends/test_contract.py holds each of them to it."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from fullbench.errors import Fault, Refusal
from fullbench.util.text import tail
from fullbench.util.values import Value
from sandboxes.images import BASE_IMAGE, Image

WORK_DIR = "/work"
OUT_DIR = "/out"
FILES_DIR = "/fullbench"
HOME_DIR = "/home/agent"
WRITABLE_DIRS = (WORK_DIR, OUT_DIR, HOME_DIR, "/tmp")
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
# With less than this free where a sandbox writes, whatever failed in it may have failed for that.
RESERVE_MB = 64

StopReason = Literal["time", "memory", "disk", "output", "asked"]


class SandboxFault(Fault):
    """The sandbox did not start, or was ended from outside. Nothing run inside one can cause this."""


class Limits(Value):
    memory_mb: int = 4096
    disk_mb: int = 4096
    output_mb: int = 64
    processes: int = 1024

    @property
    def shared_memory_mb(self) -> int:
        return max(512, self.memory_mb // 8)


LARGE_LIMITS = Limits(memory_mb=8192, disk_mb=16384, processes=2048)


@dataclass(frozen=True)
class SandboxPlan:
    image: Image = BASE_IMAGE
    limits: Limits = field(default_factory=Limits)
    # Cache entries, which never change, by where they are to be seen under /opt.
    layers: Mapping[str, Path] = field(default_factory=dict)
    # Small read-only files, by their names in FILES.
    files: Mapping[str, str] = field(default_factory=dict)
    # Fills an empty folder with what WORK starts with.
    work: Callable[[Path], object] | None = None
    # Empty folders under /opt that can be written and exported. Those in WRITABLE can always be written.
    outputs: Sequence[str] = ()
    # These two need a backend with overlays, and folders that have been handed over to the sandbox's user.
    # Cache entries that show through WORK, the last on top. Only what is written counts towards the disk limit.
    under_work: Sequence[Path] = ()
    # Folders that are written in place and outlast the sandbox, by where they are to be seen under /opt.
    kept: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # These are written on the host, and a task's definition may be a stranger's.
        if bad := [name for name in self.files if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII)]:
            raise SandboxFault(f"{bad[0][:100]!r} cannot be the name of a file for a sandbox.")


@dataclass(frozen=True)
class CommandOutput:
    """What a command has printed so far."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    seconds: float = 600
    # The only ways out: a loopback port inside, to the Unix socket outside that it leads to.
    ports: Mapping[int, Path] = field(default_factory=dict)
    # Setting this ends the command, as "asked".
    stop: threading.Event | None = None
    # If given, it is filled as the command runs, so it can be read meanwhile and after an interruption.
    output: CommandOutput | None = None

    def __post_init__(self) -> None:
        # A backend passes these on with a NUL between each, so one within could add options of its own.
        if any("\0" in word for word in (*self.argv, *self.variables, *self.variables.values())):
            raise SandboxFault("A command or one of its variables holds a NUL character.")


@dataclass(frozen=True)
class CommandResult:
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
        ending = f"Stopped at its {self.stopped} limit." if self.stopped else ""
        return "\n".join(filter(None, [tail(self.stdout), tail(self.stderr), ending]))


class Sandbox(Protocol):
    """Files last from one command to the next, except in /dev/shm. Processes do not."""

    def run(self, command: Command) -> CommandResult:
        """Starts in WORK, and returns once every process is gone. Raises SandboxFault or Interrupted."""

    def attach(self, command: Command) -> CommandResult:
        """Like `run`, but on this process's own standard input, output and error."""

    def read(self, name: str, limit: int) -> bytes | None:
        """At most `limit` bytes of the regular file of that name in OUT. Follows no link."""

    def export(self, output: str, to: Path) -> None:
        """Hands over one of the plan's outputs. No command can be run afterwards."""


class Backend(Protocol):
    name: str

    def problem(self) -> Refusal | None:
        """Why it cannot work on this machine, and the cure."""

    def overlay_problem(self) -> Refusal | None:
        """Why it cannot give a plan its `under_work` and `kept`, and the cure."""

    def cautions(self) -> list[str]:
        """What may go wrong with it here, though it works."""

    def architecture(self) -> str:
        """That of its sandboxes, which need not be this machine's: amd64 or arm64."""

    def image_digest(self, image: Image) -> str:
        """The digest of the image as it was built here."""

    def open(self, plan: SandboxPlan) -> AbstractContextManager[Sandbox]:
        """Nothing of the sandbox is left on exit."""
