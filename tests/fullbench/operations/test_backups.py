import json
import zipfile
from pathlib import Path

import pytest
from picklefield.fields import dbsafe_encode

from fullbench.operations.backups import tables
from tests.support.cli import Cli, eventually, first_json

RELEASED = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return Cli(tmp_path / "elsewhere/data", tmp_path / "no-mirrors")


@pytest.mark.slow
def test_a_backup_taken_during_a_run_restores_where_the_page_verifies_and_the_run_finishes(at, empty, tmp_path):
    cli, path, is_graded = (
        at("published"),
        tmp_path / "backup.zip",
        "SELECT count(*) FROM runs_attempt WHERE state = 'done'",
    )
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    cli.queue_run("calc", "reference", repetitions=6)
    with cli.background("worker", FULLBENCH_SLOTS="1"):
        eventually(lambda: cli.sql(is_graded)[0][0] > 36)
        made = cli.json("backup", path)
    empty.env["FULLBENCH_ENCRYPTION_KEYS"] = "A" * 43 + "="
    assert (path.stat().st_mode & 0o777, made["lost"], empty.json("restore", path)["rows"]) == (
        0o600,
        [],
        made["rows"],
    )
    assert 36 < empty.sql(is_graded)[0][0] < 60
    for query in (
        "SELECT * FROM publishing_publication",
        "SELECT * FROM credits_entry LIMIT 9",
        "SELECT * FROM runs_try LIMIT 36",
    ):
        assert empty.sql(query) == cli.sql(query)
    # In place of waiting for the leases to run out.
    empty.sql("UPDATE runs_attempt SET lease = '2020-01-01' WHERE state = 'running'")
    with empty.background("serve", "--port", 0, "--json") as process:
        assert empty.json("verify", f"{first_json(process)['url']}/b/calc")["ok"]
        eventually(lambda: empty.sql(is_graded) == [(60,)])
    (empty.data / "secrets/encryption.key").unlink()
    rows = {row["name"]: (row["valid"], row["passed"]) for row in empty.json("report", "calc")["entrants"]}
    assert (rows["reference"], empty.json("key", "--rotate")["keys"][0]["last_four"]) == ((24, 24), "6789")
    assert empty.refusal("restore", path)["code"] == "not_empty"


def test_a_site_whose_queue_has_kept_a_failed_wake_up_restores(at, empty, tmp_path):
    cli, arguments = at("installed"), dbsafe_encode(("sandbox",))
    cli.sql(
        "INSERT INTO django_q_task (id, name, func, args, started, stopped, success, attempt_count)"
        f" VALUES ('1', 'one', 'take_work', '{arguments}', '2026-01-01 00:00', '2026-01-01 00:00', false, 1)"
    )
    made = cli.json("backup", tmp_path / "site.zip")
    assert empty.json("restore", tmp_path / "site.zip")["rows"] == made["rows"]


def test_every_column_of_a_backup_is_of_a_kind_that_django_itself_reads_from_text(db):
    fields = [field for model in tables.models_at(tables.schema()).values() for field in model._meta.concrete_fields]
    assert len(fields) > 400
    assert [str(field) for field in fields if not type(field).__module__.startswith("django.db.")] == []


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_an_earlier_release_s_backup_still_restores(empty, path):
    empty.json("restore", path)
    assert sum(row["valid"] for row in empty.json("report", "calc")["entrants"]) == 36
    assert empty.json("verify", empty.data / "published/calc/v1/snapshot.json")["ok"]


@pytest.mark.slow
def test_what_is_not_a_whole_backup_of_this_release_is_refused_before_anything_is_written(at, empty, tmp_path):
    cli, path = at("installed"), tmp_path / "backup.zip"
    assert empty.refusal("backup", path)["code"] == "not_found"
    assert cli.refusal("backup", cli.data / "fullbench.sqlite3")["code"] == "already_exists"
    cli.json("backup", path)

    def changed(name, change):
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / name, "w") as new:
            for member, content in change({each: old.read(each) for each in old.namelist()}).items():
                new.writestr(member, content)
        return tmp_path / name

    def later(files):
        return files | {
            "fullbench-backup.json": json.dumps(
                json.loads(files["fullbench-backup.json"]) | {"schema_nodes": [["runs", "9999"]]}
            )
        }

    (tmp_path / "cut").write_bytes(path.read_bytes()[:-100])
    odd = [
        tmp_path / "cut",
        tmp_path / "none",
        changed("later", later),
        changed("out", lambda files: files | {"data/../x": ""}),
    ]
    assert [empty.refusal("restore", each)["code"] for each in odd] == [
        "bad_backup",
        "not_found",
        "backup_too_new",
        "unsafe_path",
    ]
    assert not empty.data.exists()

    (empty.data / "secrets").mkdir(parents=True)
    (empty.data / "secrets/django.key").write_text("Another site's")
    assert empty.refusal("restore", path)["code"] == "not_empty"
    (empty.data / "secrets/django.key").unlink()
    # As a restore that was stopped leaves it.
    empty.sql("CREATE TABLE fullbench_restoring (id integer)")
    assert empty.refusal("credits")["code"] == "restore_unfinished"
    empty.json("restore", path)
    assert empty.json("credits")["balance"] == 0


def test_a_backup_that_lacks_a_file_fails_replaces_no_whole_one_and_restores_only_on_request(at, empty, tmp_path):
    cli = at("frozen")
    (tmp_path / "site.zip").touch()
    whole = cli.json("backup", tmp_path / "site.zip")
    [(digest,)] = cli.sql("SELECT digest FROM tasks_sharedpack")
    (cli.data / "files/blobs" / digest[:2] / digest).unlink()
    made = cli.json("backup", tmp_path / "site.zip", status=1)
    assert (made["lost"], Path(made["file"]).name, (tmp_path / "site.zip").stat().st_size) == (
        [digest],
        "site.incomplete.zip",
        whole["bytes"],
    )
    for lost in (f"files/{digest}", "tables/runs_attempt.jsonl"):
        with zipfile.ZipFile(tmp_path / "site.zip") as old, zipfile.ZipFile(tmp_path / "cut.zip", "w") as new:
            for name in set(old.namelist()) - {lost}:
                new.writestr(name, old.read(name))
        assert empty.refusal("restore", tmp_path / "cut.zip")["code"] == "bad_backup"
    assert (empty.refusal("restore", made["file"])["code"], empty.data.exists()) == ("backup_incomplete", False)
    assert "It lacked 1 file" in empty.run("restore", made["file"], "--allow-incomplete").stdout
