"""One container, whose first process is the keeper. It has no network, and ends when its stream to us does."""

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
from typing import Any, cast

from docker.errors import APIError

from fullbench.host import caches
from fullbench.util import interrupts
from sandboxes.backends.docker import archives, engine
from sandboxes.backends.docker.link import Conversation, Link, Sink
from sandboxes.protocol import (
    DEFAULT_VARIABLES,
    FILES_DIR,
    MB,
    RESERVE_MB,
    Command,
    CommandOutput,
    CommandResult,
    Limits,
    SandboxFault,
    StopReason,
)

# The scratch folder that its process holds for as long as it wants the container.
SCRATCH = "fullbench.scratch"
Mount = dict[str, Any]

# The keeper's, to unpack trees, become the sandbox's user and end that user's processes. A command has none.
_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID")
# The keeper holds a folder open for each level of a tree that it measures.
_START = 'ulimit -Sn 65536 2>&- || ulimit -Sn "$(ulimit -Hn)"; exec perl -e "$0"'
_IPV6 = "net.ipv6.conf.lo.disable_ipv6"
_TRANSFER_SECONDS = 3600
_HURRIED_SECONDS = 5
_SILENT = "The Docker engine has stopped answering."


def volume(place: str, name: str = "", labels: Mapping[str, str] | None = None, read_only: bool = False) -> Mount:
    """With no name, it is new and goes with its container."""
    options = {"NoCopy": True, "Labels": {engine.OWNER: engine.owner(), **(labels or {})}}
    return {"Type": "volume", "Source": name, "Target": place, "ReadOnly": read_only, "VolumeOptions": options}


@dataclass(frozen=True)
class Confinement:
    """Who runs a command, and the folders that it may fill up to the disk limit. By default root, with no limit."""

    user: int = 0
    folders: Sequence[str] = ()


_ROOT = Confinement()


class Container:
    def __init__(self, name: str, link: Link, limits: Limits, scratch: Path) -> None:
        self.name, self._link, self._limits, self._scratch = name, link, limits, scratch

    def run(
        self, command: Command, confinement: Confinement = _ROOT, stdin: int | None = None, sinks: Sequence[Sink] = ()
    ) -> CommandResult:
        """What is printed is in the result, unless `sinks` take it: standard output, and then standard error."""
        output = command.output or CommandOutput()
        out, err, most = output.stdout, output.stderr, self._limits.output_mb * MB
        with ExitStack() as stack:
            if stdin is None:
                given = stack.enter_context(tempfile.TemporaryFile())
                given.write(command.stdin)
                given.seek(0)
                stdin = given.fileno()
            everywhere = [*sinks, *[out.extend, err.extend][len(sinks) :]]
            talk = stack.enter_context(closing(Conversation(self._link, stdin, everywhere, command.ports)))
            self._link.send(b"R", data=self._order(command, confinement))
            try:
                asked = _watch(talk, command, lambda: len(out) + len(err) > most)
            except BaseException:
                with suppress(SandboxFault):
                    self._ending(talk, _HURRIED_SECONDS)
                raise
            seconds = time.monotonic() - talk.started
            exit_code, free, seen = self._ending(talk, engine.SECONDS).split(" ")
        if not (stopped := _why_stopped(talk, command, asked, seen)) and int(free) < RESERVE_MB * MB:
            raise SandboxFault("The Docker engine's disk is full.")
        return CommandResult(137 if stopped else int(exit_code), bytes(out[:most]), bytes(err[:most]), seconds, stopped)

    def put(self, fill: Callable[[archives.Archive], object]) -> None:
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            with closing(archives.Archive(file)) as archive:
                fill(archive)
            file.seek(0)
            unpack = Command(["tar", "-x", "-C", "/", "--numeric-owner"], seconds=_TRANSFER_SECONDS)
            _require(self.run(unpack, stdin=file.fileno()), "put into")

    def take(self, place: str, folder: Path) -> None:
        # A file with holes in it takes little room until it is packed.
        too_large, most = threading.Event(), 2 * self._limits.disk_mb * MB
        with tempfile.TemporaryFile(dir=self._scratch) as file:

            def keep(data: bytes) -> None:
                file.write(data)
                if file.tell() > most:
                    too_large.set()

            pack = Command(
                ["tar", "-c", "--one-file-system", "--warning=no-file-changed", "-C", place, "."],
                seconds=_TRANSFER_SECONDS,
                stop=too_large,
            )
            _require(self.run(pack, sinks=[keep]), "taken out of")
            file.seek(0)
            archives.unpack(file, folder)

    def _order(self, command: Command, confinement: Confinement) -> bytes:
        variables = [f"{name}={value}" for name, value in {**DEFAULT_VARIABLES, **command.variables}.items()]
        disk = self._limits.disk_mb * MB if confinement.folders else 0
        head = [confinement.user, disk, " ".join(confinement.folders), " ".join(map(str, command.ports))]
        fields = [os.fsencode(str(each)) for each in (*head, len(variables), *variables, *command.argv)]
        if any(b"\0" in each for each in fields):
            raise ValueError("A command cannot hold a null byte.")
        return b"\0".join(fields)

    def _ending(self, talk: Conversation, seconds: float) -> str:
        """Stops the command if it has not ended, and waits until every process is gone."""
        if talk.ending is None:
            self._link.send(b"S")
        deadline = time.monotonic() + seconds
        while talk.ending is None:
            if time.monotonic() > deadline:
                raise SandboxFault(_SILENT)
            talk.carry(0.2)
        return talk.ending


