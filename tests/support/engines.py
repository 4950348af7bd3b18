"""Starts a real Docker engine for the tests. It has no network, and cannot see the host's home, /tmp or this checkout."""

import fcntl
import os
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import docker
import pytest
from django.conf import settings
from filelock import FileLock

from tests.support.cli import eventually
from tests.support.users import ROOT

HOME = Path("/var/tmp/fullbench-tests-docker")
# Unpacked by `make test`.
PROGRAMS = ROOT / ".venv/docker"

# It is started again when it dies, as a service would be, and stopped when no process holds a lock on `users`.
_RUN = """
mount -t tmpfs tmpfs /run
mkdir /run/programs /run/upper /run/work
[ ! -d "$0" ] || mount --bind "$0" /run/programs
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
for hidden; do [ ! -d "$hidden" ] || mount -t tmpfs tmpfs "$hidden"; done
export PATH=/run/programs/usr/bin:/run/programs/usr/sbin:/usr/sbin:/usr/bin
echo {} >daemon.json
rm -f pid
until [ -e /run/stop ]; do
    dockerd --config-file $PWD/daemon.json --data-root $PWD/data --exec-root /run/engine --pidfile $PWD/pid \
        -H unix://$PWD/socket --iptables=false --ip-forward=false --ip-masq=false --bridge=none \
        --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent=fullbench-tests || sleep 1
done &
exec 9<users
flock 9
touch /run/stop
kill $(cat pid) || true
wait
"""
LOOPBACK_UP = "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"


@dataclass
class Engine:
    host: str
    is_ours: bool
    turn: object = None

    def client(self):
        return closing(docker.from_env(environment={**os.environ, "DOCKER_HOST": self.host}))

    def answers(self):
        with suppress(docker.errors.DockerException, OSError), self.client() as client:
            return client.ping()

    @property
    def socket(self):
        return self.host.removeprefix("unix://") or "/var/run/docker.sock"

    @property
    def pid(self):
        return int((HOME / "pid").read_text())

    def require_ours(self):
        if not self.is_ours:
            pytest.skip("It would disturb your own Docker engine. Run it as root, with no DOCKER_HOST.")

    def memory_limit_above(self, container):
        """Returns the file that limits the memory of the cgroup which holds a container."""
        folders = [Path(top) for top, inside, _ in os.walk("/sys/fs/cgroup") if container in inside]
        limits = [folder / name for folder in folders for name in ("memory.max", "memory.limit_in_bytes")]
        [limit] = filter(Path.exists, limits)
        assert limit.parent.name == "fullbench-tests"
        return limit

    def alone(self):
        """Waits until no other test is using the engine, and keeps the others waiting until this test ends."""
        fcntl.flock(self.turn, fcntl.LOCK_EX)

    @contextmanager
    def in_use(self):
        if not self.is_ours:
            yield self
            return
        with (HOME / "turn").open("a") as self.turn:
            fcntl.flock(self.turn, fcntl.LOCK_SH)
            eventually(self.answers)
            yield self


@cache
def engine():
    """Returns the engine in DOCKER_HOST if it answers, or else starts the tests' own, which only root can do."""
    if (configured := Engine(os.environ["TEST_DOCKER_HOST"], False)).host and configured.answers():
        return configured
    if os.geteuid():
        assert configured.answers(), "These tests need a Docker engine that answers, or root to start one."
        return configured
    HOME.mkdir(mode=0o700, exist_ok=True)
    test_engine = Engine(f"unix://{HOME}/socket", True)
    # Held until this process ends.
    fcntl.flock(os.open(HOME / "users", os.O_CREAT | os.O_RDONLY), fcntl.LOCK_SH)
    with FileLock(HOME / "starting"):
        if not test_engine.answers():
            hidden = ["/opt", "/tmp", Path.home(), ROOT, settings.CACHE_DIR]
            argv = ["flock", "-n", "running", "unshare", "-m", "-n", "sh", "-ec", _RUN, PROGRAMS, *hidden]
            with (HOME / "log").open("w") as log:
                quiet = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                subprocess.run(["setsid", "--fork", *argv], cwd=HOME, check=True, **quiet)
            eventually(test_engine.answers)
    return test_engine


@contextmanager
def registry(engine, folder):
    """Runs a real image registry on the loopback of the tests' own engine, and yields its address."""
    engine.require_ours()
    (folder / "registry.yml").write_text(
        f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: {folder}/registry}}}}\nhttp: {{addr: '127.0.0.1:5000'}}\n"
    )
    beside = ["nsenter", "--net", "--target", str(engine.pid)]
    subprocess.run([*beside, sys.executable, "-c", LOOPBACK_UP], check=True)
    serve = [*beside, PROGRAMS / "usr/bin/docker-registry", "serve", folder / "registry.yml"]
    with (folder / "registry.log").open("w") as log, subprocess.Popen(serve, stdout=log, stderr=log) as process:
        try:
            eventually(lambda: "listening on" in (folder / "registry.log").read_text())
            yield "127.0.0.1:5000"
        finally:
            process.kill()
