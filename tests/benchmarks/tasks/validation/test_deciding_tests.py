"""Choosing the deciding tests from the results of several runs."""

from datetime import date

import pytest

from benchmarks.tasks.validation.deciding_tests import choose_deciding_tests


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("fff", "ppp", "fail_to_pass"),
        ("ftf", "ppp", "fail_to_pass"),
        ("ppp", "ppp", "pass_to_pass"),
        ("fpf", "ppp", "flaky"),
        ("fff", "pfp", "flaky"),
        ("fff", "p-p", "flaky"),
        ("sss", "ppp", None),
        ("---", "ppp", None),
        ("fff", "fff", None),
    ],
)
def test_only_a_test_whose_runs_agree_decides(before, after, kind):
    names = {"p": "passed", "f": "failed", "s": "skipped", "t": "timeout"}

    def runs(letters):
        return [
            {"a.py::other": "skipped"} | ({"a.py::t": names[letter]} if letter in names else {}) for letter in letters
        ]

    deciding = vars(choose_deciding_tests(runs(before), runs(after), date(2026, 1, 1)))
    assert {name: tests for name, tests in deciding.items() if tests} == ({kind: ("a.py::t",)} if kind else {})


def test_all_cases_of_a_parametrised_test_are_flaky_if_one_is():
    steady = dict.fromkeys(["a.py::t[1]", "a.py::t[2]", "a.py::u[1]"], "passed")
    deciding = choose_deciding_tests(
        [steady] * 3, [steady, steady | {"a.py::t[1]": "failed"}, steady], date(2026, 1, 1)
    )
    assert deciding.pass_to_pass == ("a.py::u[1]",)
    assert deciding.flaky == ("a.py::t[1]", "a.py::t[2]")
