"""Each job gets exactly one result, whatever happens to its worker."""

import threading
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal, Unavailable
from fullbench.host import outages
from fullbench.jobs import foreground, lanes, leases
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobQuerySet
from fullbench.util import interrupts
from mining.models import MiningRun, Source

pytestmark = pytest.mark.django_db(transaction=True)


def expire_leases():
    MiningRun.objects.filter(state="running").update(lease=Now() - timedelta(seconds=1))
    leases.reclaim_expired()


def raising(error):
    def work(job):
        raise error

    return work


def wait_to_be_interrupted():
    for _ in range(600):
        interrupts.check()
        time.sleep(0.05)


def run_next_job(kind, **options):
    leases.run_job(kind, leases.claim(kind), **options)


@pytest.mark.integration
def test_racing_workers_give_each_job_exactly_one_result(queue):
    results = []
    queue(lambda job: lambda: results.append(job.pk), jobs=100)

    def worker():
        lanes.take_work(Lane.QUICK)
        connection.close()

    threads = [threading.Thread(target=worker) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(results) == sorted(MiningRun.objects.filter(state="done", epoch=1).values_list("pk", flat=True))
    assert len(results) == 100


def test_a_worker_that_wakes_after_its_lease_was_taken_records_nothing(queue):
    recorded_epochs = []
    kind = queue(lambda job: lambda: recorded_epochs.append(job.epoch))
    stale = leases.claim(kind)
    expire_leases()
    successor = leases.claim(kind)
    leases.run_job(kind, stale)
    leases.run_job(kind, successor)
    assert recorded_epochs == [2]


@pytest.mark.integration
def test_the_heartbeat_keeps_a_long_job_and_losing_the_lease_stops_it(queue, monkeypatch):
    monkeypatch.setattr(leases, "LEASE", timedelta(seconds=1.5))
    observations = []

    def work(job):
        time.sleep(2)
        leases.reclaim_expired()
        observations.append(MiningRun.objects.get().state)
        MiningRun.objects.update(epoch=99)
        wait_to_be_interrupted()
        observations.append("was never stopped")

    run_next_job(queue(work))
    assert observations == ["running"]
    assert MiningRun.objects.get().state == "running"


@pytest.mark.integration
def test_a_job_whose_renewal_hangs_is_stopped_when_its_lease_runs_out(queue, monkeypatch):
    monkeypatch.setattr(leases, "LEASE", timedelta(seconds=1))
    stopped = threading.Event()

    def work(job):
        try:
            wait_to_be_interrupted()
        finally:
            stopped.set()
        return lambda: None

    run_next_job(queue(work), on_heartbeat=stopped.wait)
    assert MiningRun.objects.get().state == "queued"


def test_a_job_that_keeps_killing_its_worker_is_given_up(queue):
    given_up = []
    kind = queue(None, give_up=given_up.append)
    while leases.claim(kind):
        expire_leases()
    [job] = given_up
    assert job.state == "failed"
    assert job.epoch == leases.MAX_LAPSES


@pytest.mark.integration
@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (Fault("down"), 3),
        (KeyError("down"), 3),
        (Unavailable(Code.NO_SANDBOX, "down"), 3),
        (Refusal(Code.NOT_FOUND, "down"), 1),
    ],
)
def test_a_fault_is_retried_and_a_refusal_is_not(queue, error, tries):
    queue(raising(error))
    foreground.run_until_done(JobQuerySet(MiningRun))
    job = MiningRun.objects.get()
    assert job.state == "failed"
    assert job.epoch == tries
    assert "down" in job.error


def test_a_retry_waits(queue, monkeypatch):
    kind = queue(raising(Fault("down")))
    monkeypatch.setattr(leases, "BACK_OFF", timedelta(hours=1))
    run_next_job(kind)
    assert MiningRun.objects.get().state == "queued"
    assert leases.claim(kind) is None


def test_a_result_is_written_whole_or_not_at_all(queue):
    def record_result():
        Source.objects.update(repository="half written")
        raise Fault("down")

    run_next_job(queue(lambda job: record_result))
    assert MiningRun.objects.get().state == "queued"
    assert Source.objects.get().repository == "r"


def test_an_interrupted_job_is_queued_again_with_no_fault_counted(queue):
    run_next_job(queue(raising(interrupts.Interrupted())))
    assert MiningRun.objects.values("state", "faults", "lapses").get() == {"state": "queued", "faults": 0, "lapses": 0}


@pytest.mark.integration
def test_a_job_waits_out_a_short_outage_of_the_store(queue):
    outages_left = [outages.Outage("down")]

    def use_the_store():
        if outages_left:
            raise outages_left.pop()

    run_next_job(queue(lambda job: outages.retry_during_outage(use_the_store) or (lambda: None)))
    assert MiningRun.objects.values("state", "faults").get() == {"state": "done", "faults": 0}


def test_a_long_outage_puts_a_job_back_in_the_queue_with_no_fault_counted(queue, monkeypatch):
    monkeypatch.setattr(outages, "MAX_WAIT_SECONDS", 0)
    use_the_store = raising(outages.Outage("down"))
    run_next_job(queue(lambda job: outages.retry_during_outage(lambda: use_the_store(job))))
    assert MiningRun.objects.values("state", "faults").get() == {"state": "queued", "faults": 0}
