"""What every command shares: help, the default command, wrong usage and first use."""

import json
import re

import pytest
from django.core.management import get_commands

from fullbench.cli.main import COMMANDS

pytestmark = pytest.mark.integration


def test_help_lists_the_commands_of_the_product_and_no_others(fresh):
    defined = {name for name, app in get_commands().items() if re.match("fullbench|benchmarks|publishing|mining", app)}
    listed = set(re.findall(r"(?m)^  (\S+)", fresh.run("--help").stdout))
    assert listed == defined
    assert set(COMMANDS) == defined


def test_with_no_arguments_it_suggests_a_command_and_changes_nothing(fresh):
    assert "Next: fullbench quickstart" in fresh.run().stdout
    assert json.loads(fresh.run("--json").stdout) == {"benchmarks": [], "next": "fullbench quickstart"}
    assert not fresh.data.exists()


def test_the_status_names_the_next_step(at):
    assert "Next: fullbench freeze calc" in at("validated").run().stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["migrate"],
        ["mine"],
        ["validate", "x", "--limit", "0"],
        ["run", "x", "--entrant", "a", "--budget", "nan"],
        ["run", "x", "--entrant", "a", "--budget", "9" * 17],
    ],
)
def test_wrong_usage_exits_with_2_and_is_json_when_asked(at, arguments):
    refusal = at("installed").refusal(*arguments, status=2)
    assert refusal["code"] == "usage"
    assert set(refusal) == {"code", "message", "next"}


def test_first_use_makes_the_database_and_keeps_secrets_private(fresh):
    assert fresh.refusal("report", "none")["code"] == "not_found"
    key_file = fresh.data / "secrets/django.key"
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert fresh.data.stat().st_mode & 0o777 == 0o700
    key = key_file.read_text()
    fresh.refusal("report", "none")
    assert key_file.read_text() == key
