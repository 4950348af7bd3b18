"""Grading a real task's reference, against the project's own warm build and tests of the same commit.

    .venv/bin/python -m tests.perf.grading_speed REPO [--command TEXT]

Give it the folders that funnel.py used. It takes the newest valid task. The baseline runs in an agent's sandbox that has
already tested the base tree, and is timed once the commit is applied. The two take turns. The goal is a ratio of at most
1.3.
"""

import argparse
import os
import time
from statistics import median

import django

from tests.perf.funnel import name_of

ROUNDS = 3
OWN_COMMANDS = {
    "python": "python -m pytest -q",
    "node": "npm test",
    "go": "go test -count=1 ./...",
    "rust": "cargo test --tests",
    "java": "mvn --batch-mode test",
}


def own_seconds(bench, blueprint, script):
    """Returns how long a test command takes on the whole commit, once it has run on the base tree."""
    from sandboxes.protocol import Command
    from sandboxes.workbench.patches import APPLY_COMMAND

    solved = bench.trees.with_changes(bench.base, [*blueprint.reference, *blueprint.hidden])
    test = Command(["sh", "-c", script], blueprint.harness.variables)
    with bench.open_agent_sandbox() as agent:
        agent.run(test)
        assert agent.run(Command(["sh", "-c", APPLY_COMMAND], stdin=bench.trees.diff(bench.base, solved))).ok
        result = agent.run(test)
    assert result.ok, result.log
    return result.seconds


def measure(name, script):
    from benchmarks.models import Benchmark
    from benchmarks.tasks import git_objects
    from benchmarks.tasks.grading import grader
    from benchmarks.tasks.models import Task

    benchmark = Benchmark.objects.get(name=name)
    *_, task = (task for task in Task.objects.in_window(benchmark) if task.validity == "valid")
    blueprint = task.validation.blueprint()
    script = script or OWN_COMMANDS[blueprint.harness.recipe]
    rows = []
    for _ in range(ROUNDS):
        # Each round has a new workbench, since one keeps what it has built for a patch.
        with git_objects.open_source_workbench(benchmark.source, blueprint, task.validation.packs) as bench:
            own = own_seconds(bench, blueprint, script)
            patch = grader.reference_patch(bench, blueprint)
            started = time.perf_counter()
            assert grader.grade(bench, blueprint, patch).outcome == "passed"
            rows.append((time.perf_counter() - started, own))
    ours, own = map(median, zip(*rows, strict=True))
    print(f"{name} {task}: grading {ours:.1f} s, `{script}` {own:.1f} s, ratio {ours / own:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("--command", help="the project's own; default: the usual one for its recipe")
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    django.setup()
    measure(name_of(options.repository), options.command)
