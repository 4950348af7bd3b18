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

_SWEEP_SECONDS = 60
_RESTART_SECONDS = 60
_READ = 'test -f "$0" && test ! -L "$0" && head -c "$1" "$0"'


class Docker:
    name = "docker"

    def __init__(self) -> None:
        self._swept, self._lost = -math.inf, math.inf

    def problem(self) -> Refusal | None:
        try:
            engine.examine()
        except Refusal as refusal:
            return refusal
        return None

    def overlay_problem(self) -> Refusal | None:
        cure = "Use a Linux machine on which bubblewrap works."
        return Refusal(Code.NO_OVERLAYS, "The Docker backend cannot lay a sandbox over a shared tree.", cure)

    def cautions(self) -> list[str]:
        has, may_take, found = engine.facts().memory_mb, settings.SLOTS * Limits().memory_mb, []
        if has < may_take:
            found.append(
                f"The engine has {has / 1024:.0f} GiB of memory, and its sandboxes may take {may_take // 1024}. "
                "If it runs out, give it more or lower FULLBENCH_SLOTS."
            )
        with caches.scratch() as folder:
            (folder / "a").touch()
            if (folder / "A").exists():
                found.append("FULLBENCH_CACHE_DIR ignores letter case, so files whose names differ only in that merge.")
        return found

    def architecture(self) -> str:
        return engine.facts().architecture

    def image_digest(self, image: Image) -> str:
        with self._connected() as api, engine.faults():
            return engine_images.ensure_image(api, image).removeprefix("sha256:")

    @contextmanager
    def open(self, plan: SandboxPlan) -> Iterator[Sandbox]:
        if (plan.under_work or plan.kept) and (problem := self.overlay_problem()):
            raise SandboxFault(problem.message)
        with self._connected() as api:
            with engine.faults():
                self._sweep(api)
                image = engine_images.ensure_image(api, plan.image)
                large = {place: path for place, path in plan.layers.items() if volumes.is_worth_keeping(path)}
                kept = {place: volumes.holding(api, image, path) for place, path in large.items()}
            mounts = [containers.volume(place) for place in (*WRITABLE_DIRS, "/opt")]
            mounts += [containers.volume(place, name, read_only=True) for place, name in kept.items()]
            with containers.started(api, image, plan.limits, mounts) as container:
                with engine.faults():
                    # In the place of one that was removed just now, the engine mounts an empty one.
                    if not all(volumes.is_whole(api, name) for name in kept.values()):
                        raise SandboxFault("A layer was removed from the Docker engine.")
                _furnish(container, plan, {place: path for place, path in plan.layers.items() if place not in kept})
                yield _Sandbox(container, plan)

    def _connected(self) -> engine.Api:
        """It waits for an engine that is restarting, but not again for one that has stayed away."""
        while True:
            try:
                api, self._lost = engine.connect(), math.inf
                return api
            except SandboxFault:
                self._lost = min(self._lost, time.monotonic())
                if time.monotonic() - self._lost > _RESTART_SECONDS:
                    raise
            time.sleep(0.5)
            interrupts.check()

    def _sweep(self, api: engine.Api) -> None:
        if time.monotonic() - self._swept > _SWEEP_SECONDS:
            self._swept = time.monotonic()
            # This folder also tells `backends.clear_leftovers` that the engine may hold something of this cache's.
            caches.folder("volumes")
            cleanup.clear(api)


def _furnish(container: Container, plan: SandboxPlan, layers: Mapping[str, Path]) -> None:
    def fill(archive: Archive) -> None:
        for place in (*WRITABLE_DIRS, *plan.outputs):
            archive.add_folder(place, UID)
        archive.add_files(FILES_DIR, plan.files)
        for place, path in layers.items():
            archive.add_tree(place, path)
        archive.add_tree(WORK_DIR, work, UID)

    with caches.scratch() as work:
        if plan.work:
            plan.work(work)
        try:
            container.put(fill)
        except OSError as error:
            raise SandboxFault(f"The sandbox's files could not be packed: {error}") from error


class _Sandbox:
    def __init__(self, container: Container, plan: SandboxPlan) -> None:
        self._container, self._limits = container, plan.limits
        self._confinement = Confinement(UID, (*WRITABLE_DIRS, *plan.outputs))

    def run(self, command: Command) -> CommandResult:
        return self._run(command)

    def attach(self, command: Command) -> CommandResult:
        with ExitStack() as stack:
            # A command that is told of a terminal has made its own, which needs each key as it is typed.
            if "TERM" in command.variables and os.isatty(0):
                stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
                tty.setraw(0, termios.TCSANOW)
            return self._run(command, 0, [_onto(sys.stdout.buffer), _onto(sys.stderr.buffer)])

    def read(self, name: str, limit: int) -> bytes | None:
        content = bytearray()
        found = self._container.run(
            Command(["sh", "-c", _READ, f"{OUT_DIR}/{name}", str(limit)]), sinks=[content.extend]
        )
        return bytes(content) if found.ok else None

    def export(self, output: str, to: Path) -> None:
        to.mkdir(exist_ok=True)
        self._container.take(output, to)

    def _run(self, command: Command, stdin: int | None = None, sinks: Sequence[Sink] = ()) -> CommandResult:
        limited = ["/usr/bin/prlimit", "--core=0", f"--fsize={(self._limits.disk_mb + 1) * MB}"]
        argv = [*limited, "/bin/sh", "-c", f'cd {WORK_DIR} && exec "$@"', "sandbox", *command.argv]
        return self._container.run(replace(command, argv=argv), self._confinement, stdin, sinks)


def _onto(stream: BinaryIO) -> Sink:
    return lambda data: (stream.write(data), stream.flush())
