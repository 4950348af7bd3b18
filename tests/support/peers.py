"""Installs Harbor, BenchFlow and SWE-bench in environments of their own, and builds exported tasks in a real engine."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

import tomli_w
from django.conf import settings

from fullbench.host import caches, http
from sandboxes.builds import indexes, toolchains
from sandboxes.network import proxy
from tests.support import engines

VERSIONS = {"harbor": "0.26.0", "benchflow": "0.7.11", "swebench": "5.0.2"}
QUIET = {
    "HARBOR_TELEMETRY": "0",
    "BENCHFLOW_SKIP_UPDATE_CHECK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
BASE = "debian:bookworm-slim"
DOCKER = engines.PROGRAMS / "usr/bin/docker"
_FORWARD = """
import asyncio, sys
async def carry(reader, writer):
    try:
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    except OSError:
        pass
    writer.close()
async def serve(reader, writer):
    far = await asyncio.open_unix_connection(sys.argv[1])
    await asyncio.gather(carry(reader, far[1]), carry(far[0], writer))
async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[2]))
    print(flush=True)
    await server.serve_forever()
asyncio.run(main())
"""


def environment(name):
    """Returns a peer's virtual environment. It uses the python recipe's toolchain, since two peers need Python 3.12."""

    def install(entry):
        [python] = toolchains.layers(["python=3.12.15"]).values()
        uv = Path(sys.executable).with_name("uv")
        env = {**os.environ, "UV_SYSTEM_CERTS": "1"}
        subprocess.run(
            [uv, "venv", "-q", "--relocatable", "--allow-existing", "--python", python / "bin/python", entry],
            check=True,
        )
        subprocess.run(
            [uv, "pip", "install", "-q", "--python", entry / "bin/python", f"{name}=={VERSIONS[name]}"],
            check=True,
            env=env,
        )

    return caches.get_or_build("peers", f"{name}-{VERSIONS[name]}", install)


def run(name, program, *arguments, offline=True, **env):
    with tempfile.TemporaryDirectory() as home:
        closed = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"] if offline else []
        env = {"PATH": os.environ["PATH"], "HOME": home, "COLUMNS": "200", **QUIET, **env}
        done = subprocess.run(
            [*closed, environment(name) / "bin" / program, *arguments],
            env=env,
            cwd=home,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def compose():
    [place] = toolchains.layers(["docker-compose=2.40.1"]).values()
    return next(place.rglob("docker-compose"))


def docker(*arguments, **options):
    done = subprocess.run([DOCKER, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@contextmanager
def builder(engine):
    """Yields a function that runs `docker build`, with a local Debian base and the build proxy as its only network."""
    engine.require_ours()
    if not docker("images", "-q", BASE):
        with tempfile.TemporaryDirectory() as folder:
            upload = f"--customize-hook=upload {http.ca_bundle_file()} /etc/authorities.pem"
            sources = f"deb {settings.DEBIAN_URL} bookworm main"
            subprocess.run(
                ["mmdebstrap", "-q", "--variant=apt", upload, "bookworm", f"{folder}/base.tar", sources], check=True
            )
            trust = [
                f"--change=ENV {name}={value}"
                for name, value in proxy.proxy_variables("/etc").items()
                if value.endswith(".pem")
            ]
            docker("import", *trust, f"{folder}/base.tar", BASE)
    beside = ["nsenter", "--net", "--target", str(engine.pid), sys.executable, "-c"]
    subprocess.run([*beside, engines.LOOPBACK_UP], check=True)
    with indexes.Indexes().open_proxy(settings.DEBIAN_URL, "https://conda.anaconda.org") as way_out:
        # Another runner builds on the open network, where nothing reads its requests.
        way_out.reads_tunnel = lambda origin: False
        port = 20000 + os.getpid() % 10000
        with subprocess.Popen([*beside, _FORWARD, way_out.socket, str(port)], stdout=subprocess.PIPE) as forwarder:
            forwarder.stdout.readline()

            def build(context, tag, *options):
                docker(
                    "build",
                    "--network=host",
                    *(f"--build-arg={each}" for each in build.proxies),
                    *options,
                    "-t",
                    tag,
                    context,
                )

            build.proxies = [f"{name}=http://127.0.0.1:{port}" for name in ("http_proxy", "https_proxy")]
            try:
                yield build
            finally:
                forwarder.kill()


def reward(image, task, first="true"):
    """Runs a task as Harbor does, with a command as the agent and then its tests as root, and returns the result."""
    container = docker("create", "--network=none", image, "sleep", "infinity").strip()
    try:
        docker("start", container)
        docker("cp", task / "solution", f"{container}:/solution")
        docker("exec", "-u", "1000", container, "sh", "-ec", first)
        docker("cp", task / "tests", f"{container}:/tests")
        output = docker("exec", container, "sh", "-c", "mkdir -p -m 777 /logs/verifier; /tests/test.sh 2>&1; sleep 0.5")
        return docker("exec", container, "cat", "/logs/verifier/reward.txt").strip(), output
    finally:
        docker("rm", "-f", container)


def copy_for_harbor(task, copy, image):
    """Copies an exported task, so that Harbor runs it in an image that is already built, with no network at all.

    Harbor's own rules for the network need images from Docker Hub.
    """
    shutil.copytree(task, copy)
    config = tomllib.loads((copy / "task.toml").read_text())
    for part in ("agent", "verifier"):
        config[part].pop("network_mode", None)
        config[part].pop("allowed_hosts", None)
    config["environment"]["docker_image"] = image
    (copy / "task.toml").write_text(tomli_w.dumps(config))
    (copy / "environment/docker-compose.yaml").write_text("services: {main: {network_mode: none}}\n")


def harbor_rewards(engine, tasks, agent, at_once=1):
    """Runs a folder of tasks with Harbor's own runner and one of its agents, and returns each task's reward."""
    # The engine cannot see /tmp, and Harbor mounts its logs.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        (folder / "docker/cli-plugins").mkdir(parents=True)
        (folder / "docker/cli-plugins/docker-compose").symlink_to(compose())
        env = {
            "DOCKER_HOST": engine.host,
            "DOCKER_CONFIG": str(folder / "docker"),
            "PATH": f"{DOCKER.parent}:{os.environ['PATH']}",
        }
        options = ["-p", tasks, "-a", agent, "-n", str(at_once), "-o", folder / "jobs", "--no-delete", "-y"]
        output = run("harbor", "harbor", "run", *options, **env)
        results = [json.loads(path.read_text()) for path in (folder / "jobs").glob("*/*/result.json")]
    assert all(result["verifier_result"] for result in results), (output, results)
    return [result["verifier_result"]["rewards"]["reward"] for result in results]
