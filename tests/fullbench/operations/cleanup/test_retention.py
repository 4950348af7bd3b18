"""The sweep deletes what a site that runs for a year would otherwise pile up."""

import os
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone
from django_q.models import Task

from fullbench import hooks
from fullbench.jobs import lanes
from fullbench.operations.cleanup import retention
from fullbench.workspaces.models import Invitation
from mining.models import MiningRun
from tests.support import versions

YEAR = timedelta(days=365)


def test_failed_wake_ups_are_bounded_even_while_another_step_of_the_sweep_fails(db, monkeypatch):
    now = timezone.now()
    times = [now - YEAR, *(now - timedelta(seconds=age) for age in range(300))]
    Task.objects.bulk_create(
        Task(id=str(number), name="wake-up", func="sweep", started=stopped, stopped=stopped, success=False)
        for number, stopped in enumerate(times)
    )
    monkeypatch.setattr(hooks, "on_sweep", [lambda: 1 / 0, *hooks.on_sweep])
    lanes.sweep()
    assert Task.objects.count() == retention.MAX_FAILED_WAKE_UPS
    assert Task.objects.filter(pk="1").exists()


def test_the_sweep_deletes_expired_sessions(db):
    Session.objects.create(session_key="old", expire_date=timezone.now() - YEAR)
    Session.objects.create(session_key="new", expire_date=timezone.now() + YEAR)
    lanes.sweep()
    assert [session.pk for session in Session.objects.all()] == ["new"]


def test_the_sweep_deletes_old_invitations(people):
    for email in ("old@example.org", "new@example.org"):
        people.owner.workspace.invitations.create(email=email, role="member", created_by=people.owner.user)
    Invitation.objects.filter(email="old@example.org").update(created_at=timezone.now() - YEAR)
    lanes.sweep()
    assert [invitation.email for invitation in Invitation.objects.all()] == ["new@example.org"]


def test_the_sweep_deletes_old_mail_files(db, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail/new.log").touch()
    (tmp_path / "mail/old.log").touch()
    a_year_ago = (timezone.now() - YEAR).timestamp()
    os.utime(tmp_path / "mail/old.log", (a_year_ago, a_year_ago))
    lanes.sweep()
    assert [file.name for file in tmp_path.glob("mail/*")] == ["new.log"]


def test_the_sweep_deletes_old_mining_runs_but_the_last(people):
    source = versions.frozen(people.owner.workspace).benchmark.source
    source.runs.all().delete()
    runs = [MiningRun.objects.create(source=source, state="done", finished_at=timezone.now() - YEAR) for _ in range(3)]
    lanes.sweep()
    assert list(source.runs.all()) == runs[-1:]
