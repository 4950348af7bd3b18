"""The files in deploy/ work, as far as one machine with no registry and no init system can try them."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support import peers
from tests.support.cli import FULLBENCH, eventually
from tests.support.peers import docker
from tests.support.users import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.integration]


def test_systemd_accepts_the_units(tmp_path):
    for unit in (ROOT / "deploy/systemd").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/fullbench/bin/fullbench", FULLBENCH))
    process = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert len(list(tmp_path.iterdir())) == 4
    assert process.returncode == 0
    assert process.stderr == ""


def services(folder, more_settings=""):
    """Returns the compose file's services, as Compose reads them with the example's settings."""
    shutil.copy(ROOT / "deploy/compose.yaml", folder)
    example = (ROOT / "deploy/fullbench.env.example").read_text()
    (folder / ".env").write_text(example.replace("PASSWORD=", "PASSWORD=x") + more_settings)
    argv = [peers.compose(), "-f", folder / "compose.yaml", "config", "--format", "json"]
    process = subprocess.run(argv, capture_output=True, check=True, env={"PATH": os.environ["PATH"]})
    return json.loads(process.stdout)["services"]


def test_the_worker_runs_under_the_apparmor_profile_that_the_setup_script_names(tmp_path):
    assert "apparmor=unconfined" in services(tmp_path)["worker"]["security_opt"]
    named = services(tmp_path, "WORKER_APPARMOR_PROFILE=fullbench-bwrap\n")
    assert "apparmor=fullbench-bwrap" in named["worker"]["security_opt"]
    assert "profile fullbench-bwrap " in (ROOT / "deploy/bwrap.apparmor").read_text()


def test_the_image_serves_and_with_the_options_of_the_compose_file_makes_closed_sandboxes(engine, tmp_path):
    config = services(tmp_path)
    assert config["worker"]["environment"]["DATABASE_URL"] == "postgres://fullbench:x@database/fullbench"
    image = "fullbench-tests/fullbench"
    with peers.builder(engine) as build:
        build(ROOT, image, "-f", ROOT / "deploy/Dockerfile")
        options = [f"--security-opt={option}" for option in config["worker"]["security_opt"]]
        attest = "import django; django.setup(); from sandboxes.diagnostics import egress; print(egress.require_closed().backend)"
        online = ["--network=host", *(f"--env={variable}" for variable in build.proxies)]
        assert docker("run", "--rm", *online, *options, "--entrypoint=python", image, "-c", attest) == "bubblewrap\n"
    container = docker("run", "-d", "--network=none", image).strip()
    try:
        probe = [peers.DOCKER, "exec", container, *config["web"]["healthcheck"]["test"][1:]]
        assert eventually(lambda: subprocess.run(probe, capture_output=True).returncode == 0)
    finally:
        docker("rm", "-f", container)
