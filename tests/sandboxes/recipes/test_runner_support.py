from pathlib import Path

import pytest

from sandboxes.recipes.runner_support.reporting import Report
from sandboxes.recipes.runner_support.watched_process import Ending, run_watched
from sandboxes.workbench import reports


def test_the_workbench_reads_what_a_report_writes(tmp_path: Path) -> None:
    path = tmp_path / "report.jsonl"
    report = Report(str(path))
    report.add_results({"a::é\n": "passed", "a::b": "passed"})
    report.add_result("a::b", "skipped")
    report.add_skip_reason("a::b", "no database")
    report.add_build_failure()

    assert reports.read_events(path.read_bytes()) == {"a::é\n": "passed", "a::b": "skipped"}
    assert reports.read_skip_reasons(path.read_bytes()) == {"a::b": "no database"}


@pytest.mark.integration
def test_every_line_arrives_although_a_child_keeps_the_pipe_open() -> None:
    lines: list[str] = []

    ending = run_watched(
        ["sh", "-c", "sleep 60 & echo $A; echo b >&2; printf c; exit 3"], lines.append, 30, None, {"A": "a"}
    )

    assert lines == ["a", "b", "c"]
    assert ending == Ending(3, timed_out=False)


@pytest.mark.integration
@pytest.mark.parametrize("script", ["sleep 60", "exec >&- 2>&-; sleep 60", "yes"])
def test_a_process_that_shows_no_progress_is_killed(script: str) -> None:
    assert run_watched(["sh", "-c", script], lambda line: False, 0.2).timed_out
