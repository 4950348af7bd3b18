"""Fixtures for the tests of jobs."""

from datetime import date, timedelta

import pytest

from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS, JobKind, Lane
from mining.models import MiningRun, Source


@pytest.fixture
def queue(people, monkeypatch):
    """A function that queues mining runs whose work is the test's own, and returns their kind. Retries do not wait."""
    source = Source.objects.create(workspace=people.owner.workspace, repository="r", since=date(2026, 1, 1))
    monkeypatch.setattr(leases, "BACK_OFF", timedelta())

    def queue_jobs(work, jobs=1, **options):
        kind = JobKind(MiningRun, Lane.QUICK, work, **options)
        monkeypatch.setitem(JOB_KINDS, MiningRun, kind)
        MiningRun.objects.bulk_create(MiningRun(source=source) for _ in range(jobs))
        return kind

    return queue_jobs
