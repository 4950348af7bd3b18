"""Builds harnesses and workbenches for tests, and grades patches without the command line."""

import json
import tempfile
from pathlib import Path

from benchmarks.runs.setups import controls
from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import Command, Limits
from sandboxes.workbench.base import Workbench
from tests.support.repos import Repo


def plain_harness(**changes):
    """Returns a harness that has no toolchain and no dependencies."""
    fields = {
        "recipe": "plain",
        "recipe_revision": 1,
        "environment": Environment(image="base", toolchains=(), build_toolchains=(), lock={}, script="true"),
        "variables": {},
        "files": {},
        "set_up": "true",
        "set_up_inputs": (),
        "agent_builds": False,
        "test": ("true",),
        "report": "events",
        "canary": Canary(file="NAME", content="", test="NAME"),
        "protected": (),
        "litter": ("*.pyc",),
        "limits": Limits(),
        "test_seconds": 60,
    }
    return Harness(**fields | changes)


def plain_bench(trees, commit, **changes):
    return Workbench(trees, trees.text("rev-parse", f"{commit}^{{tree}}"), plain_harness(**changes))


def grading_function(cli, base, fix, settings, scratch):
    """Returns a function that grades files written over acme/calc, against a task that the command line validated."""
    [(digest, packs)] = cli.sql(
        "SELECT blueprint_digest, packs FROM tasks_validation v JOIN tasks_task t ON t.validation_id = v.id "
        "JOIN mining_commit c ON c.id = t.commit_id WHERE sha = ?",
        fix,
    )
    storage = settings.STORAGES["default"] | {"OPTIONS": {"location": cli.data / "files"}}
    settings.STORAGES = settings.STORAGES | {"default": storage}
    stored = Blueprint.model_validate_json(cli.blob(digest))

    def run(files, /, saved=lambda patch: patch, **harness):
        patch = Repo.existing(cli.mirrors / "acme/calc").patch(
            base, files, Path(tempfile.mkdtemp(dir=scratch), "clone")
        )
        blueprint = stored.model_copy(update={"harness": stored.harness.model_copy(update=harness)})
        with git_objects.open_workbench(blueprint, json.loads(packs), "") as bench:
            return grader.grade(bench, blueprint, saved(patch))

    def control(name):
        with git_objects.open_workbench(stored, json.loads(packs), "") as bench:
            return grader.grade_agent_run(bench, stored, controls.run_control(bench, stored, name))

    def agent(script):
        """Runs the script in an agent's sandbox, and returns the patch that it leaves and the verdict on that."""
        with git_objects.open_workbench(stored, json.loads(packs), "") as bench:
            with bench.open_agent_sandbox() as box:
                done = box.run(Command(["sh", "-ec", script], stored.harness.variables))
                assert done.ok, done.log
                patch = box.capture().stdout
            return patch, grader.grade(bench, stored, patch)

    run.harness = stored.harness
    run.control = control
    run.agent = agent
    return run
