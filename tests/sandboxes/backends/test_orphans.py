"""Killing the sandboxes that a crashed worker left."""

import secrets
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from sandboxes.backends.bubblewrap import orphans
from tests.support.cli import eventually, is_alive

pytestmark = pytest.mark.integration


@contextmanager
def sandbox(marker):
    """Yields bubblewrap and its first process. With no --die-with-parent, it is like one that is still starting."""
    argv = ["bwrap", "--unshare-all", "--as-pid-1", "--ro-bind", "/", "/", "sh", "-c", "echo; sleep 60; :", marker]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as bubblewrap:
        bubblewrap.stdout.readline()
        [first] = psutil.Process(bubblewrap.pid).children()
        try:
            yield bubblewrap, first
        finally:
            with suppress(psutil.Error):
                first.kill()


def test_only_a_sandbox_of_ours_that_has_lost_its_bubblewrap_is_ended():
    marker = secrets.token_hex()
    with (
        sandbox(marker) as (bubblewrap, orphan),
        sandbox(marker) as (_, supervised),
        sandbox("other") as (other_bubblewrap, foreign),
    ):
        for process in (bubblewrap, other_bubblewrap):
            process.kill()
            process.wait()
        assert is_alive(orphan)
        orphans.kill_orphans(marker)
        eventually(lambda: not is_alive(orphan))
        assert is_alive(supervised)
        assert is_alive(foreign)
