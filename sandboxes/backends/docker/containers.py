"""Starts a container and runs commands in it. Its first process is keeper.pl, which exits when our stream closes."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from docker.errors import APIError

from fullbench.host import caches
from fullbench.util import interrupts
from sandboxes.backends.docker import archives, engine
from sandboxes.backends.docker.link import CommandStreams, FrameKind, Link, Sink
from sandboxes.protocol import (
    DEFAULT_VARIABLES,
    FILES_DIR,
    MB,
    MIN_FREE_DISK_MB,
    STOPPED_EXIT_CODE,
    Command,
    CommandOutput,
    CommandResult,
    Limits,
    SandboxFault,
    StopReason,
)

# This label names a scratch folder, which the container's process locks for as long as it needs the container.
SCRATCH_LABEL = "fullbench.scratch"
Mount = dict[str, Any]

# The keeper needs these to unpack trees, become the sandbox's user and kill that user's processes. A command has none.
_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID")
# The keeper holds a folder open for each level of a tree that it measures.
_START_KEEPER = 'ulimit -Sn 65536 2>&- || ulimit -Sn "$(ulimit -Hn)"; exec perl -e "$0"'
_IPV6 = "net.ipv6.conf.lo.disable_ipv6"
_TRANSFER_TIMEOUT_SECONDS = 3600
_SHORT_TIMEOUT_SECONDS = 5
_ENGINE_SILENT = "The Docker engine has stopped answering."


def volume_mount(path: str, name: str = "", labels: Mapping[str, str] | None = None, read_only: bool = False) -> Mount:
    """Returns the Docker API's description of a volume to mount at `path`.

    If `name` is empty, Docker creates a new volume, which is removed together with its container.
    """
    options = {"NoCopy": True, "Labels": {engine.OWNER_LABEL: engine.owner_id(), **(labels or {})}}
    return {"Type": "volume", "Source": name, "Target": path, "ReadOnly": read_only, "VolumeOptions": options}


@dataclass(frozen=True)
class Confinement:
    """The user who runs a command in a container, and the folders that count towards the command's disk limit.

    By default the user is root, and no folder counts.
    """

    user: int = 0
    folders: Sequence[str] = ()


_ROOT = Confinement()


class Container:
    """A running Docker container, whose first process (keeper.pl) runs our commands one at a time."""

    def __init__(self, name: str, link: Link, limits: Limits, scratch: Path) -> None:
        self.name = name
        self._link = link
        self._limits = limits
        self._scratch = scratch

    def run(
        self, command: Command, confinement: Confinement = _ROOT, stdin: int | None = None, sinks: Sequence[Sink] = ()
    ) -> CommandResult:
        """Runs a command in the container, and returns its result.

        The first of `sinks`, if given, receives standard output, and the second standard error. A stream that has no
        sink is collected in the result.
        """
        output = command.output or CommandOutput()
        max_bytes = self._limits.output_mb * MB
        default_sinks = [output.stdout.extend, output.stderr.extend]
        with ExitStack() as stack:
            if stdin is None:
                input_file = stack.enter_context(tempfile.TemporaryFile())
                input_file.write(command.stdin)
                input_file.seek(0)
                stdin = input_file.fileno()
            streams = CommandStreams(self._link, stdin, [*sinks, *default_sinks[len(sinks) :]], command.ports)
            stack.callback(streams.close)
            self._link.send(FrameKind.RUN, data=self._encode_command(command, confinement))
            try:
                requested = _watch(streams, command, lambda: len(output.stdout) + len(output.stderr) > max_bytes)
            except BaseException:
                with suppress(SandboxFault):
                    self._stop_and_wait(streams, _SHORT_TIMEOUT_SECONDS)
                raise
            seconds = time.monotonic() - streams.started
            exit_code, free_bytes, observed = self._stop_and_wait(streams, engine.TIMEOUT_SECONDS).split(" ")
        stopped = _stop_reason(streams, command, requested, observed)
        if not stopped and int(free_bytes) < MIN_FREE_DISK_MB * MB:
            raise SandboxFault("The Docker engine's disk is full.")
        return CommandResult(
            exit_code=STOPPED_EXIT_CODE if stopped else int(exit_code),
            stdout=bytes(output.stdout[:max_bytes]),
            stderr=bytes(output.stderr[:max_bytes]),
            seconds=seconds,
            stopped=stopped,
        )

    def upload(self, fill: Callable[[archives.Archive], object]) -> None:
        """Unpacks at the container's root the files that `fill` adds to an archive."""
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            with closing(archives.Archive(file)) as archive:
                fill(archive)
            file.seek(0)
            unpack = Command(["tar", "-x", "-C", "/", "--numeric-owner"], seconds=_TRANSFER_TIMEOUT_SECONDS)
            _require_transferred(self.run(unpack, stdin=file.fileno()), "put into")

    def download(self, path: str, folder: Path) -> None:
        """Copies the contents of the container's folder `path` into `folder` on the host.

        Raises SandboxFault if the copy fails, or is stopped for passing twice the container's disk limit.
        """
        # A sparse file takes little room until it is packed, so the archive needs a limit of its own.
        max_bytes = 2 * self._limits.disk_mb * MB
        too_large = threading.Event()
        with tempfile.TemporaryFile(dir=self._scratch) as file:

            def write(data: bytes) -> None:
                file.write(data)
                if file.tell() > max_bytes:
                    too_large.set()

            pack = Command(
                ["tar", "-c", "--one-file-system", "--warning=no-file-changed", "-C", path, "."],
                seconds=_TRANSFER_TIMEOUT_SECONDS,
                stop=too_large,
            )
            _require_transferred(self.run(pack, sinks=[write]), "taken out of")
            file.seek(0)
            archives.unpack(file, folder)

    def _encode_command(self, command: Command, confinement: Confinement) -> bytes:
        """Returns the message that tells the container's first process, keeper.pl, to run a command.

        It holds the user, disk limit, folders, ports, environment variables and arguments, separated by null bytes,
        in the order in which `start` in keeper.pl reads them. Raises ValueError if any of them has a null byte.
        """
        variables = [f"{name}={value}" for name, value in {**DEFAULT_VARIABLES, **command.variables}.items()]
        disk = self._limits.disk_mb * MB if confinement.folders else 0
        head = [confinement.user, disk, " ".join(confinement.folders), " ".join(map(str, command.ports))]
        fields = [os.fsencode(str(part)) for part in (*head, len(variables), *variables, *command.argv)]
        if any(b"\0" in field for field in fields):
            raise ValueError("A command cannot hold a null byte.")
        return b"\0".join(fields)

    def _stop_and_wait(self, streams: CommandStreams, seconds: float) -> str:
        """Stops a container's command if it has not ended, and waits up to `seconds` for its processes to exit.

        Returns the exit report: the exit code, the free bytes on disk and any reason for stopping, separated by
        spaces. Raises SandboxFault if no report comes in time.
        """
        if streams.exit_report is None:
            self._link.send(FrameKind.STOP)
        deadline = time.monotonic() + seconds
        while streams.exit_report is None:
            if time.monotonic() > deadline:
                raise SandboxFault(_ENGINE_SILENT)
            streams.pump(0.2)
        return streams.exit_report


