"""The job pattern, tried on mining runs with work of the tests' own."""

import threading
import time
from datetime import date, timedelta

import pytest
from django.db import connection, transaction
from django.db.models.functions import Now
from django_q.models import OrmQ

from fullbench.errors import Fault, Refusal, Unavailable
from fullbench.host import outages
from fullbench.jobs import foreground, kinds, lanes, leases
from fullbench.jobs.models import JobQuerySet
from fullbench.util import interrupts
from mining.models import MiningRun, Source

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def queue(people, monkeypatch):
    source = Source.objects.create(workspace=people.owner.workspace, repository="r", since=date(2026, 1, 1))
    monkeypatch.setattr(leases, "BACK_OFF", timedelta())

    def make(work, jobs=1, **options):
        monkeypatch.setitem(kinds.JOB_KINDS, MiningRun, kinds.JobKind(MiningRun, "quick", work, **options))
        MiningRun.objects.bulk_create(MiningRun(source=source) for _ in range(jobs))
        return kinds.JOB_KINDS[MiningRun]

    return make


def expire():
    MiningRun.objects.filter(state="running").update(lease=Now() - timedelta(seconds=1))
    leases.reclaim_expired()


def raising(error):
    def work(job):
        raise error

    return work


def test_racing_workers_give_each_job_exactly_one_result(queue):
    results = []
    queue(lambda job: lambda: results.append(job.pk), jobs=100)

    def worker():
        lanes.take_work("quick")
        connection.close()

    threads = [threading.Thread(target=worker) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(results) == sorted(MiningRun.objects.filter(state="done", epoch=1).values_list("pk", flat=True))
    assert len(results) == 100


def test_a_worker_that_wakes_after_its_lease_was_taken_records_nothing(queue):
    results = []
    kind = queue(lambda job: lambda: results.append(job.epoch))
    frozen = leases.claim(kind)
    expire()
    successor = leases.claim(kind)
    leases.run_job(kind, frozen)
    leases.run_job(kind, successor)
    assert results == [2]


def test_the_heartbeat_keeps_a_long_job_and_losing_the_lease_stops_it(queue, monkeypatch):
    monkeypatch.setattr(leases, "LEASE", timedelta(seconds=1.5))
    seen = []

    def work(job):
        time.sleep(2)
        leases.reclaim_expired()
        seen.append(MiningRun.objects.get().state)
        MiningRun.objects.update(epoch=99)
        for _ in range(600):
            interrupts.check()
            time.sleep(0.05)
        seen.append("was never stopped")

    kind = queue(work)
    leases.run_job(kind, leases.claim(kind))
    assert seen == ["running"]
    assert MiningRun.objects.get().state == "running"


def test_a_job_that_keeps_killing_its_worker_is_given_up(queue):
    given_up = []
    kind = queue(None, give_up=given_up.append)
    while leases.claim(kind):
        expire()
    assert [(job.state, job.epoch) for job in given_up] == [("failed", leases.MOST_LAPSES)]


@pytest.mark.parametrize(
    ("error", "tries"),
    [(Fault("down"), 3), (KeyError("down"), 3), (Unavailable("x", "down"), 3), (Refusal("x", "down"), 1)],
)
def test_a_fault_is_retried_and_a_refusal_is_not(queue, error, tries):
    queue(raising(error))
    foreground.run_until_done(JobQuerySet(MiningRun))
    job = MiningRun.objects.get()
    assert (job.state, job.epoch, "down" in job.error) == ("failed", tries, True)


def test_a_retry_waits(queue, monkeypatch):
    kind = queue(raising(Fault("down")))
    monkeypatch.setattr(leases, "BACK_OFF", timedelta(hours=1))
    leases.run_job(kind, leases.claim(kind))
    assert (MiningRun.objects.get().state, leases.claim(kind)) == ("queued", None)


def test_a_result_is_written_whole_or_not_at_all(queue):
    def record():
        Source.objects.update(repository="half written")
        raise Fault("down")

    kind = queue(lambda job: record)
    leases.run_job(kind, leases.claim(kind))
    assert (MiningRun.objects.get().state, Source.objects.get().repository) == ("queued", "r")


def test_an_interrupted_job_is_handed_back_with_no_fault_counted(queue):
    kind = queue(raising(interrupts.Interrupted()))
    leases.run_job(kind, leases.claim(kind))
    assert MiningRun.objects.values_list("state", "faults", "lapses").get() == ("queued", 0, 0)


def test_wake_ups_follow_the_transaction_do_not_pile_up_and_are_replaced_by_the_sweep(queue):
    queue(None)
    with transaction.atomic():
        lanes.wake("quick")
        transaction.set_rollback(True)
    assert not OrmQ.objects.exists()
    for _ in range(5):
        lanes.sweep()
    assert list(OrmQ.objects.values_list("key", flat=True)) == ["quick", "quick"]


def test_a_job_waits_for_the_store_and_past_its_patience_is_handed_back_with_no_fault(queue, monkeypatch):
    answers = [outages.Outage("down"), "kept"]

    def step():
        if isinstance(answer := answers.pop(0), Exception):
            raise answer

    kind = queue(lambda job: outages.retry_during_outage(step) or (lambda: None), jobs=2)
    leases.run_job(kind, leases.claim(kind))
    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0)
    answers.append(outages.Outage("down"))
    leases.run_job(kind, leases.claim(kind))
    assert list(MiningRun.objects.order_by("pk").values_list("state", "faults")) == [("done", 0), ("queued", 0)]


def test_a_job_whose_renewal_hangs_is_stopped_when_its_lease_runs_out(queue, monkeypatch):
    monkeypatch.setattr(leases, "LEASE", timedelta(seconds=1))
    stopped = threading.Event()

    def work(job):
        try:
            for _ in range(600):
                interrupts.check()
                time.sleep(0.05)
        finally:
            stopped.set()
        return lambda: None

    kind = queue(work)
    leases.run_job(kind, leases.claim(kind), alive=stopped.wait)
    assert MiningRun.objects.get().state == "queued"
