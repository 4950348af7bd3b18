import shutil
from types import SimpleNamespace

import pytest

from tests.support.cli import Cli


@pytest.fixture(scope="session")
def exported(once, stages):
    """The calc benchmark in each format. Nothing may change it."""

    def export(folder):
        stage = stages("published")
        shutil.copytree(stage.data, folder / "data")
        cli, formats = Cli(folder / "data", stage.mirrors), ("harbor", "benchflow", "swebench")
        said = {
            each: cli.json("export", "calc", "--format", each, "--out", folder / each, "--transcripts")
            for each in formats
        }
        return {"said": said, "validated": cli.json("validate", "calc")["tasks"], "fix": f"calc-{stage.fix[:12]}"}

    folder, facts = once("exported", export)
    return SimpleNamespace(folder=folder, **facts)
