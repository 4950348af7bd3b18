"""The same 20 exported tasks, solved by their own solutions and graded: by Fullbench, and by Harbor's own runner.

    .venv/bin/python -m tests.perf.harbor

It needs root, for the tests' Docker engine. Images and environments are built first, and are not timed. Harbor's rules
for the network need images from Docker Hub, so its copy of each task has none, and its containers get no network at all.
"""

import json
import os
import shutil
import time
import tomllib

import tomli_w

from tests.perf import with_django

TASKS = 20
AT_ONCE = 2


def for_harbor(task, copy, image):
    shutil.copytree(task, copy)
    settings = tomllib.loads((copy / "task.toml").read_text())
    for part in ("agent", "verifier"):
        settings[part] = {
            key: value for key, value in settings[part].items() if key not in ("network_mode", "allowed_hosts")
        }
    settings["environment"]["docker_image"] = image
    (copy / "task.toml").write_text(tomli_w.dumps(settings))
    (copy / "environment/docker-compose.yaml").write_text("services: {main: {network_mode: none}}\n")


def measure(folder):
    from tests.support import calc, engines, peers
    from tests.support.cli import Cli

    cli = Cli(folder / "data", folder / "mirrors")
    calc.add_modules(calc.repository(cli.mirrors), TASKS - 2)
    cli.json("quickstart", calc.URL, "--since", "2026-01-01", "--no-serve")
    cli.json("export", "calc", "--format", "harbor", "--out", folder / "out")
    assert [each["state"] for each in cli.json("import", folder / "out", "--name", "back")["tasks"]] == [
        "valid"
    ] * TASKS

    (folder / "docker/cli-plugins").mkdir(parents=True)
    (folder / "docker/cli-plugins/docker-compose").symlink_to(peers.compose())
    with engines.engine().in_use() as engine:
        os.environ["DOCKER_HOST"] = engine.host
        with peers.builder(engine) as build:
            for task in (folder / "out/tasks").iterdir():
                build(task / "environment", image := f"fullbench-tests/{task.name}")
                for_harbor(task, folder / "theirs" / task.name, image)
        env = {"DOCKER_HOST": engine.host, "DOCKER_CONFIG": str(folder / "docker")}
        env["PATH"] = f"{peers.DOCKER.parent}:{os.environ['PATH']}"
        options = [
            "-p",
            folder / "theirs",
            "-a",
            "oracle",
            "-n",
            str(AT_ONCE),
            "-o",
            folder / "jobs",
            "--no-delete",
            "-y",
        ]
        started = time.monotonic()
        output = peers.run("harbor", "harbor", "run", *options, **env)
        theirs = time.monotonic() - started
    results = [json.loads(path.read_text()) for path in (folder / "jobs").glob("*/*/result.json")]
    assert [each["verifier_result"] for each in results] == [{"rewards": {"reward": 1}}] * TASKS, (output, results[0])

    started = time.monotonic()
    run = ("evaluate", "--benchmark", "back", "--setup", "reference", "--attempts", 1, "--yes")
    assert cli.json(*run, FULLBENCH_SLOTS=str(AT_ONCE))["setups"][0]["passed"] == TASKS
    ours = time.monotonic() - started
    print(
        f"{TASKS} tasks, {AT_ONCE} at a time: Fullbench {ours:.0f} s, Harbor {theirs:.0f} s, {theirs / ours:.1f} times as long"
    )


if __name__ == "__main__":
    # The engine cannot see /tmp, and Harbor mounts its logs.
    with_django(measure, "/var/tmp")
