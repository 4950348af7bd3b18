"""Mining and freezing the calc benchmark from the command line."""

import pytest

from tests.support import calc

pytestmark = pytest.mark.integration


def mine_a_third_commit(cli, message, assertion="third.A == 3", other_files=None):
    files = {"third.py": "A = 3\n", "tests/test_third.py": f"import third\ndef test_it(): assert {assertion}\n"}
    sha = cli.repo.commit(message, files | (other_files or {}))
    cli.json("mine", calc.URL, "--name", "calc", "--since", "2026-01-01")
    return sha


def test_mining_reports_each_commit(stages):
    stage = stages("validated")
    mined = stage.said["mine"]
    assert mined["repository"] == calc.URL
    assert [commit["reason"] for commit in mined["commits"]] == ["root", None, None]
    fix = mined["commits"][1]
    assert fix["sha"] == stage.fix
    assert fix["public_date"] == "2026-03-01"
    assert fix["eligible"] is True
    assert fix["code_files"] == ["calc.py"]
    assert fix["test_files"] == ["tests/test_add.py", "tests/test_old.py"]


def test_a_name_and_a_repository_each_belong_to_one_benchmark(at):
    cli = at("validated")
    assert cli.refusal("mine", "ACME/calc.git", "--name", "other", "--since", "1 Jan 2026")["code"] == "already_exists"
    assert cli.refusal("mine", "acme/other", "--name", "calc", "--since", "2026-01-01")["code"] == "name_taken"
    assert cli.json("mine", cli.repo.path, "--name", "own", "--since", "2026-01-01")["private"]


def test_freezing_again_changes_nothing_and_an_edit_makes_a_new_version_that_leaves_the_old_text(at):
    cli = at("frozen")
    first = cli.said["freeze"]
    assert first["version"] == 1
    assert [task["sha"] for task in first["tasks"]] == [cli.fix, cli.double]
    assert cli.json("freeze", "calc") == first

    cli.json("run", "calc", "--entrant", "nothing", "--yes")
    cli.json("spec", "calc", cli.fix, "--file", "-", stdin="Adding two numbers should give their sum.")
    cli.json("approve", "calc", cli.fix)
    edited, untouched = cli.json("freeze", "calc")["tasks"]
    assert edited["digest"] != first["tasks"][0]["digest"]
    assert untouched["digest"] == first["tasks"][1]["digest"]
    assert b"Make addition give" in cli.blob(first["tasks"][0]["digest"])
    assert cli.sql("SELECT number, late_edits FROM runs_version") == [(1, 0), (2, 1)]


@pytest.mark.slow
def test_an_undecided_commit_holds_the_freeze_up_until_it_is_excluded_with_a_reason(at):
    cli = at("validated")
    sha = mine_a_third_commit(cli, "wip")
    for command in (("draft", "calc"), ("approve", "calc", "--all")):
        refusal = cli.refusal("freeze", "calc")
        assert refusal["code"] == "commits_undecided"
        assert sha[:10] in refusal["message"]
        cli.json(*command)
    assert cli.refusal("exclude", "calc", sha, "--reason", "too short")["code"] == "bad_reason"
    cli.json("exclude", "calc", sha, "--reason", " Nobody knows\nwhat it is for. ")
    assert cli.json("freeze", "calc")["exclusions"] == [
        {"sha": sha, "code": "excluded", "reason": "Nobody knows what it is for."}
    ]


@pytest.mark.slow
def test_an_invalid_task_is_left_out_with_its_check(at):
    cli = at("validated")
    mine_a_third_commit(cli, "Offer a third number to those who need it", "third.A == 4")
    cli.json("validate", "calc")
    [exclusion] = cli.json("freeze", "calc")["exclusions"]
    assert exclusion["code"] == "invalid"
    assert "passes_after" in exclusion["reason"]


@pytest.mark.slow
def test_a_task_that_a_control_gets_wrong_is_left_out(at):
    cli = at("validated")
    # The fix is in a file that git ignores, so no agent's patch could hold it.
    mine_a_third_commit(cli, "Offer a third number to those who need it", other_files={".gitignore": "third.py\n"})
    for command in (("draft", "calc"), ("approve", "calc", "--all"), ("validate", "calc")):
        cli.json(*command)
    frozen = cli.json("freeze", "calc")
    assert len(frozen["tasks"]) == 2
    assert [exclusion["code"] for exclusion in frozen["exclusions"]] == ["control"]


def test_a_version_needs_two_tasks(at):
    cli = at("validated")
    cli.json("exclude", "calc", cli.fix, "--reason", "It is far too easy.")
    assert cli.refusal("freeze", "calc")["code"] == "too_few_tasks"
    cli.json("exclude", "calc", cli.fix, "--undo")
    assert cli.json("freeze", "calc")["version"] == 1
