"""Makes sandboxes with Docker: one container each, with its layers mounted as volumes or copied in."""

import math
import os
import sys
import termios
import time
import tty
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import caches
from fullbench.util import interrupts
from sandboxes.backends.docker import cleanup, containers, engine, engine_images, volumes
from sandboxes.backends.docker.archives import Archive
from sandboxes.backends.docker.containers import Confinement, Container
from sandboxes.backends.docker.link import Sink
from sandboxes.images import Image
from sandboxes.protocol import (
    FILES_DIR,
    MB,
    OUT_DIR,
    UID,
    WORK_DIR,
    WRITABLE_DIRS,
    Command,
    CommandResult,
    Limits,
    Sandbox,
    SandboxFault,
    SandboxPlan,
)

_CLEANUP_INTERVAL_SECONDS = 60
_RESTART_TIMEOUT_SECONDS = 60
_READ_SCRIPT = 'test -f "$0" && test ! -L "$0" && head -c "$1" "$0"'


class Docker:
    """The backend that makes sandboxes from a Docker engine's containers. See `protocol.Backend` for its methods."""

    name = "docker"

    def __init__(self) -> None:
        self._last_cleanup = -math.inf
        self._unreachable_since = math.inf

    def problem(self) -> Refusal | None:
        try:
            engine.inspect_engine()
        except Refusal as refusal:
            return refusal
        return None

    def overlay_problem(self) -> Refusal | None:
        advice = "Use a Linux machine on which bubblewrap works."
        return Refusal(Code.NO_OVERLAYS, "The Docker backend cannot lay a sandbox over a shared tree.", advice)

    def warnings(self) -> list[str]:
        messages = []
        available_mb = engine.engine_info().memory_mb
        needed_mb = settings.SLOTS * Limits().memory_mb
        if available_mb < needed_mb:
            messages.append(
                f"The engine has {available_mb / 1024:.0f} GiB of memory, and its sandboxes may take "
                f"{needed_mb // 1024}. If it runs out, give it more or lower FULLBENCH_SLOTS."
            )
        if _cache_ignores_case():
            messages.append("FULLBENCH_CACHE_DIR ignores letter case, so files whose names differ only in that merge.")
        return messages

    def architecture(self) -> str:
        return engine.engine_info().architecture

    def image_digest(self, image: Image) -> str:
        with self._connect() as api, engine.errors_as_faults():
            return engine_images.ensure_image(api, image).removeprefix("sha256:")

    @contextmanager
    def open(self, plan: SandboxPlan) -> Iterator[Sandbox]:
        if (plan.lower_dirs or plan.persistent_dirs) and (problem := self.overlay_problem()):
            raise SandboxFault(problem.message)
        with self._connect() as api:
            with engine.errors_as_faults():
                self._clean_up_if_due(api)
                image = engine_images.ensure_image(api, plan.image)
                mounted_layers, copied_layers = _split_layers(api, image, plan.layers)
            mounts = [containers.volume_mount(mount_point) for mount_point in (*WRITABLE_DIRS, "/opt")]
            for mount_point, volume in mounted_layers.items():
                mounts.append(containers.volume_mount(mount_point, volume, read_only=True))
            with containers.start_container(api, image, plan.limits, mounts) as container:
                with engine.errors_as_faults():
                    # If a volume was removed just now, the engine has mounted an empty one in its place.
                    if not all(volumes.is_ready(api, volume) for volume in mounted_layers.values()):
                        raise SandboxFault("A layer was removed from the Docker engine.")
                _upload_files(container, plan, copied_layers)
                yield _Sandbox(container, plan)

    def _connect(self) -> engine.Api:
        """Returns a client for the Docker engine, retrying for a while in case the engine is restarting.

        Raises SandboxFault once the engine has been unreachable for `_RESTART_TIMEOUT_SECONDS`. That time is counted
        across calls, so later calls do not wait again for an engine that has stayed down.
        """
        while True:
            try:
                api = engine.connect()
                self._unreachable_since = math.inf
                return api
            except SandboxFault:
                self._unreachable_since = min(self._unreachable_since, time.monotonic())
                if time.monotonic() - self._unreachable_since > _RESTART_TIMEOUT_SECONDS:
                    raise
            time.sleep(0.5)
            interrupts.check()

    def _clean_up_if_due(self, api: engine.Api) -> None:
        if time.monotonic() - self._last_cleanup > _CLEANUP_INTERVAL_SECONDS:
            self._last_cleanup = time.monotonic()
            # This folder also tells `backends.clean_up_docker` that the engine may hold something of this cache's.
            caches.folder("volumes")
            cleanup.remove_leftovers(api)


