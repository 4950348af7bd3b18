"""What a site that runs for a year must not pile up, and what it notices of its surroundings."""

import os
import time
import urllib.request
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from django_q.models import Task

from fullbench import hooks
from fullbench.host import caches
from fullbench.jobs import clusters, lanes
from fullbench.operations.cleanup import cache_pruning, retention
from fullbench.util import logs
from fullbench.web import proxies
from fullbench.workspaces.models import Invitation
from mining.models import MiningRun
from tests.support import versions

YEAR = timedelta(days=365)


def make_old(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - YEAR.total_seconds(),) * 2)
    return path


def test_failed_wake_ups_are_bounded_even_while_another_chore_fails(db, monkeypatch):
    now = timezone.now()
    times = [now - YEAR, *(now - timedelta(seconds=age) for age in range(300))]
    Task.objects.bulk_create(
        Task(id=str(at), name="wake-up", func="sweep", started=stopped, stopped=stopped, success=False)
        for at, stopped in enumerate(times)
    )
    monkeypatch.setattr(hooks, "on_sweep", [lambda: 1 / 0, *hooks.on_sweep])
    lanes.sweep()
    assert Task.objects.count() == retention.MOST_FAILED_WAKE_UPS
    assert Task.objects.filter(pk="1").exists()


def test_the_sweep_removes_old_sessions_invitations_mail_and_mining_runs(people, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    now = timezone.now()
    source = versions.frozen(people.owner.workspace).benchmark.source
    source.runs.all().delete()
    for name, moment in (("old", now - YEAR), ("new", now + YEAR)):
        Session.objects.create(session_key=name, expire_date=moment)
        invitation = Invitation.objects.create(
            workspace=source.workspace, email=f"{name}@example.org", role="member", created_by=people.owner.user
        )
        Invitation.objects.filter(pk=invitation.pk).update(created_at=moment)
    runs = [MiningRun.objects.create(source=source, state="done", finished_at=now - YEAR) for _ in range(3)]
    make_old(tmp_path / "mail/old.log")
    (tmp_path / "mail/new.log").touch()
    lanes.sweep()
    assert [session.pk for session in Session.objects.all()] == ["new"]
    assert [invitation.email for invitation in Invitation.objects.all()] == ["new@example.org"]
    assert [file.name for file in tmp_path.glob("mail/*")] == ["new.log"]
    assert list(source.runs.all()) == runs[-1:]


def test_errors_log_is_bounded(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    for number in range(12):
        logs.keep_traceback(ValueError(f"Error {number} " + "x" * 500_000))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 4 * 2**20
    assert "Error 11 " in (tmp_path / "errors.log").read_text()


def test_pruning_leaves_neither_the_record_nor_in_time_the_lock_of_an_entry(settings, tmp_path):
    settings.CACHE_DIR = tmp_path
    entry = caches.get_or_build("trees", "old", lambda folder: (folder / "file").write_text("Code"))
    make_old(caches.mark_of(entry))
    make_old(tmp_path / "trees/old.lock")
    cache_pruning.prune(0)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("trusted", "peer", "is_reported"),
    [
        ([], "127.0.0.1", True),
        (["10.0.0.0/8"], "172.30.77.1", True),
        (["10.0.0.0/8"], "10.1.2.3", False),
        # The server believed the proxy, and gave Django the visitor's address.
        (["10.0.0.0/8"], "203.0.113.9", False),
    ],
)
def test_an_untrusted_proxy_is_logged_once_and_named_by_doctor(
    db, client, settings, caplog, trusted, peer, is_reported
):
    settings.TRUSTED_PROXIES = trusted
    proxies._report.cache_clear()
    client.get("/healthz", REMOTE_ADDR=peer)
    assert list(proxies.examine()) == []
    for _ in range(2):
        client.get("/healthz", REMOTE_ADDR=peer, headers={"X-Forwarded-For": "203.0.113.9"})
    assert caplog.text.count(f"add {peer} to FULLBENCH_TRUSTED_PROXIES") == is_reported
    assert [peer in finding.fix for finding in proxies.examine()] == [True] * is_reported
    settings.TRUSTED_PROXIES = [peer]
    assert list(proxies.examine()) == []


@pytest.mark.parametrize("of_the_system", [{}, {"https": "http://proxy.example.org:3128"}])
def test_a_forked_worker_has_no_need_to_ask_the_system_for_its_proxies(monkeypatch, of_the_system):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(urllib.request, "getproxies", lambda: of_the_system)
    for name, value in clusters._proxy_variables().items():
        monkeypatch.setenv(name, value)
    # On macOS, Python asks the system only if this is empty.
    assert urllib.request.getproxies_environment() == {**of_the_system, "no": "localhost,127.0.0.1"}
