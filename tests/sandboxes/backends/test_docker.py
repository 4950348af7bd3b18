"""What the Docker backend must do beyond the contract."""

import io
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import tarfile
import threading
import uuid
from functools import cache
from signal import SIGCONT, SIGSTOP
from types import SimpleNamespace

import pytest
from docker.errors import APIError
from docker.types import Mount

from fullbench.errors import Fault
from fullbench.host import caches
from sandboxes import images
from sandboxes.backends import get_backend
from sandboxes.backends.docker import archives, backend, cleanup, containers, engine_images, volumes
from sandboxes.backends.docker.engine import OWNER_LABEL, owner_id
from sandboxes.diagnostics import egress
from sandboxes.network import connections, socket_servers
from sandboxes.protocol import Command, SandboxFault, SandboxPlan
from tests.sandboxes.backends.helpers import sh
from tests.support import engines
from tests.support.cli import eventually
from tests.support.users import ROOT, as_ordinary_user

pytestmark = pytest.mark.integration

DOCKER = get_backend("docker")


@pytest.fixture
def api(engine):
    with engine.client() as client:
        yield client.api


@pytest.fixture
def own_cache(settings, tmp_path, api):
    """Gives the test a cache folder of its own, and yields the engine's filter for what that cache owns."""
    engine_images.ensure_image(api, images.BASE_IMAGE)
    settings.CACHE_DIR = tmp_path / "cache"
    yield {"label": f"{OWNER_LABEL}={owner_id()}"}
    caches.remove_tree(settings.CACHE_DIR)
    cleanup.remove_leftovers(api)


def count_containers(api, filters):
    return len(api.containers(all=True, filters=filters))


def count_volumes(api, filters):
    return len(api.volumes(filters=filters)["Volumes"] or ())


def large_layer(word):
    return caches.get_or_build("layers", "large", lambda folder: (folder / "word").write_text(word.ljust(5 * 2**20)))


def test_no_path_is_shared_with_the_engine_and_nothing_is_logged_or_left(api, engine, own_cache):
    with DOCKER.open(SandboxPlan(layers={"/opt/x": large_layer("")})):
        [container] = map(api.inspect_container, api.containers(filters=own_cache))
        assert {mount["Type"] for mount in container["Mounts"]} == {"volume"}
        assert container["HostConfig"]["LogConfig"]["Type"] == "none"
    assert count_containers(api, own_cache) == 0
    assert count_volumes(api, own_cache) == 1
    if engine.is_ours:
        shared = api.create_host_config(mounts=[Mount("/x", str(caches.folder("layers")), "bind")])
        with pytest.raises(APIError, match="source path does not exist"):
            api.create_container(container["Image"], "true", host_config=shared)


def test_a_large_layer_is_sent_once_and_again_when_either_side_has_lost_it(api, own_cache):
    def read(layer):
        with DOCKER.open(SandboxPlan(layers={"/opt/x": layer})) as sandbox:
            word = sh(sandbox, "head -c3 /opt/x/word").stdout
        cleanup.remove_leftovers(api)
        assert count_volumes(api, own_cache) == 1
        return word

    layer = large_layer("one")
    assert read(layer) == b"one"
    [volume] = api.volumes(filters=own_cache)["Volumes"]
    assert read(layer) == b"one"
    assert api.volumes(filters=own_cache)["Volumes"] == [volume]

    api.remove_volume(volume["Name"])
    api.create_volume(volume["Name"])
    assert read(layer) == b"one"

    caches.remove_tree(layer)
    assert read(large_layer("two")) == b"two"


def test_what_a_crash_left_is_removed_and_nothing_else(api, own_cache):
    image = engine_images.ensure_image(api, images.BASE_IMAGE)
    with io.BytesIO() as file:
        tarfile.open(fileobj=file, mode="w").close()
        empty_archive = file.getvalue()

    def create_leftovers(labels):
        changes = [f"LABEL {name}={value}" for name, value in {**labels, "unique": uuid.uuid4()}.items()]
        return SimpleNamespace(
            container=api.create_container(image, "true", labels=labels, volumes=["/work"])["Id"],
            image=api.import_image_from_data(empty_archive, changes=changes).split('"')[3],
            volume=api.create_volume(labels=labels)["Name"],
        )

    def remaining(leftovers):
        existing = {
            "container": [container["Id"] for container in api.containers(all=True)],
            "image": api.images(quiet=True),
            "volume": [volume["Name"] for volume in api.volumes()["Volumes"]],
        }
        return {kind for kind, ids in existing.items() if getattr(leftovers, kind) in ids}

    owned = create_leftovers({OWNER_LABEL: owner_id(), containers.SCRATCH_LABEL: "gone"})
    unlabelled = create_leftovers({})
    foreign = create_leftovers({OWNER_LABEL: "another-machine", containers.SCRATCH_LABEL: "gone"})
    try:
        with DOCKER.open(SandboxPlan(layers={"/opt/x": large_layer("")})) as running:
            cleanup.remove_leftovers(api)
            assert sh(running, "ls /opt/x/word").ok
        assert remaining(owned) == set()
        assert remaining(unlabelled) == {"container", "image", "volume"}
        assert remaining(foreign) == {"container", "image", "volume"}
    finally:
        for leftovers in (unlabelled, foreign):
            api.remove_container(leftovers.container, v=True)
            api.remove_volume(leftovers.volume)
            api.remove_image(leftovers.image)


