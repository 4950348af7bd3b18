"""The calc benchmark, exported once in each format."""

import shutil
from types import SimpleNamespace

import pytest

from tests.support.cli import Cli


@pytest.fixture(scope="session")
def exported(once, stages):
    """The calc benchmark's exports, which no test may change.

    `folder` holds a folder for each format, and `results` each format's JSON result. `validated` is the benchmark's
    tasks as `validate` gives them, and `fix` is the exported name of the task that fixes addition.
    """

    def export(folder):
        stage = stages("published")
        shutil.copytree(stage.data, folder / "data")
        cli = Cli(folder / "data", stage.mirrors)
        results = {
            name: cli.json("export", "calc", "--format", name, "--out", folder / name, "--transcripts")
            for name in ("harbor", "benchflow", "swebench")
        }
        return {"results": results, "validated": cli.json("validate", "calc")["tasks"], "fix": f"calc-{stage.fix[:12]}"}

    folder, fields = once("exported", export)
    return SimpleNamespace(folder=folder, **fields)
