"""A backup's keys are in a separate file."""

import shutil
import zipfile

import pytest

from fullbench.errors import Refusal
from fullbench.operations.backups import keys_file


def secrets_of(cli):
    return {file.name: file.read_bytes() for file in cli.data.glob("secrets/*.key")}


@pytest.fixture
def site(at):
    """The command line, on a site that has made all three of its keys."""
    cli = at("installed")
    cli.json("rotate-key")
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    return cli


def test_a_keys_file_may_replace_only_another_keys_file(tmp_path):
    keys_file.write(tmp_path / "earlier", {"django.key": b"A key"})
    keys_file.require_replaceable(tmp_path / "earlier")
    (tmp_path / "notes").write_text("Mine")
    with pytest.raises(Refusal, match="does not hold a backup's keys"):
        keys_file.require_replaceable(tmp_path / "notes")


@pytest.mark.integration
def test_a_backup_holds_no_key_and_restores_with_the_file_beside_it(site, fresh, tmp_path):
    summary = site.json("backup", tmp_path / "site.zip")
    with zipfile.ZipFile(tmp_path / "site.zip") as zip_file:
        contents = b"".join(map(zip_file.read, zip_file.namelist()))
    assert len(secrets_of(site)) == 3
    assert [name for name, key in secrets_of(site).items() if key in contents] == []
    assert summary["keys_file"] == str(tmp_path / "site.zip.keys")
    assert (tmp_path / "site.zip.keys").stat().st_mode & 0o777 == 0o600

    shutil.copy(tmp_path / "site.zip", tmp_path / "alone.zip")
    assert fresh.refusal("restore", tmp_path / "alone.zip")["code"] == "secrets_missing"
    assert not fresh.data.exists()
    fresh.json("restore", tmp_path / "site.zip")
    assert secrets_of(fresh) == secrets_of(site)


@pytest.mark.integration
def test_a_repair_says_how_to_give_the_keys_and_then_puts_a_damaged_one_back(at, tmp_path):
    cli = at("installed")
    cli.json("rotate-key")
    whole = secrets_of(cli)
    cli.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "apart")
    (cli.data / "secrets/signing.key").write_text("cut")
    assert "name it with --keys" in cli.refusal("restore", tmp_path / "site.zip", "--repair")["next"]
    cli.json("restore", tmp_path / "site.zip", "--repair", "--keys", tmp_path / "apart")
    assert secrets_of(cli) == whole


@pytest.mark.integration
def test_a_damaged_key_replaces_no_good_copy_and_is_put_back_from_one(site, tmp_path):
    whole = secrets_of(site)
    site.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "apart")
    good_copy = (tmp_path / "apart").read_bytes()
    for file in site.data.glob("secrets/*"):
        file.write_bytes(file.read_bytes()[:10])
    summary = site.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "apart", status=1)
    assert sorted(summary["lost_keys"]) == ["encryption key", "secret key", "signing key"]
    assert (tmp_path / "apart").read_bytes() == good_copy
    site.json("restore", tmp_path / "site.zip", "--repair", "--keys", tmp_path / "apart")
    assert secrets_of(site) == whole


@pytest.mark.integration
@pytest.mark.slow
def test_a_backup_restores_without_its_keys_on_request_and_no_key_is_made(at, fresh, tmp_path):
    cli = at("installed")
    cli.json("rotate-key")
    cli.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "lost")
    fresh.json("restore", tmp_path / "site.zip", "--without-keys")
    assert secrets_of(fresh) == {}


@pytest.mark.slow
@pytest.mark.integration
def test_a_backup_whose_keys_are_lost_restores_on_request_and_makes_no_key_by_itself(site, fresh, tmp_path):
    site.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "lost")
    process = fresh.run("restore", tmp_path / "site.zip", "--without-keys")
    assert secrets_of(fresh) == {}
    output = " ".join((process.stdout + process.stderr).split())
    for command in ("reset-key secret", "reset-key encryption", "rotate-key"):
        assert f"`fullbench {command}`" in output
        fresh.json(*command.split())
    with fresh.signed_in() as client:
        assert client.get("/readyz").status_code == 200


@pytest.mark.slow
@pytest.mark.integration
def test_the_keys_replace_no_other_file(site, tmp_path):
    (tmp_path / "notes").write_text("Mine")
    assert site.refusal("backup", tmp_path / "site.zip", "--keys", tmp_path / "notes")["code"] == "already_exists"
    assert site.refusal("backup", tmp_path / "site.zip", "--keys", tmp_path / "site.zip", status=2)["code"] == "usage"
    assert not (tmp_path / "site.zip").exists()