def test_a_layer_that_was_half_sent_is_not_used(api, own_cache, monkeypatch):
    layer = large_layer("all")
    with monkeypatch.context() as patch:
        patch.setattr(archives.Archive, "add_tree", lambda *args: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            volumes.ensure_volume(api, engine_images.ensure_image(api, images.BASE_IMAGE), layer)
    with DOCKER.open(SandboxPlan(layers={"/opt/x": layer})) as sandbox:
        assert sh(sandbox, "head -c3 /opt/x/word").stdout == b"all"


def test_a_container_goes_with_its_killed_worker(api, own_cache, settings):
    program = """
import django; django.setup()
from sandboxes.backends import get_backend
from sandboxes.protocol import Command, SandboxPlan
with get_backend("docker").open(SandboxPlan()) as sandbox: sandbox.attach(Command(["sh", "-c", "echo started; sleep 600"]))
"""
    env = {**os.environ, "DJANGO_SETTINGS_MODULE": "fullbench.settings", "FULLBENCH_CACHE_DIR": str(settings.CACHE_DIR)}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, env=env, **pipes) as worker:
        assert worker.stdout.readline() == b"started\n"
        assert count_containers(api, own_cache) == 1
        worker.kill()
    assert eventually(lambda: count_containers(api, own_cache) == 0, 30)
    assert eventually(lambda: count_volumes(api, own_cache) == 0, 30)


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_a_container_ended_from_outside_is_a_fault_and_not_the_command_s_failure(api, own_cache, signal):
    with DOCKER.open(SandboxPlan()) as sandbox:
        [container] = api.containers(filters=own_cache)

        kill_when_polled = SimpleNamespace(is_set=cache(lambda: api.kill(container, signal)))

        with pytest.raises(SandboxFault, match="ended from outside"):
            sandbox.run(Command(["sleep", "60"], stop=kill_when_polled))


def test_a_frozen_engine_never_makes_a_command_run_out_of_time(engine):
    engine.require_ours()
    engine.alone()

    def freeze(after, seconds):
        threading.Timer(after, os.kill, [engine.pid, SIGSTOP]).start()
        threading.Timer(after + seconds, os.kill, [engine.pid, SIGCONT]).start()

    with DOCKER.open(SandboxPlan()) as sandbox:
        freeze(0.5, 3)
        assert sh(sandbox, "sleep 1.5", seconds=3).ok
        freeze(0.5, 7)
        with pytest.raises(SandboxFault, match="stalled"):
            sh(sandbox, "sleep 600", seconds=3)


@pytest.mark.slow
def test_the_engine_s_own_shortage_of_memory_is_a_fault(api, engine, own_cache):
    engine.require_ours()
    engine.alone()
    with DOCKER.open(SandboxPlan()) as sandbox:
        [container] = api.containers(filters=own_cache)
        limit = engine.memory_limit_above(container["Id"])
        before = limit.read_text()
        try:
            limit.write_text("200M")
            with pytest.raises(SandboxFault, match="machine ran out of memory"):
                sh(sandbox, "head -c 400M /dev/zero | tail -c 400M >/dev/null")
        finally:
            limit.write_text(before)


