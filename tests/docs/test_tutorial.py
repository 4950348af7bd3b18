"""Runs every command of docs/tutorial.md, in order, as its reader would."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest

from tests.support import calc
from tests.support.cli import Cli, first_json
from tests.support.repos import Repo
from tests.support.users import ROOT

pytestmark = pytest.mark.integration

TUTORIAL = ROOT / "docs/tutorial.md"
SITE_IN_TUTORIAL = "http://127.0.0.1:8000"


def tutorial_steps():
    """Returns each command in the tutorial's console blocks, with the output that is shown under it."""
    blocks = re.findall(r"```console\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    steps = re.split(r"(?m)^\$ ", "".join(blocks))[1:]
    return [step.partition("\n")[::2] for step in steps]


def make_stand_in_repository(mirrors):
    """Makes a small project at the tutorial's address, with two eligible commits in its window and four recent ones."""
    repo = Repo(mirrors / "andialbrecht/sqlparse")
    repo.clock = datetime(2026, 7, 22, 12, tzinfo=UTC)
    repo.commit("Start", {"calc.py": calc.BROKEN, "pyproject.toml": calc.PYPROJECT})
    repo.commit(
        "Make addition give the sum of its arguments", {"calc.py": calc.FIXED, "tests/test_add.py": calc.ADD_TEST}
    )
    repo.commit("Offer one more module", {"more.py": "A = 1\n", "tests/test_more.py": calc.check("more", "more.A")})
    repo.clock = datetime.now(UTC) - timedelta(days=1)
    calc.add_modules(repo, 4)


def next_command(output):
    """Returns the name of the command that some output tells its reader to run next, if it names one."""
    match = re.search(r"(?m)^Next: .*?fullbench ([\w-]+)", output)
    return match and match[1]


@pytest.fixture
def cli(tmp_path):
    """The command line as the tutorial's reader has it, with a stand-in for the tutorial's repository."""
    make_stand_in_repository(tmp_path / "mirrors")
    cli = Cli(tmp_path / "data", tmp_path / "mirrors")
    cli.env |= {
        "PATH": f"{os.path.dirname(cli.program)}:{os.environ['PATH']}",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{cli.mirrors.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/",
    }
    return cli


def run_step(cli, folder, command, shown_output):
    """Runs a command, asserts that it succeeds and names the next one as the tutorial shows, and returns its output."""
    options = cli.options() | {"cwd": folder, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
    result = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}"
    assert next_command(result.stdout) == next_command(shown_output), f"{command}\n{result.stdout}"
    return result.stdout


def test_the_tutorial_leads_to_a_frozen_version(cli, tmp_path):
    for command, shown_output in takewhile(lambda step: not step[0].startswith("fullbench run"), tutorial_steps()):
        run_step(cli, tmp_path, command, shown_output)
    assert cli.sql("SELECT number FROM runs_version") == [(1,)]


@pytest.mark.slow
def test_the_tutorial_leads_to_a_verified_page_and_an_evaluation(cli, tmp_path):
    folder = tmp_path
    site = ""
    outputs = {}
    with ExitStack() as stack:
        for command, shown_output in tutorial_steps():
            words = shlex.split(command)
            if words[0] == "cd":
                folder /= words[1]
            elif words == ["fullbench", "serve"]:
                # Any free port, since the tests may run beside a real site.
                site = first_json(stack.enter_context(cli.background("serve", "--port", 0, "--json")))["url"]
            else:
                outputs[words[1]] = run_step(cli, folder, command.replace(SITE_IN_TUTORIAL, site), shown_output)
        assert cli.json("verify", f"{site}/b/sqlparse")["ok"]

    assert "claude-code:scripted-owl" in outputs["run"]
    assert "scripted-wren" in outputs["evaluate"]
    ungraded = cli.sql("SELECT count(*) FROM runs_attempt WHERE outcome NOT IN ('passed', 'failed')")
    assert ungraded == [(0,)]
