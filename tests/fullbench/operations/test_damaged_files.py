"""A stored file that is damaged is replaced, listed or refused, and is never signed or passed on."""

import zipfile

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from fullbench.host import storage
from tests.support import servers
from tests.support.cli import Cli


def check_that_good_bytes_replace_bad():
    digest = storage.put(b"A whole patch")
    for damaged in (b"A whole", b"", b"A wrong patch"):
        default_storage.save(f"blobs/{digest[:2]}/{digest}", ContentFile(damaged))
        assert "is damaged" in storage.find_damage([digest])[digest]
        storage.put(b"A whole patch")
        assert storage.get(digest) == b"A whole patch"
    assert "is missing" in storage.find_damage(["0" * 64])["0" * 64]


def test_good_bytes_replace_bad_in_the_data_folder():
    check_that_good_bytes_replace_bad()


@pytest.mark.slow
def test_good_bytes_replace_bad_in_a_bucket(settings, tmp_path, monkeypatch):
    with servers.site(tmp_path) as network:
        monkeypatch.setenv("no_proxy", network.env["no_proxy"])
        options = {
            "endpoint_url": network.store.origin,
            "bucket_name": "bench",
            "access_key": servers.KEY_ID,
            "secret_key": servers.SECRET,
            "addressing_style": "path",
        }
        settings.STORAGES = settings.STORAGES | {
            "default": {"BACKEND": "fullbench.host.s3_storage.Bucket", "OPTIONS": options}
        }
        check_that_good_bytes_replace_bad()


def test_a_damaged_patch_is_listed_and_not_signed_or_backed_up_until_it_is_repaired(at, tmp_path):
    cli = at("published")
    cli.json("backup", tmp_path / "site.zip")
    for table in ("appearance", "announcement", "logentry", "publication", "page"):
        cli.sql(f"DELETE FROM publishing_{table}")
    [(digest,)] = cli.sql("SELECT patch FROM runs_try WHERE patch != '' ORDER BY id LIMIT 1")
    (cli.data / "files/blobs" / digest[:2] / digest).write_bytes(b"cut")
    publish = ("publish", "calc", "--address", "calc", "--title", "Calc")

    refused = cli.refusal(*publish)
    assert refused["code"] == "damaged_file"
    assert digest in refused["message"]
    findings = cli.json("doctor", "--deploy", status=1)["findings"]
    assert [each["name"] for each in findings if digest in each["detail"]] == ["stored file"]
    assert cli.json("backup", tmp_path / "site.zip", status=1)["lost"] == [digest]

    assert cli.json("restore", tmp_path / "site.zip", "--repair")["repaired"] == [digest]
    cli.json(*publish)


@pytest.mark.slow
def test_a_backup_whose_file_was_changed_and_zipped_again_is_refused(at, tmp_path):
    at("frozen").json("backup", tmp_path / "site.zip")
    with zipfile.ZipFile(tmp_path / "site.zip") as old, zipfile.ZipFile(tmp_path / "changed.zip", "w") as new:
        changed = next(name for name in old.namelist() if name.startswith("files/"))
        for name in old.namelist():
            new.writestr(name, b"cut" if name == changed else old.read(name))
    refused = Cli(tmp_path / "elsewhere", tmp_path).refusal("restore", tmp_path / "changed.zip")
    assert changed in refused["message"]