def _watch(talk: Conversation, command: Command, said_too_much: Callable[[], bool]) -> StopReason | None:
    while talk.ending is None:
        talk.carry(0.05)
        interrupts.check()
        if said_too_much():
            return "output"
        if talk.ending is None and time.monotonic() - talk.started > command.seconds:
            return "time"
        if time.monotonic() - talk.heard > engine.SECONDS:
            raise SandboxFault(_SILENT)
        if command.stop and command.stop.is_set():
            return "asked"
    return None


def _why_stopped(talk: Conversation, command: Command, asked: StopReason | None, seen: str) -> StopReason | None:
    """From what we asked for and what the keeper saw. Raises SandboxFault if the engine is to blame."""
    if seen == "starved":
        raise SandboxFault("The Docker engine's machine ran out of memory. Give it more, or lower FULLBENCH_SLOTS.")
    if asked == "time" and seen != "asked" and talk.seconds <= command.seconds:
        # It ended in time, and only the word of that was late.
        asked = None
    if asked == "time" and talk.lag > max(_HURRIED_SECONDS, command.seconds / 10):
        raise SandboxFault(f"The Docker engine stalled for {talk.lag:.0f} s, and the command then ran out of time.")
    return asked or cast(StopReason | None, seen or None)


def _require(result: CommandResult, moved: str) -> None:
    if not result.ok:
        raise SandboxFault(f"Files could not be {moved} a container. {result.log}")


@contextmanager
def started(
    api: engine.Api, image: str, limits: Limits, mounts: Sequence[Mount], read_only: bool = True
) -> Iterator[Container]:
    with caches.scratch() as scratch, ExitStack() as stack:
        config = partial(_config, image, limits, mounts, read_only, scratch)
        with engine.faults():
            try:
                name, link = stack.enter_context(_running(api, config(has_ipv6=True)))
            except APIError as error:
                if "ipv6" not in str(error):
                    raise
                name, link = stack.enter_context(_running(api, config(has_ipv6=False)))
        yield Container(name, link, limits, scratch)


@contextmanager
def _running(api: engine.Api, config: dict[str, Any]) -> Iterator[tuple[str, Link]]:
    with ExitStack() as streams, ExitStack() as removal:
        name = api.create_container_from_config(config)["Id"]
        removal.callback(remove, api, name)
        attached = streams.enter_context(api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}))
        # The SDK gives a socket over TLS, and otherwise a file around one.
        stream = streams.enter_context(getattr(attached, "_sock", attached))
        stream.settimeout(engine.SECONDS)
        api.start(name)
        yield name, Link(stream)


def remove(api: engine.Api, name: str) -> None:
    """If the engine cannot now, a later sweep has it do so."""
    with suppress(SandboxFault), engine.faults(), engine.waiting(api, 2 * _HURRIED_SECONDS):
        api.remove_container(name, force=True, v=True)


def _config(
    image: str, limits: Limits, mounts: Sequence[Mount], read_only: bool, scratch: Path, has_ipv6: bool
) -> dict[str, Any]:
    return {
        "Image": image,
        "Entrypoint": ["/bin/sh", "-c", _START, files(__package__).joinpath("keeper.pl").read_text(encoding="utf-8")],
        "Cmd": [],
        "User": "0",
        "WorkingDir": "/",
        "Hostname": "sandbox",
        "Labels": {engine.OWNER: engine.owner(), SCRATCH: scratch.name},
        # Its input closes when we go, however we go, and the keeper then ends.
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
            "SecurityOpt": ["no-new-privileges", *(["seccomp=builtin"] if engine.facts().is_unconfined else [])],
            "Memory": limits.memory_mb * MB,
            "MemorySwap": limits.memory_mb * MB,
            "PidsLimit": limits.processes,
            # A log would hold all that passes, an attempt's token included.
            "LogConfig": {"Type": "none"},
        },
    }