def _watch(streams: CommandStreams, command: Command, is_over_output_limit: Callable[[], bool]) -> StopReason | None:
    """Moves a running command's input and output until it ends or must be stopped.

    Returns the reason to stop the command, or None if it ended by itself.
    """
    while streams.exit_report is None:
        streams.pump(0.05)
        interrupts.check()
        if is_over_output_limit():
            return StopReason.OUTPUT
        if streams.exit_report is None and time.monotonic() - streams.started > command.seconds:
            return StopReason.TIME
        if time.monotonic() - streams.last_heard > engine.TIMEOUT_SECONDS:
            raise SandboxFault(_ENGINE_SILENT)
        if command.stop and command.stop.is_set():
            return StopReason.ASKED
    return None


def _stop_reason(
    streams: CommandStreams, command: Command, requested: StopReason | None, observed: str
) -> StopReason | None:
    """Returns why a command in a container was stopped, or None if it ended by itself.

    `requested` is the reason for which Fullbench asked to stop it. `observed` is the reason reported by the container's
    first process, keeper.pl. Raises SandboxFault if the Docker engine ran out of memory, or stalled and so made the
    command run out of time.
    """
    if observed == "starved":
        raise SandboxFault("The Docker engine's machine ran out of memory. Give it more, or lower FULLBENCH_SLOTS.")
    if requested == StopReason.TIME and observed != StopReason.ASKED and streams.seconds <= command.seconds:
        # It ended in time, and only the report of that was late.
        requested = None
    if requested == StopReason.TIME and streams.lag > max(_SHORT_TIMEOUT_SECONDS, command.seconds / 10):
        raise SandboxFault(f"The Docker engine stalled for {streams.lag:.0f} s, and the command then ran out of time.")
    return requested or (StopReason(observed) if observed else None)


