"""Wake-ups and the sweep, and how a cluster's processes obey their supervisor."""

import pytest
from django.db import transaction
from django_q.models import OrmQ

from fullbench.jobs import lanes
from fullbench.jobs.cluster_state import FOLDER_VARIABLE, ClusterState
from fullbench.jobs.kinds import Lane
from fullbench.util import interrupts
from mining.models import MiningRun

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The state of a cluster to which this process belongs."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    return ClusterState(tmp_path)


def states():
    return list(MiningRun.objects.order_by("pk").values_list("state", flat=True))


def test_a_wake_up_is_rolled_back_with_its_transaction():
    with transaction.atomic():
        lanes.wake(Lane.QUICK)
        transaction.set_rollback(True)
    assert not OrmQ.objects.exists()


def test_the_sweep_wakes_a_lane_that_has_work_once_for_each_slot(queue):
    queue(None)
    for _ in range(5):
        lanes.sweep()
    assert list(OrmQ.objects.values_list("key", flat=True)) == ["quick", "quick"]


def test_a_draining_cluster_finishes_its_job_and_takes_no_other(queue, cluster):
    def work(job):
        cluster.request_drain()
        interrupts.check()
        return lambda: None

    queue(work, jobs=2)
    lanes.take_work(Lane.QUICK)
    assert states() == ["done", "queued"]


def test_a_stopping_cluster_puts_its_job_back_in_the_queue(queue, cluster):
    def work(job):
        cluster.request_stop()
        interrupts.check()
        return lambda: None

    queue(work)
    lanes.take_work(Lane.QUICK)
    assert MiningRun.objects.values("state", "epoch", "faults").get() == {"state": "queued", "epoch": 1, "faults": 0}
