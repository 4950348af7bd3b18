"""A backup's keys are in a file apart."""

import shutil
import zipfile

import pytest

from tests.support.cli import Cli


def secrets_of(cli):
    return {file.name: file.read_bytes() for file in cli.data.glob("secrets/*.key")}


@pytest.fixture
def site(at):
    cli = at("installed")
    cli.json("rotate-key")
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    return cli


def test_a_backup_holds_no_key_and_restores_with_the_file_beside_it(site, tmp_path):
    made = site.json("backup", tmp_path / "site.zip")
    with zipfile.ZipFile(tmp_path / "site.zip") as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert len(secrets_of(site)) == 3
    assert [name for name, key in secrets_of(site).items() if key in everything] == []
    assert made["keys_file"] == str(tmp_path / "site.zip.keys")
    assert (tmp_path / "site.zip.keys").stat().st_mode & 0o777 == 0o600

    elsewhere = Cli(tmp_path / "elsewhere", tmp_path)
    shutil.copy(tmp_path / "site.zip", tmp_path / "alone.zip")
    assert elsewhere.refusal("restore", tmp_path / "alone.zip")["code"] == "secrets_missing"
    assert not elsewhere.data.exists()
    elsewhere.json("restore", tmp_path / "site.zip")
    assert secrets_of(elsewhere) == secrets_of(site)


@pytest.mark.slow
def test_a_damaged_key_replaces_no_good_copy_and_is_put_back_from_one(site, tmp_path):
    whole = secrets_of(site)
    site.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "apart")
    kept = (tmp_path / "apart").read_bytes()
    for file in site.data.glob("secrets/*"):
        file.write_bytes(file.read_bytes()[:10])
    made = site.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "apart", status=1)
    assert sorted(made["lost_keys"]) == ["encryption key", "secret key", "signing key"]
    assert (tmp_path / "apart").read_bytes() == kept
    site.json("restore", tmp_path / "site.zip", "--repair", "--keys", tmp_path / "apart")
    assert secrets_of(site) == whole


@pytest.mark.slow
def test_a_backup_whose_keys_are_lost_restores_on_request_and_makes_no_key_by_itself(site, tmp_path):
    site.json("backup", tmp_path / "site.zip", "--keys", tmp_path / "lost")
    elsewhere = Cli(tmp_path / "elsewhere", tmp_path)
    done = elsewhere.run("restore", tmp_path / "site.zip", "--without-keys")
    assert secrets_of(elsewhere) == {}
    for command in ("reset-key secret", "reset-key encryption", "rotate-key"):
        assert f"`fullbench {command}`" in " ".join((done.stdout + done.stderr).split())
        elsewhere.json(*command.split())
    with elsewhere.signed_in() as client:
        assert client.get("/readyz").status_code == 200


@pytest.mark.slow
def test_the_keys_replace_no_other_file(site, tmp_path):
    (tmp_path / "notes").write_text("Mine")
    assert site.refusal("backup", tmp_path / "site.zip", "--keys", tmp_path / "notes")["code"] == "already_exists"
    assert site.refusal("backup", tmp_path / "site.zip", "--keys", tmp_path / "site.zip", status=2)["code"] == "usage"
    assert not (tmp_path / "site.zip").exists()
