"""A wrong setting stops a command, with an error that names it."""

import json

import pytest

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"FULLBENCH_SLOTS": "many"}, "FULLBENCH_SLOTS"),
        ({"FULLBENCH_DATA_DIR": "/etc/passwd/data"}, "/etc/passwd"),
        ({"DATABASE_URL": "postgres:///none?host=/nonexistent"}, "database"),
        ({"DATABASE_URL": "nonsense"}, "DATABASE_URL"),
    ],
)
def test_a_wrong_setting_is_named(fresh, variables, named):
    assert named in fresh.refusal("report", "none", **variables)["message"]


def test_a_secret_that_is_given_in_place_of_its_path_is_not_repeated(fresh):
    secret = "A" * 43 + "="
    process = fresh.run("web", "--json", status=1, FULLBENCH_SIGNING_KEY_FILE=secret)
    refusal = json.loads(process.stdout)["error"]
    assert "FULLBENCH_SIGNING_KEY_FILE names no file" in refusal["message"]
    assert refusal["next"]
    assert secret not in process.stdout + process.stderr


def test_an_empty_file_does_not_count_as_an_unset_setting(fresh, tmp_path):
    (tmp_path / "key").touch()
    refusal = fresh.refusal("rotate-key", FULLBENCH_SIGNING_KEY_FILE=str(tmp_path / "key"))
    assert refusal["message"].endswith("which is empty.")
