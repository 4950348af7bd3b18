"""What `fullbench verify` accepts, prints and refuses."""

import pytest

from tests.support.cli import Cli

pytestmark = pytest.mark.integration


@pytest.fixture
def cli(tmp_path):
    """The command line on a machine that has no data folder."""
    return Cli(tmp_path / "data", tmp_path)


def test_the_command_needs_no_database_and_says_why_it_fails(cli, signed, tmp_path):
    assert cli.json("verify", signed.snapshot_path, "--keys", signed.keys_path)["ok"]
    assert cli.refusal("verify", signed.snapshot_path)["code"] == "no_keys"
    (tmp_path / "changed.json").write_bytes(signed.content.replace(b'"title":"Calc', b'"title":"Talc'))
    assert (
        "changed after it was signed" in cli.run("verify", "changed.json", "--keys", signed.keys_path, status=1).stdout
    )
    assert not cli.data.exists()


def test_a_file_over_the_limit_is_refused_in_a_sentence(cli, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(128 * 2**20 + 1)
    assert cli.refusal("verify", "huge.json")["message"] == "huge.json is over the limit of 134,217,728 bytes."
