"""The file of tracebacks stays small, and JSON logs stay JSON."""

import json
import re
import subprocess
import sys

import pytest

from fullbench.util import logs

THREAD_AND_FORK_THAT_DIE = """
import django, multiprocessing, threading
django.setup()
from fullbench.util import logs
logs.capture_stderr()
for kind in (threading.Thread, multiprocessing.get_context("fork").Process):
    dying = kind(target=int, args=[kind.__name__])
    dying.start()
    dying.join()
"""


def test_errors_log_is_bounded(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    for number in range(12):
        logs.save_traceback(ValueError(f"Error {number} " + "x" * 500_000))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 4 * 2**20
    assert "Error 11 " in (tmp_path / "errors.log").read_text()


@pytest.mark.integration
def test_json_logs_stay_json_when_a_thread_or_a_fork_dies(fresh):
    options = fresh.options(DJANGO_SETTINGS_MODULE="fullbench.settings", FULLBENCH_LOG_FORMAT="json")
    argv = [sys.executable, "-c", THREAD_AND_FORK_THAT_DIE]
    stderr = subprocess.run(argv, capture_output=True, check=True, **options).stderr
    messages = "".join(json.loads(line)["message"] for line in stderr.splitlines())
    assert re.findall(r"base 10: '(\w+)'", messages) == ["Thread", "ForkProcess"]
