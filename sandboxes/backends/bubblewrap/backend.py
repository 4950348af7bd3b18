"""Makes sandboxes with bubblewrap: lays out their folders on the host, and builds bubblewrap's command line."""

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
from sandboxes.network.socket_servers import LINGER_SECONDS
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

_ISOLATION_OPTIONS = [
    *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"),
    *("--uid", str(UID), "--gid", str(UID), "--cap-drop", "ALL", "--hostname", "sandbox", "--as-pid-1"),
]
# Process 1. It forwards each port to its socket, runs the command, and by ending takes every other process with it.
# Without -t, socat would cut a connection half a second after either side has stopped sending.
_INIT_SCRIPT = f"""
echo 1000 >/proc/self/oom_score_adj
for port in $1; do
    listener=TCP-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay
    socat -t{LINGER_SECONDS} $listener UNIX-CONNECT:/run/$port </dev/null >/dev/null 2>&1 &
    until grep -q ":$(printf %04X $port) 00000000:0000 0A" /proc/net/tcp; do sleep 0.002; done
done
shift
cd {WORK_DIR} && "$@"
exit $?
"""
_INSTALL_ADVICE = "On Debian or Ubuntu: sudo apt-get install bubblewrap libseccomp2 mmdebstrap debian-archive-keyring"
_NAMESPACES_ADVICE = (
    "Allow unprivileged user namespaces. Ubuntu 24.04 and later block them through AppArmor, and `make run` "
    "installs a profile that allows them for bubblewrap. Elsewhere, look at the sysctls "
    "user.max_user_namespaces and kernel.unprivileged_userns_clone. A container usually blocks them. "
    "With Compose, run `sh deploy/setup.sh compose` on the host, and then `docker compose up -d`."
)
_OVERLAYS_ADVICE = (
    "It takes Linux 5.11 or later, and FULLBENCH_CACHE_DIR on a local file system such as ext4, XFS or Btrfs."
)


class Bubblewrap:
    """The backend that makes sandboxes from Linux namespaces. See `protocol.Backend` for its methods."""

    name = "bubblewrap"

    def problem(self) -> Refusal | None:
        missing = [tool for tool in ("bwrap", "mmdebstrap", "setpriv") if not shutil.which(tool)]
        if missing or not images.KEYRING.exists():
            return Refusal(Code.NO_SANDBOX, f"Not installed: {', '.join(missing) or images.KEYRING}.", _INSTALL_ADVICE)
        if old_version := _version_if_older_than(8):
            return Refusal(Code.NO_SANDBOX, f"bubblewrap {old_version} is too old.", "Install 0.8 or later.")
        try:
            seccomp.compile_filters(self.architecture())
        except SandboxFault as error:
            return Refusal(Code.NO_SANDBOX, str(error), _INSTALL_ADVICE)
        except Refusal as refusal:
            return refusal
        try:
            probe = ["bwrap", *_ISOLATION_OPTIONS, "--ro-bind", "/", "/", "--proc", "/proc", "true"]
            processes.run([*_drop_privileges_command(), *probe], cwd=Path("/"), seconds=30)
        except Fault as error:
            return Refusal(Code.NO_SANDBOX, f"bubblewrap cannot make a sandbox here. {error}", _NAMESPACES_ADVICE)
        return None

    def overlay_problem(self) -> Refusal | None:
        if old_version := _version_if_older_than(11):
            return Refusal(Code.NO_OVERLAYS, f"bubblewrap {old_version} has no overlays.", "Install 0.11 or later.")
        with caches.scratch() as folder:
            (folder / "file").touch()
            ownership.give_to_sandbox_user(folder)
            try:
                with self.open(SandboxPlan(lower_dirs=[folder])) as sandbox:
                    result = sandbox.run(Command(["sh", "-ec", "echo >>file; rm file"]))
            except SandboxFault as error:
                return Refusal(Code.NO_OVERLAYS, f"bubblewrap cannot make an overlay here. {error}", _OVERLAYS_ADVICE)
        if not result.ok:
            return Refusal(Code.NO_OVERLAYS, f"An overlay cannot be written. {result.log}", _OVERLAYS_ADVICE)
        return None

    def warnings(self) -> list[str]:
        return []

    def architecture(self) -> str:
        return images.debian_architecture(platform.machine())

    def image_digest(self, image: images.Image) -> str:
        return images.built_digest(image, self.architecture())

    @contextmanager
    def open(self, plan: SandboxPlan) -> Iterator[Sandbox]:
        _kill_orphans()
        # Deleting a build's files can take seconds, and a verdict need not wait for that.
        with caches.scratch(remove_in_background=True) as folder:
            filters = seccomp.compile_filters(self.architecture(), may_fix_addresses=plan.image == images.KERNEL_IMAGE)
            yield _Sandbox(plan, folder, images.root_folder(plan.image, self.architecture()), filters)


