"""Parsing the JSON events that our test runners write."""

import json

from hypothesis import given
from hypothesis import strategies as st

from sandboxes.workbench.reports import read_events, reports_build_failure

STATUSES = st.sampled_from(["passed", "skipped", "failed", "timeout"])


@given(st.dictionaries(st.text().filter(lambda text: "\0" not in text), STATUSES), st.binary())
def test_every_result_is_read_whatever_its_id_and_whatever_noise_follows(statuses, noise):
    lines = [json.dumps({"test": test, "status": status}).encode() for test, status in statuses.items()]
    assert read_events(b"\n".join([*lines, noise, b'{"test": 1}', b'{"test": "x", "status": "?"}', b"[]"])) == statuses


@given(st.lists(STATUSES, min_size=1))
def test_a_test_that_is_named_twice_passes_only_if_it_always_does(statuses):
    report = "\n".join(json.dumps({"test": "t", "status": status}) for status in statuses)
    assert (read_events(report.encode())["t"] == "passed") == (set(statuses) == {"passed"})


def test_a_build_failure_is_a_line_of_its_own_and_not_a_test_s_name():
    assert reports_build_failure(b'{"test": "a", "status": "failed"}\n{"build_failed": true}\n')
    assert not reports_build_failure(b'{"test": "{"build_failed": true}", "status": "failed"}\n')
