"""Fixtures that validate one commit of a small project, once for the whole session."""

import shutil

import pytest

from tests.support import peers
from tests.support.benches import grading_function
from tests.support.cli import Cli
from tests.support.repos import Repo


@pytest.fixture(scope="session")
def validate_once(once, stages):
    """Returns a function that validates one commit of a new acme/calc. Each name is validated once a session."""

    def validate(name, base, fix, settings_text=""):
        def build(folder):
            shutil.copytree(stages("installed").data, folder / "data")
            repo = Repo(folder / "mirrors/acme/calc")
            cli = Cli(folder / "data", folder / "mirrors")
            commits = {
                "base": repo.commit("Start", base),
                "fix": repo.commit("Make addition give the sum of both", fix),
            }
            (folder / "settings.yaml").write_text(settings_text or "max_lines: 9000")
            cli.json(
                "mine",
                repo.path,
                "--name",
                "calc",
                "--since",
                "2026-01-01",
                "--settings-file",
                folder / "settings.yaml",
            )
            return commits | {"task": cli.json("validate", "calc")["tasks"][0]}

        folder, facts = once(f"task-{name}", build)
        cli = Cli(folder / "data", folder / "mirrors")
        vars(cli).update(facts)
        return cli

    return validate


@pytest.fixture
def grader_for(validate_once, settings, tmp_path):
    """Returns a function that takes the arguments of `validate_once`, and returns a function that grades files."""

    def create(*arguments):
        cli = validate_once(*arguments)
        assert cli.task["state"] == "valid", cli.task["logs"]
        return grading_function(cli, cli.base, cli.fix, settings, tmp_path)

    return create


@pytest.fixture
def rewards_when_exported(engine, tmp_path):
    """Returns a function that exports a task of `validate_once` for Harbor, and gives what each agent earns on it.

    The first reward is that of the solution in Harbor's own runner. The others are those of the given shell scripts.
    """

    def export_and_run(validated, *scripts):
        shutil.copytree(validated.data, tmp_path / "data")
        cli = Cli(tmp_path / "data", validated.mirrors)
        spec = "Make addition give the sum, and add a way to double."
        cli.json("spec", "calc", validated.fix, "--file", "-", stdin=spec)
        cli.json("approve", "calc", "--all")
        cli.json("export", "calc", "--format", "harbor", "--out", tmp_path / "out")
        [task] = (tmp_path / "out/tasks").iterdir()
        image = f"fullbench-tests/{task.name}"
        with peers.builder(engine) as build:
            build(task / "environment", image)
        peers.copy_for_harbor(task, tmp_path / "harbor" / task.name, image)
        in_harbor = peers.harbor_rewards(engine, tmp_path / "harbor", "oracle")
        return [*in_harbor, *(int(peers.reward(image, task, script)[0]) for script in scripts)]

    return export_and_run
