"""Sandboxes from Linux namespaces, through bubblewrap. Needs no daemon, overlay or cgroup."""

import os
import platform
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cachetools.func import ttl_cache

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import caches, processes
from sandboxes import images
from sandboxes.backends import ownership
from sandboxes.backends.bubblewrap import orphans, seccomp
from sandboxes.backends.bubblewrap.watchdog import Watchdog
from sandboxes.protocol import (
    DEFAULT_VARIABLES,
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

_ISOLATION = [
    *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"),
    *("--uid", str(UID), "--gid", str(UID), "--cap-drop", "ALL", "--hostname", "sandbox", "--as-pid-1"),
]
# Process 1. It opens the ways out, runs the command, and by ending takes every other process with it.
_FIRST_PROCESS = f"""
echo 1000 >/proc/self/oom_score_adj
for port in $1; do
    socat TCP-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay UNIX-CONNECT:/run/$port </dev/null >/dev/null 2>&1 &
    until grep -q ":$(printf %04X $port) 00000000:0000 0A" /proc/net/tcp; do sleep 0.002; done
done
shift
cd {WORK_DIR} && "$@"
exit $?
"""
_INSTALL = "On Debian or Ubuntu: sudo apt-get install bubblewrap libseccomp2 mmdebstrap debian-archive-keyring"
_NAMESPACES = (
    "Allow unprivileged user namespaces. Ubuntu 24.04 and later block them through AppArmor, and `make run` "
    "installs a profile that allows them for bubblewrap. Elsewhere, look at the sysctls "
    "user.max_user_namespaces and kernel.unprivileged_userns_clone. A container usually blocks them. "
    "With Compose, run `sh deploy/setup.sh compose` on the host, and then `docker compose up -d`."
)
_OVERLAYS = "It takes Linux 5.11 or later, and FULLBENCH_CACHE_DIR on a local file system such as ext4, XFS or Btrfs."


class Bubblewrap:
    name = "bubblewrap"

    def problem(self) -> Refusal | None:
        missing = [tool for tool in ("bwrap", "mmdebstrap", "setpriv") if not shutil.which(tool)]
        if missing or not images.KEYRING.exists():
            return Refusal(Code.NO_SANDBOX, f"Not installed: {', '.join(missing) or images.KEYRING}.", _INSTALL)
        if too_old := _older_than(8):
            return Refusal(Code.NO_SANDBOX, f"bubblewrap {too_old} is too old.", "Install 0.8 or later.")
        try:
            seccomp.filters(self.architecture())
        except SandboxFault as error:
            return Refusal(Code.NO_SANDBOX, str(error), _INSTALL)
        except Refusal as refusal:
            return refusal
        try:
            probe = ["bwrap", *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "true"]
            processes.run([*_unprivileged(), *probe], cwd=Path("/"), seconds=30)
        except Fault as error:
            return Refusal(Code.NO_SANDBOX, f"bubblewrap cannot make a sandbox here. {error}", _NAMESPACES)
        return None

    def overlay_problem(self) -> Refusal | None:
        if too_old := _older_than(11):
            return Refusal(Code.NO_OVERLAYS, f"bubblewrap {too_old} has no overlays.", "Install 0.11 or later.")
        with caches.scratch() as folder:
            (folder / "file").touch()
            ownership.hand_over(folder)
            try:
                with self.open(SandboxPlan(under_work=[folder])) as box:
                    result = box.run(Command(["sh", "-ec", "echo >>file; rm file"]))
            except SandboxFault as error:
                return Refusal(Code.NO_OVERLAYS, f"bubblewrap cannot make an overlay here. {error}", _OVERLAYS)
        return (
            None if result.ok else Refusal(Code.NO_OVERLAYS, f"An overlay cannot be written. {result.log}", _OVERLAYS)
        )

    def cautions(self) -> list[str]:
        return []

    def architecture(self) -> str:
        return images.architecture_of(platform.machine())

    def image_digest(self, image: images.Image) -> str:
        return images.built_digest(image, self.architecture())

    @contextmanager
    def open(self, plan: SandboxPlan) -> Iterator[Sandbox]:
        _end_orphans()
        with caches.scratch() as folder:
            filters = seccomp.filters(self.architecture(), may_fix_addresses=plan.image == images.KERNEL_IMAGE)
            yield _Sandbox(plan, folder, images.root_folder(plan.image, self.architecture()), filters)


@ttl_cache(ttl=60)
def _end_orphans() -> None:
    """At most once a minute, since it looks at every process."""
    orphans.end(_FIRST_PROCESS)


class _Sandbox:
    def __init__(self, plan: SandboxPlan, folder: Path, root: Path, filters: Sequence[bytes]) -> None:
        self._limits, self._root = plan.limits, root
        self._filters = filters
        places = (*WRITABLE_DIRS, *plan.outputs)
        self._writable = {place: folder / str(number) for number, place in enumerate(places)}
        self._read_only = {FILES_DIR: folder / "files", **plan.layers}
        self._under_work, self._kept, self._folder = plan.under_work, plan.kept, folder
        for path in (*self._writable.values(), folder / "files"):
            path.mkdir()
        for name, content in plan.files.items():
            (folder / "files" / name).write_text(content, encoding="utf-8")
        if plan.work:
            plan.work(self._writable[WORK_DIR])
        ownership.hand_over(*folder.iterdir())

    def run(self, command: Command) -> CommandResult:
        return self._run(command, attached=False)

    def attach(self, command: Command) -> CommandResult:
        return self._run(command, attached=True)

    def read(self, name: str, limit: int) -> bytes | None:
        path = self._writable[OUT_DIR] / name
        if not os.path.lexists(path) or not stat.S_ISREG(path.lstat().st_mode):
            return None
        path.chmod(0o600)
        with path.open("rb") as file:
            return file.read(limit)

    def export(self, output: str, to: Path) -> None:
        self._writable.pop(output).rename(to)

    def _run(self, command: Command, attached: bool) -> CommandResult:
        sockets = {f"/run/{port}": path for port, path in command.ports.items()}
        sources = [self._root, *self._read_only.values(), *sockets.values(), *self._writable.values()]
        prefix, seen = _reach([*sources, *self._kept.values(), *self._under_work, self._folder])
        options = [*_ISOLATION, "--ro-bind", seen[self._root], "/", *_kernel_folders(self._limits)]
        for place, path in {**self._read_only, **sockets}.items():
            options += ["--ro-bind", seen[path], place]
        for place, path in {**self._writable, **self._kept}.items():
            options += self._overlay(seen) if place == WORK_DIR and self._under_work else ["--bind", seen[path], place]
        options += ["--remount-ro", "/opt", "--remount-ro", "/run", "--chdir", "/", "--clearenv"]
        for name, value in {**DEFAULT_VARIABLES, **command.variables}.items():
            options += ["--setenv", name, value]
        inside = [
            *("/usr/bin/prlimit", f"--nproc={self._limits.processes}", "--core=0"),
            f"--fsize={(self._limits.disk_mb + 1) * MB}",
            *("/bin/sh", "-c", _FIRST_PROCESS, "sandbox", " ".join(map(str, command.ports)), *command.argv),
        ]
        watchdog = Watchdog(self._limits, list(self._writable.values()), ownership.other_user())
        with ExitStack() as files:
            filter_fds = [files.enter_context(_readable(program)) for program in self._filters]
            for fd in filter_fds:
                options += ["--add-seccomp-fd", str(fd)]
            # Options go by a file, so that an attempt's token is not in the host's process list.
            options_fd = files.enter_context(_readable(b"".join(os.fsencode(option) + b"\0" for option in options)))
            try:
                return watchdog.run(
                    lambda status: [*prefix, "bwrap", "--args", str(options_fd), *status, *inside],
                    command,
                    pass_fds=[options_fd, *filter_fds],
                    attached=attached,
                )
            finally:
                # Or a command could keep the next one from starting, and pass that off as our fault.
                for path in self._writable.values():
                    path.chmod(0o755)

    def _overlay(self, seen: Mapping[Path, str]) -> list[str]:
        # The kernel wants a spare folder on the mount of the written one. The last command's may still be held.
        spare = Path(tempfile.mkdtemp(dir=self._folder))
        ownership.hand_over(spare)
        self._folder.chmod(0o711)
        written, spared = (f"{seen[self._folder]}/{each.name}" for each in (self._writable[WORK_DIR], spare))
        under = [word for path in self._under_work for word in ("--overlay-src", seen[path])]
        return [*under, "--overlay", written, spared, WORK_DIR]


@contextmanager
def _readable(content: bytes) -> Iterator[int]:
    """Yields a file descriptor from which bubblewrap can read this content."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _kernel_folders(limits: Limits) -> list[str]:
    return [
        *("--proc", "/proc", "--dev", "/dev"),
        *("--size", str(limits.shared_memory_mb * MB), "--perms", "1777", "--tmpfs", "/dev/shm"),
        *("--remount-ro", "/dev", "--size", "65536", "--tmpfs", "/opt", "--size", "65536", "--tmpfs", "/run"),
    ]


def _older_than(minor: int) -> str:
    """Its version, if it is."""
    version = re.findall(r"\d+", processes.run(["bwrap", "--version"]).decode())
    return ".".join(version) if tuple(map(int, version[:2])) < (0, minor) else ""


def _unprivileged() -> list[str]:
    """Started by root, the user inside would be the host's root, and no process limit would hold."""
    uid = ownership.other_user()
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []


def _reach(sources: list[Path]) -> tuple[list[str], Mapping[Path, str]]:
    """How to start bubblewrap so that it can reach these paths, and the names it then knows them by.

    Root's folders are closed to the unprivileged user, so root first binds them where that user can go.
    """
    if not ownership.other_user():
        return [], {path: str(path) for path in sources}
    seen = {path: f"/tmp/{number}" for number, path in enumerate(sources)}
    stage = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/tmp", "--chdir", "/"]
    for path, name in seen.items():
        stage += ["--bind", str(path), name]
    # --die-with-parent crosses to another user only from a parent that may signal it, which bubblewrap may not.
    return [*stage, "sh", "-c", '"$@"; exit $?', "stage", *_unprivileged()], seen
