"""`fullbench backup` and `fullbench restore`, from one data folder to another."""

import json
import zipfile
from pathlib import Path

import pytest
from picklefield.fields import dbsafe_encode

from tests.support.cli import eventually, first_json

pytestmark = pytest.mark.integration

RELEASED_BACKUPS = sorted(Path(__file__).parent.glob("*.zip"))
COUNT_GRADED = "SELECT count(*) FROM runs_attempt WHERE state = 'done'"


def changed_copy(backup, changes):
    """Zips a backup again with some members replaced, or removed where the new content is None."""
    copy = backup.with_name("changed.zip")
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(copy, "w") as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if content is not None:
                new.writestr(name, content)
    return copy


@pytest.mark.slow
def test_a_backup_taken_during_a_run_restores_where_the_page_verifies_and_the_run_finishes(at, fresh, tmp_path):
    cli = at("published")
    backup = tmp_path / "backup.zip"
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    cli.queue_run("calc", "reference", repetitions=6)
    with cli.background("worker", FULLBENCH_SLOTS="1"):
        eventually(lambda: cli.sql(COUNT_GRADED)[0][0] > 36)
        summary = cli.json("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert summary["lost"] == []

    fresh.env["FULLBENCH_ENCRYPTION_KEYS"] = "A" * 43 + "="
    assert fresh.json("restore", backup)["rows"] == summary["rows"]
    assert 36 < fresh.sql(COUNT_GRADED)[0][0] < 60
    for rows in ("publishing_publication", "credits_entry LIMIT 9", "runs_try LIMIT 36"):
        assert fresh.sql(f"SELECT * FROM {rows}") == cli.sql(f"SELECT * FROM {rows}")

    # This saves waiting for the leases to run out.
    fresh.sql("UPDATE runs_attempt SET lease = '2020-01-01' WHERE state = 'running'")
    with fresh.background("serve", "--port", 0, "--json") as process:
        assert fresh.json("verify", f"{first_json(process)['url']}/b/calc")["ok"]
        eventually(lambda: fresh.sql(COUNT_GRADED) == [(60,)])
    (fresh.data / "secrets/encryption.key").unlink()
    entrants = {row["name"]: row for row in fresh.json("report", "calc")["entrants"]}
    assert entrants["reference"]["valid"] == 24
    assert entrants["reference"]["passed"] == 24
    assert fresh.json("key", "--rotate")["keys"][0]["last_four"] == "6789"
    assert fresh.refusal("restore", backup)["code"] == "not_empty"


def test_a_backup_taken_during_a_run_holds_the_try_of_each_graded_attempt(at, fresh, tmp_path):
    cli = at("frozen")
    cli.queue_run("calc", "reference", repetitions=6)
    with cli.background("worker", FULLBENCH_SLOTS="1"):
        eventually(lambda: cli.sql(COUNT_GRADED)[0][0] > 0)
        summary = cli.json("backup", tmp_path / "backup.zip")
    assert summary["lost"] == []
    fresh.json("restore", tmp_path / "backup.zip")
    assert fresh.sql(COUNT_GRADED)[0][0] > 0
    assert fresh.sql(f"{COUNT_GRADED} AND graded_id IN (SELECT id FROM runs_try)") == fresh.sql(COUNT_GRADED)


@pytest.mark.slow
def test_a_site_whose_queue_has_kept_a_failed_wake_up_restores_and_only_once(at, fresh, tmp_path):
    cli = at("installed")
    pickled_arguments = dbsafe_encode(("sandbox",))
    cli.sql(
        "INSERT INTO django_q_task (id, name, func, args, started, stopped, success, attempt_count)"
        f" VALUES ('1', 'one', 'take_work', '{pickled_arguments}', '2026-01-01 00:00', '2026-01-01 00:00', false, 1)"
    )
    summary = cli.json("backup", tmp_path / "site.zip")
    assert fresh.json("restore", tmp_path / "site.zip")["rows"] == summary["rows"]
    assert fresh.refusal("restore", tmp_path / "site.zip")["code"] == "not_empty"


@pytest.mark.parametrize("backup", RELEASED_BACKUPS, ids=lambda path: path.name)
def test_the_backup_of_an_earlier_release_still_restores(fresh, backup):
    fresh.json("restore", backup)
    assert sum(row["valid"] for row in fresh.json("report", "calc")["entrants"]) == 36
    assert fresh.json("verify", fresh.data / "published/calc/v1/snapshot.json")["ok"]


@pytest.mark.slow
def test_a_backup_needs_a_database_and_replaces_no_other_kind_of_file(at, fresh, tmp_path):
    assert fresh.refusal("backup", tmp_path / "backup.zip")["code"] == "not_found"
    assert not fresh.data.exists()
    cli = at("installed")
    assert cli.refusal("backup", cli.data / "fullbench.sqlite3")["code"] == "already_exists"


@pytest.mark.slow
def test_what_is_not_a_whole_backup_of_this_release_is_refused_before_anything_is_written(at, fresh, tmp_path):
    backup = tmp_path / "backup.zip"
    at("installed").json("backup", backup)
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-100])
    assert fresh.refusal("restore", tmp_path / "cut")["code"] == "bad_backup"
    assert fresh.refusal("restore", tmp_path / "none")["code"] == "not_found"

    with zipfile.ZipFile(backup) as zip_file:
        later_manifest = json.loads(zip_file.read("fullbench-backup.json")) | {"schema_nodes": [["runs", "9999"]]}
    of_a_later_release = changed_copy(backup, {"fullbench-backup.json": json.dumps(later_manifest)})
    assert fresh.refusal("restore", of_a_later_release)["code"] == "backup_too_new"
    assert fresh.refusal("restore", changed_copy(backup, {"data/../x": ""}))["code"] == "unsafe_path"
    assert not fresh.data.exists()


