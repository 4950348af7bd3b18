import secrets
import subprocess
from contextlib import contextmanager, suppress

import psutil

from sandboxes.backends.bubblewrap import orphans
from tests.support.cli import eventually, is_alive


@contextmanager
def sandbox(marker):
    """Without --die-with-parent, it is as a sandbox that is still being set up."""
    argv = ["bwrap", "--unshare-all", "--as-pid-1", "--ro-bind", "/", "/", "sh", "-c", "echo; sleep 60; :", marker]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as outer:
        outer.stdout.readline()
        [first] = psutil.Process(outer.pid).children()
        try:
            yield outer, first
        finally:
            with suppress(psutil.Error):
                first.kill()


def test_only_a_sandbox_of_ours_that_has_lost_its_bubblewrap_is_ended():
    marker = secrets.token_hex()
    with sandbox(marker) as (outer, lost), sandbox(marker) as (_, held), sandbox("other") as (others, foreign):
        for process in (outer, others):
            process.kill()
            process.wait()
        assert is_alive(lost)
        orphans.end(marker)
        eventually(lambda: not is_alive(lost))
        assert (is_alive(held), is_alive(foreign)) == (True, True)
