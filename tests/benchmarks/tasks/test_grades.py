"""The rules that grade a task from its spec and its evidence."""

import pytest

from benchmarks.tasks import grades
from benchmarks.tasks.evidence import Evidence
from benchmarks.tasks.specs import behaviours, leaks

TEST = b"from listkit import last\n\n\ndef test_issue_12():\n    assert last([]) is None\n"


@pytest.mark.parametrize(
    ("statement", "grade"),
    [
        ("Address the review comments from last week and tidy things up", "doubtful"),
        ("Make last give None for an empty list", "sound"),
    ],
)
def test_a_test_whose_name_says_nothing_needs_a_spec_that_speaks_of_its_source(statement, grade):
    solution = leaks.Solution("a" * 40, "acme/listkit", "Tidy", {}, {"tests/test_a.py": TEST}, [], ["tests/test_a.py"])
    found = behaviours.describe_behaviours(solution, ["tests/test_a.py::test_issue_12"], "")
    assert grades.assess(Evidence(behaviours=tuple(found)), statement).grade == grade
