"""The same 20 exported tasks, solved by their own solutions and graded: by Fullbench, and by Harbor's own runner.

    .venv/bin/python -m tests.perf.harbor

It needs root, for the tests' Docker engine. Images and environments are built first, and are not timed. Harbor's rules
for the network need images from Docker Hub, so its copy of each task has none, and its containers get no network at all.
"""

import os
import time

from tests.perf import with_django

TASKS = 20
AT_ONCE = 2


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

    # Installing Harbor and Docker Compose is not timed.
    peers.environment("harbor")
    peers.compose()
    with engines.engine().in_use() as engine:
        os.environ["DOCKER_HOST"] = engine.host
        with peers.builder(engine) as build:
            for task in (folder / "out/tasks").iterdir():
                build(task / "environment", image := f"fullbench-tests/{task.name}")
                peers.copy_for_harbor(task, folder / "theirs" / task.name, image)
        started = time.monotonic()
        assert peers.harbor_rewards(engine, folder / "theirs", "oracle", AT_ONCE) == [1] * TASKS
        theirs = time.monotonic() - started

    started = time.monotonic()
    run = ("evaluate", "--benchmark", "back", "--setup", "reference", "--attempts", 1, "--yes")
    assert cli.json(*run, FULLBENCH_SLOTS=str(AT_ONCE))["setups"][0]["passed"] == TASKS
    ours = time.monotonic() - started
    print(
        f"{TASKS} tasks, {AT_ONCE} at a time: Fullbench {ours:.0f} s, Harbor {theirs:.0f} s, {theirs / ours:.1f} times as long"
    )


if __name__ == "__main__":
    with_django(measure)
