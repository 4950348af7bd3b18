"""Runs inside the verifier, under the project's Python (3.8 or later). Never imported on the host.

pytest runs in a child. When a test ends that child or hangs it, the test is reported so, and a new child
goes on with the rest.
"""

from __future__ import annotations

import gc
import inspect
import json
import os
import re
import runpy
import select
import signal
import sys
import time
from contextlib import suppress
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterator, TextIO  # noqa: UP035

MOST_RESTARTS = 20
# pytest parses a file anew for each traceback that it shows, which is quadratic in a large file of failing tests.
# So once it has parsed this much, a failure shows only its message.
MOST_PARSED_BYTES = 500_000
MOST_TEARDOWN_LOGS = 20
SMALL_BATCH_BYTES = 2**14


def run_pytest(settings: str, selection: list[str], done: set[str], pipe: int) -> int:
    # Nearly all that collecting allocates lives to the end, so searching it for garbage only takes time.
    gc.disable()
    import pytest

    pid = os.getpid()
    statuses: dict[str, list[str]] = {}

    def send(**event: str) -> None:
        if os.getpid() == pid:
            os.write(pipe, json.dumps(event).encode() + b"\n")

    def send_reason(report: Any) -> None:
        if hasattr(report, "wasxfail"):
            send(skipped=report.nodeid, reason=f"expected to fail: {report.wasxfail}".rstrip(": "))
        elif report.skipped and isinstance(report.longrepr, tuple):
            send(skipped=report.nodeid, reason=str(report.longrepr[2]).replace("Skipped: ", "", 1))

    class Reporter:
        parsed_bytes = 0

        @pytest.hookimpl(tryfirst=True)
        def pytest_cmdline_main(self, config: Any) -> None:
            # Whatever the project's settings say: one process, file order, and no early stop.
            overrides = {"numprocesses": 0, "dist": "no", "maxfail": 0, "randomly_seed": 0, "stepwise": False}
            for name, value in overrides.items():
                if hasattr(config.option, name):
                    setattr(config.option, name, value)

        def pytest_configure(self, config: Any) -> None:
            # A test that is named after its file is collected, whatever the project calls its own.
            for path in selection:
                name = os.path.basename(path)[:-3]
                if (
                    path.endswith(".py")
                    and os.path.isfile(path)
                    and f"def {name}()".encode() in Path(path).read_bytes()
                ):
                    config.addinivalue_line("python_functions", name)

        def pytest_collectstart(self, collector: Any) -> None:
            if collector.nodeid.endswith(".py"):
                send(start=collector.nodeid)

        @pytest.hookimpl(tryfirst=True)
        def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
            # pytest would make every case of a function that `-m "not MARK"` leaves out, and there may be thousands.
            unwanted = excluded_marks(collector.config.option.markexpr)
            if not unwanted or not inspect.isfunction(obj) or is_lone(f"{collector.nodeid}::{name}"):
                return None
            marks = [*collector.iter_markers(), *getattr(obj, "pytestmark", [])]
            return [] if any(mark.name in unwanted for mark in marks) else None

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                send(test=report.nodeid, status="failed")
            send_reason(report)

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
            send(start="")
            collected = list(items)
            yield
            # A project that runs only marked tests must still run one that has no mark and its own file.
            kept = {id(item) for item in items}
            items += [item for item in collected if id(item) not in kept and is_lone(item.nodeid)]
            items[:] = [item for item in items if item.nodeid not in done]

        def pytest_collection_finish(self) -> None:
            gc.freeze()
            gc.enable()

        def pytest_runtest_logstart(self, nodeid: str) -> None:
            statuses[nodeid] = []
            send(start=nodeid)

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
            if call.excinfo is not None and self.parsed_bytes > MOST_PARSED_BYTES:
                message = call.excinfo.exconly()[:200]
                item.repr_failure = item._repr_failure_py = lambda *arguments, **options: message
            elif call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception):
                with suppress(OSError):
                    self.parsed_bytes += os.path.getsize(os.path.join("/work", item.nodeid.partition("::")[0]))
            yield

        def pytest_runtest_logreport(self, report: Any) -> None:
            send_reason(report)
            status = "skipped" if hasattr(report, "wasxfail") and report.passed else report.outcome
            if status != "passed" or report.when == "call":
                statuses.setdefault(report.nodeid, []).append(status)

        @pytest.hookimpl(tryfirst=True)
        def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
            # A pass is counted and gets no dot, since each dot is a write that wakes the host.
            is_plain_pass = report.passed and report.when == "call" and not hasattr(report, "wasxfail")
            return ("passed", "", "") if is_plain_pass else None

        def pytest_sessionfinish(self, session: Any) -> None:
            # For each failure, the summary searches the reports of every set-up and teardown for one with output.
            stats = getattr(session.config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
            if "" in stats:
                stats[""] = [report for report in stats[""] if report.sections][:MOST_TEARDOWN_LOGS]

        def pytest_runtest_logfinish(self, nodeid: str) -> None:
            seen = set(statuses.pop(nodeid, []))
            send(test=nodeid, status="passed" if seen == {"passed"} else "failed" if "failed" in seen else "skipped")

    files = [path for path in selection if path not in done and os.path.exists(path)]
    if selection and not files:
        return 0
    options = ["-c", settings, "--rootdir", os.getcwd(), "--continue-on-collection-errors", "--color=no", "-q"]
    ignored = [f"--ignore={path}" for path in done if path.endswith(".py")]
    options += [f"-pno:{name}" for name in added_plugins()]
    # Measuring coverage decides nothing, and can triple the time.
    options += ["--no-cov"] if find_spec("pytest_cov") and "no:cov" not in Path(settings).read_text() else []
    sys.argv = ["pytest"]
    return int(pytest.main([*options, "--tb=short", *ignored, *[f"./{path}" for path in files]], [Reporter()]))


def added_plugins() -> list[str]:
    """The plugins that the project's metadata registers now, and upstream's does not."""
    upstream = Path("/fullbench/plugins.txt").read_text().split()
    places = [place for place in sys.path if place.startswith(("/opt/project", "/work"))]
    points = [point for found in distributions(path=places) for point in found.entry_points]
    return [point.name for point in points if point.group == "pytest11" and point.value not in upstream]


def excluded_marks(expression: str) -> list[str]:
    """Returns the marks in an expression of the form `not A and not B`, or nothing for any other expression."""
    is_plain = re.fullmatch(r"not \w+( and not \w+)*", expression.strip())
    return re.findall(r"not (\w+)", expression) if is_plain else []


def is_lone(test: str) -> bool:
    path, _, name = test.partition("::")
    return os.path.basename(path) == f"{name}.py"


def follow(child: int, pipe: int, report: TextIO, done: set[str], patience: float) -> tuple[str, str]:
    """Copies the child's results to the report. Returns what it was in the middle of, and how that ended."""
    current, pending, heard, ended = "", b"", time.monotonic(), False
    while True:
        if select.select([pipe], [], [], 0 if ended else 0.05)[0] and (chunk := os.read(pipe, 2**16)):
            *lines, pending = (pending + chunk).split(b"\n")
            heard = time.monotonic()
            for event in map(json.loads, lines):
                if "skipped" in event:
                    print(json.dumps(event), file=report)
                    continue
                current = event.get("start", "")
                if "test" in event:
                    done.add(event["test"])
                    print(json.dumps(event), file=report)
            report.flush()
            if len(chunk) < SMALL_BATCH_BYTES:
                # Waking for each event of a quick suite would take a tenth of the run.
                time.sleep(0.01)
        elif ended:
            return current, "failed"
        elif time.monotonic() - heard > patience:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            return current, "timeout"
        else:
            time.sleep(0.002)
            ended = os.waitpid(child, os.WNOHANG)[0] != 0


def main() -> None:
    settings, patience = sys.argv[1], float(sys.argv[2])
    with open("/fullbench/selection.json", encoding="utf-8") as file:
        selection = json.load(file)
    done: set[str] = set()
    for _ in range(MOST_RESTARTS):
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            code = run_pytest(settings, selection, done, writing)
            runpy.run_path("/fullbench/watch.py", run_name="now")
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
        os.close(writing)
        with open("/out/report.jsonl", "a") as report:
            culprit, status = follow(child, reading, report, done, patience)
            if not culprit:
                return
            print(json.dumps({"test": culprit, "status": status}), file=report)
        print(f"\n{culprit} {'hung' if status == 'timeout' else 'took the runner down'}.", flush=True)
        done.add(culprit)
        os.close(reading)


def main_with_cached_bytecode(cache: Path) -> None:
    import fullbench_bytecode_cache as bytecode_cache  # type: ignore[import-not-found]

    entries = bytecode_cache.restore(cache)
    main()
    bytecode_cache.save(cache, entries)


if __name__ == "__main__":
    # The tests get the same variables with the cache as without it.
    if cache_file := os.environ.pop("FULLBENCH_COMPILE_CACHE", ""):
        main_with_cached_bytecode(Path(cache_file))
    else:
        main()
    with suppress(FileNotFoundError), open("/out/report.jsonl", "ab") as whole_report:
        whole_report.write(Path("/out/findings.jsonl").read_bytes())