def test_an_engine_that_is_restarting_is_waited_for_and_one_that_stays_away_is_a_fault(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    threading.Timer(1, (tmp_path / "s").symlink_to, [engine.socket]).start()
    with backend.Docker().open(SandboxPlan()) as sandbox:
        assert sh(sandbox, "true").ok
    (tmp_path / "s").unlink()
    monkeypatch.setattr(backend, "_RESTART_TIMEOUT_SECONDS", 1)
    with pytest.raises(SandboxFault, match="Docker engine does not answer"), backend.Docker().open(SandboxPlan()):
        pass


def test_an_engine_is_reached_over_tls(engine, tmp_path, monkeypatch):
    certificate = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=engine"]
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", tmp_path / "key.pem", "-out", tmp_path / "cert.pem"]
    subprocess.run(["openssl", "req", *certificate, *files], check=True, capture_output=True)
    (tmp_path / "ca.pem").symlink_to("cert.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")

    class Front(socketserver.BaseRequestHandler):
        def handle(self):
            with tls.wrap_socket(self.request.dup(), server_side=True) as near, socket.socket(socket.AF_UNIX) as far:
                far.connect(engine.socket)
                connections.relay(near, far)

    with socket_servers.serve_on_loopback(Front) as port:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
        monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
        monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
        assert egress.attest(DOCKER).failures == []
        with DOCKER.open(SandboxPlan()) as sandbox:
            result = sh(sandbox, "wc -c; head -c 3M /dev/zero", stdin=bytes(3 * 2**20))
    assert result.stdout == b"3145728\n" + bytes(3 * 2**20)


@pytest.mark.parametrize(
    ("host", "cause", "advice"),
    [
        ("unix://{}/none", "No Docker engine is running", "Start Docker Desktop"),
        ("ssh://me@engine.invalid", "ssh://", "Forward its socket"),
        ("engine://nonsense", "cannot be used", "Check DOCKER_HOST"),
    ],
)
def test_an_engine_that_cannot_be_used_is_explained(monkeypatch, tmp_path, host, cause, advice):
    monkeypatch.setenv("DOCKER_HOST", host.format(tmp_path))
    problem = DOCKER.problem()
    assert cause in problem.message
    assert advice in problem.terminal_advice


def test_a_socket_that_the_user_may_not_open_is_explained():
    program = """
import os, socket, tempfile, django; django.setup()
from sandboxes.backends import get_backend
with tempfile.TemporaryDirectory() as folder, socket.create_server(f"{folder}/engine", family=socket.AF_UNIX):
    os.chmod(f"{folder}/engine", 0)
    os.environ["DOCKER_HOST"] = f"unix://{folder}/engine"
    print(get_backend("docker").problem())
"""
    assert "docker group" in as_ordinary_user([sys.executable, "-c", program]).stdout


def test_off_linux_docker_is_chosen_and_nothing_of_linux_s_is_loaded(engine):
    program = """
import pkgutil, select, sys, django, psutil; django.setup()
sys.platform = "darwin"
del select.epoll, select.poll
from django.core.management import get_commands, load_command_class
for name, app in get_commands().items():
    if not app.startswith("django"): load_command_class(app, name)
from sandboxes.diagnostics import egress
print(egress.require_closed().backend, [name for name in sys.modules if "bubblewrap" in name or "watchdog" in name])
"""
    env = {**os.environ, "DJANGO_SETTINGS_MODULE": "fullbench.settings"}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=env) == b"docker []\n"


def test_nothing_is_unpacked_through_a_link(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (folder := tmp_path / "folder").mkdir()
    for name in ("a/file", "../outside/file", f"{outside}/file"):
        with io.BytesIO() as file:
            with tarfile.open(fileobj=file, mode="w") as tar:
                link = tarfile.TarInfo("a")
                link.type = tarfile.SYMTYPE
                link.linkname = str(outside)
                for member in (link, tarfile.TarInfo(name)):
                    tar.addfile(member)
            file.seek(0)
            with pytest.raises((OSError, tarfile.TarError)):
                archives.unpack(file, folder)
    assert list(outside.iterdir()) == []


def test_with_no_registry_and_no_way_to_build_it_says_what_to_set(api, monkeypatch):
    monkeypatch.setattr(engine_images.shutil, "which", lambda name: None)
    with pytest.raises(Fault, match=r"could not pull registry.invalid/debian:bookworm-slim.*FULLBENCH_DOCKER_BASE"):
        engine_images.ensure_image(api, images.BASE_IMAGE.model_copy(update={"name": "other"}))


@pytest.mark.slow
def test_the_image_is_made_on_a_registry_s_debian_where_there_is_one(api, engine, settings, tmp_path):
    image = images.BASE_IMAGE.model_copy(update={"name": "pulled"})
    sources = f"deb {settings.DEBIAN_URL} {image.suite} main"
    subprocess.run(["mmdebstrap", "-q", "--variant=apt", image.suite, tmp_path / "base.tar", sources], check=True)
    with engines.registry(engine, tmp_path) as address:
        settings.DOCKER_BASE = f"{address}/debian"
        tag = f"{image.suite}-slim"
        api.import_image_from_file(str(tmp_path / "base.tar"), settings.DOCKER_BASE, tag)
        assert '"error"' not in api.push(settings.DOCKER_BASE, tag)
        api.remove_image(f"{settings.DOCKER_BASE}:{tag}")
        image_id = engine_images.ensure_image(api, image)
    try:
        assert api.inspect_image(image_id)["Config"]["Labels"] == {
            OWNER_LABEL: owner_id(),
            containers.SCRATCH_LABEL: "",
        }
        with DOCKER.open(SandboxPlan(image)) as sandbox:
            script = "echo 'int main(){}' >a.c && c++ a.c && ./a.out && git init -q && awk 0 a.c && test ! -e /etc/apt"
            assert sh(sandbox, f"{script} && dpkg -s socat >/dev/null && whoami").stdout == b"agent\n"
    finally:
        api.remove_image(image_id)
        api.remove_image(f"{settings.DOCKER_BASE}:{tag}")


@pytest.mark.slow
def test_our_own_build_is_for_the_engine_s_architecture(settings, tmp_path):
    settings.CACHE_DIR = tmp_path
    machines = {"amd64": 62, "arm64": 183}
    for architecture, machine in machines.items():
        assert (images.root_folder(images.BASE_IMAGE, architecture) / "usr/bin/perl").read_bytes()[18] == machine
