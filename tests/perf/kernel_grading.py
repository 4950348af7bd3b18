"""Grading a one-file patch to the kernel, against a bare incremental `kunit.py run` with the same patch.

    .venv/bin/python -m tests.perf.kernel_grading

The bare run is on an ordinary, writable copy of the tree and its build, in the same image. The two take turns.
"""

import json
import shutil
import time
from statistics import median
from unittest import mock

from tests.perf import with_django

ROUNDS = 5


def measure(folder):
    from django.conf import settings

    from benchmarks.tasks import git_objects
    from benchmarks.tasks.definitions import Blueprint
    from benchmarks.tasks.grading import grader
    from sandboxes import images
    from sandboxes.backends import open_sandbox
    from sandboxes.protocol import Command, SandboxPlan
    from sandboxes.workbench.patches import APPLY_COMMAND
    from tests.support import linux
    from tests.support.cli import Cli

    mirrors, commits = linux.history()
    cli = Cli(folder / "data", mirrors)
    cli.json("mine", linux.URL, "--name", "linux", "--since", linux.SINCE)
    cli.json("image", linux.RECIPE)
    cli.json("validate", "linux", "--commit", commits["power"])
    [(digest, packs)] = cli.sql("SELECT blueprint_digest, packs FROM tasks_validation")
    settings.STORAGES["default"]["OPTIONS"]["location"] = cli.data / "files"
    blueprint = Blueprint.model_validate_json(cli.blob(digest))
    packs = json.loads(packs)
    with git_objects.open_workbench(blueprint, packs, linux.URL) as bench:
        patch = grader.reference_patch(bench, blueprint)
        layers = bench._built_tree(blueprint.hidden)

    def copy(work):
        for layer in layers:
            shutil.copytree(layer, work, symlinks=True, dirs_exist_ok=True)

    run = Command(["sh", "-ec", f"touch {linux.POWER}; tools/testing/kunit/kunit.py run"], blueprint.harness.variables)
    bare = []
    ours = []
    with open_sandbox(SandboxPlan(images.KERNEL_IMAGE, blueprint.harness.limits, work=copy)) as box:
        assert box.run(Command(["sh", "-c", APPLY_COMMAND], stdin=patch)).ok
        for _ in range(ROUNDS + 1):
            # A bare run has no watchdog walking over its tree.
            with mock.patch("sandboxes.backends.bubblewrap.watchdog.Watchdog._disk_used", return_value=0):
                result = box.run(run)
            assert result.ok, result.log
            bare.append(result.seconds)
            started = time.monotonic()
            with git_objects.open_workbench(blueprint, packs, linux.URL) as bench:
                assert grader.grade(bench, blueprint, patch).outcome == "passed"
            ours.append(time.monotonic() - started)
            print(f"bare {bare[-1]:.1f} s, grading {ours[-1]:.1f} s", flush=True)
    bare = median(bare[1:])
    ours = median(ours[1:])
    print(f"Medians, without the first round: bare {bare:.1f} s, grading {ours:.1f} s, ratio {ours / bare:.2f}")


if __name__ == "__main__":
    with_django(measure)
