"""A task whose project's whole suite takes too long to run."""

import pytest

from tests.support.repos import Repo

pytestmark = pytest.mark.integration


def test_a_task_that_is_left_with_no_regression_test_is_doubtful_and_says_why(at):
    cli = at("installed")
    repo = Repo(cli.mirrors / "acme/slow")
    repo.commit("Start", {"calc.py": "A = 1\n", "tests/test_old.py": "import time\ndef test_old(): time.sleep(50)\n"})
    fix = {"calc.py": "A = 2\n", "tests/test_two.py": "import calc\ndef test_value(): assert calc.A == 2\n"}
    sha = repo.commit("Give the constant A the value two", fix)
    cli.json("mine", repo.path, "--name", "slow", "--since", "2026-01-01")
    cli.json("draft", "slow")

    [task] = cli.json("validate", "slow", "--commit", sha, FULLBENCH_SUITE_SECONDS="3")["tasks"]
    [audited] = cli.json("audit", "slow")["tasks"]

    assert task["pass_to_pass"] == []
    assert audited["grade"] == "doubtful"
    assert [reason["code"] for reason in audited["reasons"]] == ["no_regression_tests"]
    assert task["grade_reason"] == audited["reasons"][0]["message"]
    table = cli.run("validate", "slow", COLUMNS="300").stdout
    assert audited["reasons"][0]["message"][:40] in table
