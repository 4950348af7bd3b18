"""Validating stops early when most commits are lost to one cause, and names the setting that would mend it."""

import pytest

from benchmarks.tasks.validation.checks import CheckFailed, CheckName
from benchmarks.tasks.validation.common_cause import CommonCause, most_common_cause
from sandboxes.recipes.protocol import FallbackCause
from tests.support.repos import Repo


def lost_to(line):
    return CheckFailed(
        CheckName.PASSES_AFTER, "None passes.", f"collected\n{line}\ndone", FallbackCause.FIX_FAILS
    ).check


def refused_connection(number):
    return lost_to(f"E   ConnectionError: Error 111 connecting to localhost:6379 in /work/tests/test_{'a' * number}.py")


NOTHING_FAILS = CheckFailed(CheckName.FAILS_BEFORE, "No test fails.", "Error: same", FallbackCause.NOTHING_FAILS).check


def test_six_of_eight_with_one_cause_are_most_although_their_paths_differ():
    cause = most_common_cause([*map(refused_connection, range(6)), None, NOTHING_FAILS])
    assert cause.sentence.startswith("6 of the last 8 commits were lost to one cause: ")
    assert "localhost:6379" in cause.sentence


@pytest.mark.parametrize(
    "checks",
    [
        pytest.param([refused_connection(1)] * 7, id="too few verdicts"),
        pytest.param([refused_connection(1)] * 5 + [None] * 3, id="too many valid"),
        pytest.param([refused_connection(1)] * 4 + [lost_to("OSError: no space")] * 4, id="two causes"),
        pytest.param([NOTHING_FAILS] * 8, id="the commits' own losses"),
    ],
)
def test_there_is_no_common_cause(checks):
    assert most_common_cause(checks) is None


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        ('connection to server at "localhost", port 5432 failed', "`services: [postgresql]`"),
        ("Error: connect ECONNREFUSED 127.0.0.1:3306", "`services: [mysql]`"),
        ("sh: 1: msgfmt: not found", "`packages:`"),
        ("fatal error: yaml.h: No such file or directory", "`packages:`"),
        ("npm error code E404", "`index:`"),
        ("FileNotFoundError: locale/de.mo", "`setup:`"),
        ("The toolchain go 1.99 is not in the conda channel for amd64.", "`commands: {toolchains: …}`"),
        ("AssertionError: 1 != 2", "`commands:`"),
    ],
)
def test_the_remedy_names_a_setting(line, setting):
    assert setting in CommonCause(line, 8, 8).remedy


@pytest.mark.integration
def test_validating_stops_at_a_toolchain_that_cannot_be_had_and_goes_on_when_asked_again(at, tmp_path):
    cli = at("installed")
    repo = Repo(tmp_path / "project")
    repo.commit("Start", {"calc.py": "", "tests/test_calc.py": ""})
    for number in range(10):
        repo.commit(
            f"Change {number}", {"calc.py": f"x = {number}\n", "tests/test_calc.py": f"def test_{number}(): pass\n"}
        )
    channel = tmp_path / "channel"
    for platform in ("noarch", "linux-64", "linux-aarch64"):
        (channel / platform).mkdir(parents=True)
        (channel / platform / "repodata.json").write_text('{"packages": {}}')
    cli.env["FULLBENCH_CONDA_CHANNEL"] = channel.as_uri()
    (tmp_path / "settings.yaml").write_text(
        "commands: {toolchains: {python: '9.9'}, test: 'pytest --junitxml $JUNIT_REPORT'}"
    )
    cli.json("mine", repo.path, "--name", "own", "--since", "2026-01-01", "--settings-file", tmp_path / "settings.yaml")

    output = " ".join(cli.run("validate", "own", FULLBENCH_SLOTS="1").stdout.split())
    assert "8 invalid, 2 to validate" in output
    assert "8 of the last 8 commits were lost to one cause: The toolchain python 9.9 is not in the conda" in output
    assert "Validating stopped early" in output
    assert "--settings-file FILE" in output
    assert len(cli.json("validate", "own")["tasks"]) == 10