@ttl_cache(ttl=60)
def _kill_orphans() -> None:
    """Kills the sandboxes whose bubblewrap parent has died. Does nothing if it has run in the last minute.

    It is limited in this way because it looks at every process on the machine.
    """
    orphans.kill_orphans(_INIT_SCRIPT)


class _Sandbox:
    """A bubblewrap sandbox: a set of folders on the host, which a new bubblewrap process mounts for each command.

    Creating the object creates the folders, and fills them with the plan's files.
    """

    def __init__(self, plan: SandboxPlan, folder: Path, root: Path, filters: Sequence[bytes]) -> None:
        self._limits = plan.limits
        self._lower_dirs = plan.lower_dirs
        self._persistent_dirs = plan.persistent_dirs
        self._folder = folder
        self._root = root
        self._filters = filters
        # Both map a mount point in the sandbox to a folder on the host.
        self._writable = {
            mount_point: folder / str(number) for number, mount_point in enumerate((*WRITABLE_DIRS, *plan.outputs))
        }
        self._read_only = {FILES_DIR: folder / "files", **plan.layers}

        for path in (*self._writable.values(), folder / "files"):
            path.mkdir()
        for name, content in plan.files.items():
            (folder / "files" / name).write_text(content, encoding="utf-8")
        if plan.work:
            plan.work(self._writable[WORK_DIR])
        ownership.give_to_sandbox_user(*folder.iterdir())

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
        sources += [*self._persistent_dirs.values(), *self._lower_dirs, self._folder]
        prefix, visible_as = _make_reachable(sources)
        options = [*_ISOLATION_OPTIONS, *self._mount_options(sockets, visible_as), "--chdir", "/", "--clearenv"]
        for name, value in {**DEFAULT_VARIABLES, **command.variables}.items():
            options += ["--setenv", name, value]
        watchdog = Watchdog(self._limits, list(self._writable.values()), ownership.unprivileged_uid())
        with ExitStack() as files:
            filter_fds = [files.enter_context(_file_descriptor_with(program)) for program in self._filters]
            for fd in filter_fds:
                options += ["--add-seccomp-fd", str(fd)]
            # The options go through a file, so that an attempt's token is not in the host's process list.
            encoded_options = b"".join(os.fsencode(option) + b"\0" for option in options)
            options_fd = files.enter_context(_file_descriptor_with(encoded_options))

            def build_argv(status_options: list[str]) -> list[str]:
                return [*prefix, "bwrap", "--args", str(options_fd), *status_options, *self._inner_argv(command)]

            try:
                return watchdog.run(build_argv, command, pass_fds=[options_fd, *filter_fds], attached=attached)
            finally:
                # Otherwise a command could keep the next one from starting, and pass that off as our fault.
                for path in self._writable.values():
                    path.chmod(0o755)

    def _inner_argv(self, command: Command) -> list[str]:
        """Returns the command line that bubblewrap runs inside the sandbox.

        It sets the limits on processes and file size, and starts the init script, which forwards the command's ports
        and then runs the command.
        """
        limits = [f"--nproc={self._limits.processes}", "--core=0", f"--fsize={(self._limits.disk_mb + 1) * MB}"]
        ports = " ".join(map(str, command.ports))
        return ["/usr/bin/prlimit", *limits, "/bin/sh", "-c", _INIT_SCRIPT, "sandbox", ports, *command.argv]

    def _mount_options(self, sockets: Mapping[str, Path], visible_as: Mapping[Path, str]) -> list[str]:
        options = ["--ro-bind", visible_as[self._root], "/", *_system_mount_options(self._limits)]
        for mount_point, path in {**self._read_only, **sockets}.items():
            options += ["--ro-bind", visible_as[path], mount_point]
        for mount_point, path in {**self._writable, **self._persistent_dirs}.items():
            if mount_point == WORK_DIR and self._lower_dirs:
                options += self._overlay_options(visible_as)
            else:
                options += ["--bind", visible_as[path], mount_point]
        return [*options, "--remount-ro", "/opt", "--remount-ro", "/run"]

    def _overlay_options(self, visible_as: Mapping[Path, str]) -> list[str]:
        # An overlay needs an empty work folder on the same mount as its upper one. The last command's may be busy.
        overlay_work = Path(tempfile.mkdtemp(dir=self._folder))
        ownership.give_to_sandbox_user(overlay_work)
        self._folder.chmod(0o711)
        options = []
        for path in self._lower_dirs:
            options += ["--overlay-src", visible_as[path]]
        parent = visible_as[self._folder]
        upper = f"{parent}/{self._writable[WORK_DIR].name}"
        return [*options, "--overlay", upper, f"{parent}/{overlay_work.name}", WORK_DIR]


