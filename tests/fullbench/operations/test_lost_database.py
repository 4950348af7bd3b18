"""What happens when the SQLite file is lost or its disk is full, and to workers when a backup is restored."""

import os
import subprocess
from datetime import timedelta
from pathlib import Path

import httpx
import psycopg
import pytest
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import F

from fullbench.jobs import kinds, leases, restore_guard
from fullbench.mail.models import Email
from tests.support import servers
from tests.support.cli import Cli, eventually, first_json

slow = pytest.mark.slow
MISHAPS = {
    "emptied": (lambda file: os.truncate(file, 0), "is empty"),
    "removed": (lambda file: file.unlink(), "is missing"),
    "cut in half": (lambda file: os.truncate(file, file.stat().st_size // 2), "cut short"),
    "cut in its last page": (lambda file: os.truncate(file, file.stat().st_size - 512), "cut short"),
    "cut in its header": (lambda file: os.truncate(file, 50), "cut short"),
    "overwritten": (lambda file: file.write_bytes(b"Not a database. " * 1024), "is damaged"),
}
HAS_A_WORKER = "SELECT 1 FROM operations_worker"


@pytest.mark.parametrize(
    "mishap", ["cut in half", *(pytest.param(each, marks=slow) for each in MISHAPS if "half" not in each)]
)
def test_a_lost_file_is_named_and_a_restore_brings_it_back(at, tmp_path, mishap):
    cli = at("frozen")
    cli.json("backup", tmp_path / "site.zip")
    file = cli.data / "fullbench.sqlite3"
    damage, cause = MISHAPS[mishap]
    damage(file)
    for command in (["status"], ["worker"], ["backup", tmp_path / "site.zip"]):
        refused = cli.refusal(*command)
        assert str(file) in refused["message"]
        assert cause in refused["message"]
        assert "fullbench restore" in refused["next"]
    left = file.read_bytes() if file.exists() else b""
    restored = cli.json("restore", tmp_path / "site.zip")
    assert [Path(path).read_bytes() for path in restored["set_aside"]] == ([left] if left else [])
    assert [each["name"] for each in cli.json("status")["benchmarks"]] == ["calc"]


@slow
def test_doctor_finds_damage_in_the_middle_and_a_restore_keeps_a_newer_key(at, tmp_path):
    cli = at("published")
    cli.json("backup", tmp_path / "site.zip")
    cli.json("rotate-key")
    [(page,)] = cli.sql("SELECT rootpage FROM sqlite_master WHERE name = 'runs_attempt'")
    with (cli.data / "fullbench.sqlite3").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert cli.refusal("report", "calc")["code"] == "database_lost"
    findings = {each["name"]: each for each in cli.json("doctor", "--deploy", status=1)["findings"]}
    assert "is damaged" in findings["database"]["detail"]
    set_aside = cli.json("restore", tmp_path / "site.zip")["set_aside"]
    assert [os.path.basename(path).partition(".replaced-")[0] for path in set_aside] == [
        "fullbench.sqlite3",
        "signing.key",
    ]
    cli.json("withdraw", "calc")


@slow
def test_a_running_site_and_worker_say_that_the_file_has_gone(at, tmp_path):
    cli = at("installed")
    file = cli.data / "fullbench.sqlite3"
    with (
        (tmp_path / "log").open("w") as log,
        cli.background("web", "--port", 0, "--json", stderr=log) as site,
        cli.background("worker", stderr=subprocess.PIPE) as worker,
    ):
        url = first_json(site)["url"]
        eventually(lambda: cli.sql(HAS_A_WORKER))
        file.unlink()
        page = httpx.get(f"{url}/b", trust_env=False)
        assert worker.wait(60) == 1
        assert f"The database {file} is" in worker.stderr.read()
    assert page.status_code == 503
    assert f"The database {file} is" in page.text
    assert f"The database {file} is" in (tmp_path / "log").read_text()


@slow
def test_a_full_disk_is_named_and_loses_nothing(at, tmp_path):
    if os.geteuid():
        pytest.skip("Mounting a small disk needs root.")
    source = at("frozen")
    (tmp_path / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path / "small"], check=True)
    try:
        subprocess.run(["cp", "-a", source.data, tmp_path / "small/data"], check=True)
        cli = Cli(tmp_path / "small/data", source.mirrors)
        subprocess.run(["dd", "if=/dev/zero", f"of={tmp_path}/small/filler", "bs=4k"], capture_output=True)
        refused = cli.refusal("rotate-key")
        assert refused["message"] == f"The disk that holds the database {cli.data}/fullbench.sqlite3 is full."
        assert "restore" not in refused["next"]
        (tmp_path / "small/filler").unlink()
        assert [each["name"] for each in cli.json("status")["benchmarks"]] == ["calc"]
    finally:
        subprocess.run(["umount", tmp_path / "small"], check=True)


def test_a_job_from_before_a_restore_writes_nothing_and_no_other_is_claimed(transactional_db):
    recorded = []
    kind = kinds.JobKind(Email, "quick", lambda job: lambda: recorded.append(job.pk))
    Email.objects.bulk_create([Email(to=[], subject="One"), Email(to=[], subject="Two")])
    job = leases.claim(kind)
    migrations = MigrationRecorder.Migration.objects
    migrations.update(applied=F("applied") + timedelta(days=400))
    try:
        leases.run_job(kind, job)
        assert recorded == []
        assert leases.claim(kind) is None
        with pytest.raises(restore_guard.Replaced):
            restore_guard.require_not_replaced()
    finally:
        migrations.update(applied=F("applied") - timedelta(days=400))


@slow
@pytest.mark.parametrize("into", ["the same database", "another database"])
def test_an_old_worker_stops_when_a_backup_is_restored(at, tmp_path, into):
    cli = at("installed")
    cli.json("backup", tmp_path / "site.zip")
    with servers.postgres() as server, psycopg.connect(server.url, autocommit=True) as admin:
        old, new = (server.url.replace("/postgres?", f"/{name}?") for name in ("old", "new"))
        admin.execute("CREATE DATABASE old")
        admin.execute("CREATE DATABASE new")
        cli.env["DATABASE_URL"] = old
        cli.json("restore", tmp_path / "site.zip")
        with cli.background("worker", stderr=subprocess.PIPE) as worker:
            eventually(lambda: cli.sql(HAS_A_WORKER))
            if into == "the same database":
                admin.execute("DROP DATABASE old WITH (FORCE)")
                admin.execute("CREATE DATABASE old")
                new = old
            cli.json("restore", tmp_path / "site.zip", DATABASE_URL=new)
            assert "has been restored" in worker.communicate(timeout=60)[1]
            assert worker.returncode == 1
        if into == "another database":
            assert cli.refusal("worker")["code"] == "restored"
        cli.env["DATABASE_URL"] = new
        with cli.background("worker") as worker:
            eventually(lambda: cli.sql(HAS_A_WORKER))
            assert worker.poll() is None
