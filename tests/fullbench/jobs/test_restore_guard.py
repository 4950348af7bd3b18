"""A worker from before a restore does no more work."""

import subprocess
from datetime import timedelta

import psycopg
import pytest
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import F

from fullbench.jobs import leases, restore_guard
from fullbench.jobs.kinds import JobKind, Lane
from fullbench.mail.models import Email
from tests.support import servers
from tests.support.cli import eventually

HAS_A_WORKER = "SELECT 1 FROM operations_worker"


def test_a_job_from_before_a_restore_writes_nothing_and_no_other_is_claimed(transactional_db):
    recorded = []
    kind = JobKind(Email, Lane.QUICK, lambda job: lambda: recorded.append(job.pk))
    Email.objects.bulk_create([Email(to=[], subject="One"), Email(to=[], subject="Two")])
    job = leases.claim(kind)
    # A restored database has had its migrations applied at another time.
    migrations = MigrationRecorder.Migration.objects
    migrations.update(applied=F("applied") + timedelta(days=400))
    try:
        leases.run_job(kind, job)
        assert recorded == []
        assert leases.claim(kind) is None
        with pytest.raises(restore_guard.DatabaseReplaced):
            restore_guard.require_not_replaced()
    finally:
        migrations.update(applied=F("applied") - timedelta(days=400))


def test_work_stops_when_another_database_has_been_restored_with_the_same_store(db, settings, tmp_path):
    store = {**settings.STORAGES["default"], "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = settings.STORAGES | {"default": store}
    (tmp_path / "restored-database").write_text("Another database")
    restore_guard._require_own_store.cache_clear()
    with pytest.raises(restore_guard.DatabaseReplaced, match="restored into another database"):
        restore_guard.require_not_replaced()


@pytest.mark.slow
@pytest.mark.integration
@pytest.mark.parametrize("into", ["the same database", "another database"])
def test_an_old_worker_stops_when_a_backup_is_restored(at, tmp_path, into):
    cli = at("installed")
    cli.json("backup", tmp_path / "site.zip")
    with servers.postgres() as server, psycopg.connect(server.url, autocommit=True) as admin:
        old_url = server.url.replace("/postgres?", "/old?")
        new_url = server.url.replace("/postgres?", "/new?")
        admin.execute("CREATE DATABASE old")
        admin.execute("CREATE DATABASE new")
        cli.env["DATABASE_URL"] = old_url
        cli.json("restore", tmp_path / "site.zip")

        with cli.background("worker", stderr=subprocess.PIPE) as worker:
            eventually(lambda: cli.sql(HAS_A_WORKER))
            if into == "the same database":
                admin.execute("DROP DATABASE old WITH (FORCE)")
                admin.execute("CREATE DATABASE old")
                new_url = old_url
            cli.json("restore", tmp_path / "site.zip", DATABASE_URL=new_url)
            _, stderr = worker.communicate(timeout=60)
            assert "has been restored" in stderr
            assert worker.returncode == 1
        if into == "another database":
            assert cli.refusal("worker")["code"] == "restored"

        cli.env["DATABASE_URL"] = new_url
        with cli.background("worker") as worker:
            eventually(lambda: cli.sql(HAS_A_WORKER))
            assert worker.poll() is None