def _cache_ignores_case() -> bool:
    with caches.scratch() as folder:
        (folder / "a").touch()
        return (folder / "A").exists()


def _split_layers(api: engine.Api, image: str, layers: Mapping[str, Path]) -> tuple[dict[str, str], dict[str, Path]]:
    """Divides a sandbox's layers into those to mount as Docker volumes and those to copy into the container.

    Returns the volumes' names and the host folders to copy, as two dicts by mount point. Each large layer's volume
    is created and filled first if necessary.
    """
    mounted, copied = {}, {}
    for mount_point, folder in layers.items():
        if volumes.deserves_volume(folder):
            mounted[mount_point] = volumes.ensure_volume(api, image, folder)
        else:
            copied[mount_point] = folder
    return mounted, copied


def _upload_files(container: Container, plan: SandboxPlan, layers: Mapping[str, Path]) -> None:
    def fill(archive: Archive) -> None:
        for mount_point in (*WRITABLE_DIRS, *plan.outputs):
            archive.add_folder(mount_point, UID)
        archive.add_files(FILES_DIR, plan.files)
        for mount_point, path in layers.items():
            archive.add_tree(mount_point, path)
        archive.add_tree(WORK_DIR, work, UID)

    with caches.scratch() as work:
        if plan.work:
            plan.work(work)
        try:
            container.upload(fill)
        except OSError as error:
            raise SandboxFault(f"The sandbox's files could not be packed: {error}") from error


class _Sandbox:
    """A Docker sandbox: a running container, in which each command runs as the sandbox's user, under its limits."""

    def __init__(self, container: Container, plan: SandboxPlan) -> None:
        self._container = container
        self._limits = plan.limits
        self._confinement = Confinement(UID, (*WRITABLE_DIRS, *plan.outputs))

    def run(self, command: Command) -> CommandResult:
        return self._run(command)

    def attach(self, command: Command) -> CommandResult:
        with ExitStack() as stack:
            # A command that is given TERM makes a terminal of its own, which needs each key as it is typed.
            if "TERM" in command.variables and os.isatty(0):
                stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
                tty.setraw(0, termios.TCSANOW)
            return self._run(command, 0, [_write_through(sys.stdout.buffer), _write_through(sys.stderr.buffer)])

    def read(self, name: str, limit: int) -> bytes | None:
        content = bytearray()
        result = self._container.run(
            Command(["sh", "-c", _READ_SCRIPT, f"{OUT_DIR}/{name}", str(limit)]), sinks=[content.extend]
        )
        return bytes(content) if result.ok else None

    def export(self, output: str, to: Path) -> None:
        to.mkdir(exist_ok=True)
        self._container.download(output, to)

    def _run(self, command: Command, stdin: int | None = None, sinks: Sequence[Sink] = ()) -> CommandResult:
        limited = ["/usr/bin/prlimit", "--core=0", f"--fsize={(self._limits.disk_mb + 1) * MB}"]
        argv = [*limited, "/bin/sh", "-c", f'cd {WORK_DIR} && exec "$@"', "sandbox", *command.argv]
        return self._container.run(replace(command, argv=argv), self._confinement, stdin, sinks)


def _write_through(stream: BinaryIO) -> Sink:
    return lambda data: (stream.write(data), stream.flush())