def _require_transferred(result: CommandResult, direction: str) -> None:
    if not result.ok:
        raise SandboxFault(f"Files could not be {direction} a container. {result.log}")


@contextmanager
def start_container(
    api: engine.Api, image: str, limits: Limits, mounts: Sequence[Mount], read_only: bool = True
) -> Iterator[Container]:
    """Starts a container with no network, and removes it when the block ends."""
    with caches.scratch() as scratch, ExitStack() as stack:
        config = partial(_container_config, image, limits, mounts, read_only, scratch)
        with engine.errors_as_faults():
            try:
                name, link = stack.enter_context(_create_and_start(api, config(has_ipv6=True)))
            except APIError as error:
                # An engine whose kernel has no IPv6 refuses the sysctl.
                if "ipv6" not in str(error):
                    raise
                name, link = stack.enter_context(_create_and_start(api, config(has_ipv6=False)))
        yield Container(name, link, limits, scratch)


@contextmanager
def _create_and_start(api: engine.Api, config: dict[str, Any]) -> Iterator[tuple[str, Link]]:
    with ExitStack() as streams, ExitStack() as removal:
        name = api.create_container_from_config(config)["Id"]
        removal.callback(remove_container, api, name)
        attached = streams.enter_context(api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}))
        # The SDK gives a socket over TLS, and otherwise a file around one.
        stream = streams.enter_context(getattr(attached, "_sock", attached))
        stream.settimeout(engine.TIMEOUT_SECONDS)
        api.start(name)
        yield name, Link(stream)


def remove_container(api: engine.Api, name: str) -> None:
    """Removes a container and its unnamed volumes. If the engine cannot do so now, a later cleanup does."""
    with suppress(SandboxFault), engine.errors_as_faults(), engine.timeout(api, 2 * _SHORT_TIMEOUT_SECONDS):
        api.remove_container(name, force=True, v=True)


def _container_config(
    image: str, limits: Limits, mounts: Sequence[Mount], read_only: bool, scratch: Path, has_ipv6: bool
) -> dict[str, Any]:
    keeper = files(__package__).joinpath("keeper.pl").read_text(encoding="utf-8")
    return {
        "Image": image,
        "Entrypoint": ["/bin/sh", "-c", _START_KEEPER, keeper],
        "Cmd": [],
        "User": "0",
        "WorkingDir": "/",
        "Hostname": "sandbox",
        "Labels": {engine.OWNER_LABEL: engine.owner_id(), SCRATCH_LABEL: scratch.name},
        # Its input closes when this process ends, even by a crash, and the keeper then exits.
        "OpenStdin": True,
        "StdinOnce": True,
        "HostConfig": {
            "AutoRemove": True,
            "Init": False,
            "NetworkMode": "none",
            "ExtraHosts": ["sandbox:127.0.0.1"],
            "Dns": ["127.0.0.1"],
            "DnsSearch": ["."],
            "IpcMode": "private",
            # As in a new network namespace, which Docker would alter.
            "Sysctls": {"net.ipv4.ip_unprivileged_port_start": "1024", **({_IPV6: "0"} if has_ipv6 else {})},
            "ReadonlyRootfs": read_only,
            "Mounts": list(mounts),
            "Tmpfs": {FILES_DIR: "mode=755", "/dev/shm": f"exec,mode=1777,size={limits.shared_memory_mb}m"},
            "CapDrop": ["ALL"],
            "CapAdd": list(_CAPABILITIES),
            "SecurityOpt": ["no-new-privileges", *(["seccomp=builtin"] if engine.engine_info().is_unconfined else [])],
            "Memory": limits.memory_mb * MB,
            "MemorySwap": limits.memory_mb * MB,
            "PidsLimit": limits.processes,
            # A log would hold all that passes, an attempt's token included.
            "LogConfig": {"Type": "none"},
        },
    }
