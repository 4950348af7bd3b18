"""Which line of a log is given as the cause of a failure."""

import pytest

from fullbench.util.text import likely_cause


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            "draws: ReferenceError: window is not defined\n    at run (a.js:1:1)",
            "draws: ReferenceError: window is not defined",
        ),
        ("draws: TypeError: no\nerror: the build failed\ndone", "error: the build failed"),
        (
            "[ERROR] [ERROR] Some problems were encountered:\n[FATAL] Non-resolvable parent POM for a:b:1",
            "[FATAL] Non-resolvable parent POM for a:b:1",
        ),
        ("started\nstopped\n", "stopped"),
        ("\n", "It printed nothing."),
    ],
)
def test_the_line_that_looks_most_like_an_error_is_chosen(log, cause):
    assert likely_cause(log) == cause
