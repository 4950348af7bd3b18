"""The real `fullbench worker`, with django-q2 clusters."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from sandboxes.scripted import provider as scripted
from tests.support.cli import eventually, is_alive

pytestmark = pytest.mark.integration

QUEUE_A_MINING_RUN = (
    "INSERT INTO mining_miningrun (source_id, state, epoch, faults, lapses, error, only_checks, created_at)"
    " VALUES (1, 'queued', 0, 0, 0, '', 0, '2026-01-01')"
)


def is_a_new_job_done(cli):
    cli.sql(QUEUE_A_MINING_RUN)
    return eventually(lambda: cli.sql("SELECT DISTINCT state FROM mining_miningrun") == [("done",)])


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def all_end(processes):
    return eventually(lambda: not any(map(is_alive, processes)), 30)


def test_workers_take_waiting_work_in_both_lanes_and_leave_nothing_behind(at):
    cli = at("frozen")
    cli.sql("UPDATE runs_controlcheck SET state = 'running', lease = '2020-01-01' WHERE id = 1")
    with cli.background("worker") as worker:
        assert is_a_new_job_done(cli)
        assert eventually(lambda: cli.sql("SELECT state, lapses FROM runs_controlcheck WHERE id = 1") == [("done", 1)])
        processes = descendants(worker)
    assert worker.returncode == 0
    assert all_end(processes)


@pytest.mark.slow
def test_a_stalled_cluster_is_restarted_and_none_outlives_a_killed_supervisor(at):
    cli = at("validated")
    program = (
        "import django; django.setup(); from fullbench.jobs import clusters; clusters.STALL_SECONDS = 12;"
        "from fullbench.operations import supervisor; supervisor.run_until_stopped()"
    )
    env = {**os.environ, **cli.env, "DJANGO_SETTINGS_MODULE": "fullbench.settings"}
    with subprocess.Popen([sys.executable, "-c", program], env=env) as supervisor:
        try:
            assert is_a_new_job_done(cli)
            assert eventually(lambda: not cli.sql("SELECT id FROM django_q_ormq WHERE key = 'quick'"))
            stalled = [child for child in descendants(supervisor) if child.environ().get("Q_CLUSTER_NAME") == "quick"]
            for process in stalled:
                process.send_signal(signal.SIGSTOP)
            assert is_a_new_job_done(cli)
            assert all_end(stalled)
            processes = descendants(supervisor)
        finally:
            supervisor.kill()
    assert all_end(processes)


@pytest.mark.parametrize(("signals", "state"), [(1, "done"), pytest.param(2, "queued", marks=pytest.mark.slow)])
def test_on_sigterm_a_worker_finishes_its_attempt_and_takes_no_other_unless_it_is_told_twice(at, signals, state):
    cli = at("frozen")
    may_answer = threading.Event()

    def script(request):
        if "PROBE.txt that" not in str(request):
            may_answer.wait(120)
        return ["echo ready >PROBE.txt"]

    with scripted.serve_provider(script) as upstream:
        cli.env |= {"FULLBENCH_OPENAI_URL": upstream.origin, "OPENAI_API_KEY": upstream.key, "FULLBENCH_SLOTS": "1"}
        cli.queue_run("calc", "codex:gpt-6.2-sol")
        with cli.background("worker") as worker:
            eventually(lambda: "attempt 1" in str(cli.sql("SELECT jobs FROM operations_worker")))
            worker.send_signal(signal.SIGTERM)
            eventually(lambda: cli.sql("SELECT is_draining FROM operations_worker") == [(1,)])
            if signals == 1:
                may_answer.set()
            else:
                worker.send_signal(signal.SIGTERM)
            assert worker.wait(60) == 0
        may_answer.set()
    assert cli.sql("SELECT id, state, faults FROM runs_attempt WHERE epoch > 0") == [(1, state, 0)]
    assert cli.sql("SELECT * FROM operations_worker") == []