def test_a_restore_replaces_no_key_of_another_site_and_finishes_when_it_is_run_again(at, fresh, tmp_path):
    backup = tmp_path / "backup.zip"
    at("installed").json("backup", backup)
    (fresh.data / "secrets").mkdir(parents=True)
    (fresh.data / "secrets/django.key").write_text("Another site's")
    assert fresh.refusal("restore", backup)["code"] == "not_empty"

    (fresh.data / "secrets/django.key").unlink()
    # A restore that was interrupted leaves this table.
    fresh.sql("CREATE TABLE fullbench_restoring (id integer)")
    assert fresh.refusal("credits")["code"] == "restore_unfinished"
    fresh.json("restore", backup)
    assert fresh.json("credits")["balance"] == 0


@pytest.mark.slow
def test_a_backup_that_lacks_a_file_fails_replaces_no_whole_one_and_restores_only_on_request(at, fresh, tmp_path):
    cli = at("frozen")
    backup = tmp_path / "site.zip"
    backup.touch()
    whole = cli.json("backup", backup)
    [(digest,)] = cli.sql("SELECT digest FROM tasks_sharedpack")
    (cli.data / "files/blobs" / digest[:2] / digest).unlink()

    incomplete = cli.json("backup", backup, status=1)
    assert incomplete["lost"] == [digest]
    assert Path(incomplete["file"]).name == "site.incomplete.zip"
    assert backup.stat().st_size == whole["bytes"]

    for member in (f"files/{digest}", "tables/runs_attempt.jsonl"):
        assert fresh.refusal("restore", changed_copy(backup, {member: None}))["code"] == "bad_backup"
    assert fresh.refusal("restore", incomplete["file"])["code"] == "backup_incomplete"
    assert not fresh.data.exists()
    assert "It lacked 1 file" in fresh.run("restore", incomplete["file"], "--allow-incomplete").stdout


@pytest.mark.slow
def test_a_damaged_patch_is_listed_and_not_signed_or_backed_up_until_it_is_repaired(at, tmp_path):
    cli = at("published")
    cli.json("backup", tmp_path / "site.zip")
    for table in ("appearance", "announcement", "logentry", "publication", "page"):
        cli.sql(f"DELETE FROM publishing_{table}")
    [(digest,)] = cli.sql("SELECT patch FROM runs_try WHERE patch != '' ORDER BY id LIMIT 1")
    (cli.data / "files/blobs" / digest[:2] / digest).write_bytes(b"cut")
    publish = ("publish", "calc", "--address", "calc", "--title", "Calc")

    refusal = cli.refusal(*publish)
    assert refusal["code"] == "damaged_file"
    assert digest in refusal["message"]
    findings = cli.json("doctor", "--deploy", status=1)["findings"]
    assert [finding["name"] for finding in findings if digest in finding["detail"]] == ["stored file"]
    assert cli.json("backup", tmp_path / "site.zip", status=1)["lost"] == [digest]

    assert cli.json("restore", tmp_path / "site.zip", "--repair")["repaired"] == [digest]
    cli.json(*publish)


@pytest.mark.slow
def test_a_backup_whose_file_was_changed_and_zipped_again_is_refused(at, fresh, tmp_path):
    backup = tmp_path / "site.zip"
    at("frozen").json("backup", backup)
    with zipfile.ZipFile(backup) as zip_file:
        member = next(name for name in zip_file.namelist() if name.startswith("files/"))
    assert member in fresh.refusal("restore", changed_copy(backup, {member: b"cut"}))["message"]