@contextmanager
def _file_descriptor_with(content: bytes) -> Iterator[int]:
    """Yields a file descriptor from which bubblewrap can read this content."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _system_mount_options(limits: Limits) -> list[str]:
    return [
        *("--proc", "/proc", "--dev", "/dev"),
        *("--size", str(limits.shared_memory_mb * MB), "--perms", "1777", "--tmpfs", "/dev/shm"),
        *("--remount-ro", "/dev", "--size", "65536", "--tmpfs", "/opt", "--size", "65536", "--tmpfs", "/run"),
    ]


def _version_if_older_than(minor: int) -> str:
    """Returns bubblewrap's version if it is older than 0.`minor`, and otherwise an empty string."""
    version = re.findall(r"\d+", processes.run(["bwrap", "--version"]).decode())
    return ".".join(version) if tuple(map(int, version[:2])) < (0, minor) else ""


def _drop_privileges_command() -> list[str]:
    """Returns the command prefix with which root starts bubblewrap as another user, or an empty list if not root.

    If root started bubblewrap directly, the user inside would be the host's root, and no process limit would hold.
    """
    uid = ownership.unprivileged_uid()
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []


def _make_reachable(sources: list[Path]) -> tuple[list[str], Mapping[Path, str]]:
    """Returns a command prefix that lets bubblewrap reach the source paths, and where bubblewrap then finds each.

    When Fullbench runs as root, bubblewrap runs as an unprivileged user who cannot enter root's folders, so the prefix
    first binds the paths under /tmp. Otherwise the prefix is empty and the paths are unchanged.
    """
    if not ownership.unprivileged_uid():
        return [], {path: str(path) for path in sources}
    visible_as = {path: f"/tmp/{number}" for number, path in enumerate(sources)}
    stage = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/tmp", "--chdir", "/"]
    for path, name in visible_as.items():
        stage += ["--bind", str(path), name]
    # --die-with-parent crosses to another user only from a parent that may signal it, which bubblewrap may not.
    return [*stage, "sh", "-c", '"$@"; exit $?', "stage", *_drop_privileges_command()], visible_as
