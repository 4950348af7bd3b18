"""The product from the command line, with Docker for its sandboxes."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from tests.benchmarks.runs.helpers import only_attempts
from tests.support import calc
from tests.support.cli import Cli, eventually, path_with
from tests.support.users import ROOT

ON_DOCKER = {"FULLBENCH_SANDBOX": "docker"}
VERDICTS = """
    SELECT json_extract(s.data, '$.name'), t.ref, a.arm, a.repetition, a.outcome, json_extract(a.verdict, '$.reason'), g.patch
    FROM runs_attempt a JOIN runs_try g ON g.id = a.graded_id JOIN runs_versiontask t ON t.id = a.task_id
    JOIN runs_entrant e ON e.id = a.entrant_id JOIN runs_setup s ON s.id = e.setup_id
"""


@pytest.mark.slow
def test_a_task_is_validated_as_with_bubblewrap(at, stages, engine):
    cli = at("installed")
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    [on_docker] = cli.json("validate", "calc", "--commit", cli.fix, **ON_DOCKER)["tasks"]
    on_bubblewrap = stages("validated").said
    same = ("state", "checks", "fail_to_pass", "pass_to_pass", "strength")
    assert [on_docker[name] for name in same] == [on_bubblewrap["validate"]["tasks"][0][name] for name in same]


def test_real_clients_reach_the_gateway_and_get_the_verdicts_that_they_do_with_bubblewrap(at, stages, engine):
    cli = at("frozen")
    only_attempts(cli, 2)
    cli.json("run", "calc", "--yes", "--entrant", "claude-code:scripted-owl", "codex:scripted-wren", **ON_DOCKER)
    on_docker = cli.sql(VERDICTS)
    on_bubblewrap = Cli(stages("published").data, cli.mirrors).sql(VERDICTS)
    assert len(on_docker) == 2
    assert set(on_docker) - set(on_bubblewrap) == set()
    assert "passed" in [row[4] for row in on_docker]
    assert cli.sql("SELECT DISTINCT backend, json_extract(attestation, '$.backend') FROM runs_try") == [("docker",) * 2]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_an_engine_that_stops_mid_attempt_costs_a_try_and_fails_nothing(at, engine, how, capfd):
    engine.require_ours()
    cli = at("frozen")
    only_attempts(cli, 1)
    engine.alone()
    with cli.background("run", "calc", "--yes", "--json", "--entrant", "codex:scripted-owl", **ON_DOCKER) as run:
        with engine.client() as client:
            eventually(lambda: cli.sql("SELECT 1 FROM runs_try") and client.api.containers())
        os.kill(engine.pid, how)
        assert json.loads(run.stdout.read())["complete"]
    losses = [loss for (loss,) in cli.sql("SELECT loss FROM runs_try ORDER BY id")]
    assert losses[0] == "infra_error"
    assert losses[-1] == ""
    assert cli.sql(VERDICTS)[0][4] == "passed"
    assert "Traceback" not in capfd.readouterr().err
    with engine.client() as client:
        assert eventually(lambda: not client.api.containers(all=True), 30)


def test_entering_gives_a_terminal_of_the_right_size_and_passes_keys_on(at, engine):
    cli = at("validated")
    controller, device = pty.openpty()
    argv = [cli.program, "enter", "calc", cli.fix, "--", "sh", "-c", "trap 'exit 7' INT; stty size; read a"]
    seen = b""
    options = cli.options(COLUMNS="91", LINES="33", **ON_DOCKER)
    with subprocess.Popen(argv, stdin=device, stdout=device, **options) as process:
        os.close(device)
        while b"\n" not in seen:
            seen += os.read(controller, 100)
        os.write(controller, b"\x03")
        assert seen.strip() == b"33 91"
        assert process.wait(60) == 7
    os.close(controller)


def test_on_a_mac_set_up_asks_for_no_package(tmp_path):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/setup.sh").write_bytes((ROOT / "deploy/setup.sh").read_bytes())
    with path_with("uname", "echo Darwin") as path, path_with("python", "exit 0") as python:
        env = {**os.environ, "PATH": path, "PYTHON": f"{python.partition(':')[0]}/python"}
        done = subprocess.run(["sh", "-x", tmp_path / "deploy/setup.sh"], env=env, capture_output=True, text=True)
    assert "bwrap" not in done.stderr
    assert "apt-get" not in done.stderr
    assert "-m venv" in done.stderr


@pytest.mark.slow
def test_the_quickstart_from_empty_caches_gives_the_verdicts_that_it_does_with_bubblewrap(tmp_path, engine):
    on_docker, on_bubblewrap = (Cli(tmp_path / name, tmp_path / "mirrors") for name in ("docker", "bubblewrap"))
    # With no working bubblewrap, so that every build must go through Docker.
    with path_with("bwrap", "echo 0.1") as path:
        done = on_docker.json("quickstart", "--no-serve", PATH=path, FULLBENCH_CACHE_DIR=str(tmp_path / "cache"))
    assert on_docker.json("verify", done["snapshot"])["ok"]
    assert on_docker.sql("SELECT DISTINCT backend FROM runs_try") == [("docker",)]
    shutil.copytree(on_docker.data / "samples", on_bubblewrap.data / "samples")
    on_bubblewrap.json("quickstart", "--no-serve")
    assert len(on_docker.sql(VERDICTS)) == 120
    assert set(on_docker.sql(VERDICTS)) == set(on_bubblewrap.sql(VERDICTS))


@pytest.mark.slow
@pytest.mark.parametrize(
    "cases",
    [
        "benchmarks/tasks/grading/test_grader.py",
        "benchmarks/tasks/validation/test_node_tasks.py",
        "sandboxes/clients/test_clients.py",
    ],
)
def test_the_cases_hold_on_docker_too(engine, cases):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"TEST_SANDBOX": "docker", "TEST_DOCKER_HOST": engine.host}
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"tests/{cases}"]
    done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
