"""When a cluster is restarted, with `cat` standing in for its processes, and which proxy settings it gets."""

import os
import subprocess
import urllib.request

import pytest

from fullbench.host import processes
from fullbench.jobs import clusters
from fullbench.jobs.kinds import Lane


@pytest.fixture
def cluster(db, tmp_path, monkeypatch):
    start = processes.start
    monkeypatch.setattr(processes, "start", lambda argv, **options: start(["cat"], stdin=subprocess.PIPE))
    cluster = clusters.Cluster(Lane.QUICK, tmp_path)
    yield cluster
    cluster.stop()
    cluster.join()


def test_a_cluster_that_has_died_is_restarted(cluster):
    processes.kill(cluster.process)
    cluster.supervise()
    assert cluster.is_alive()


def test_a_silent_cluster_is_restarted_only_if_work_is_waiting(cluster, queue, monkeypatch):
    original = cluster.process
    later = clusters.time.time() + 2 * clusters.STALL_SECONDS
    monkeypatch.setattr(clusters.time, "time", lambda: later)
    cluster.supervise()
    assert cluster.process is original

    queue(None)
    later += 2 * clusters.STALL_SECONDS
    cluster.supervise()
    assert original.poll() is not None
    assert cluster.is_alive()


@pytest.mark.parametrize("system_proxies", [{}, {"https": "http://proxy.example.org:3128"}])
def test_a_forked_worker_has_no_need_to_ask_the_system_for_its_proxies(monkeypatch, system_proxies):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(urllib.request, "getproxies", lambda: system_proxies)
    for name, value in clusters.system_proxy_variables().items():
        monkeypatch.setenv(name, value)
    # On macOS, Python asks the system only if this is empty.
    assert urllib.request.getproxies_environment() == {**system_proxies, "no": "localhost,127.0.0.1"}
