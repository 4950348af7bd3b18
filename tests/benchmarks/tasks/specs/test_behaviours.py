"""The examples that a finished draft takes from the hidden tests, and those that a spec may show."""

import pytest

from benchmarks.tasks.specs import behaviours, leaks

TABLE = (
    "@mark.parametrize('given, expected', [\n{}])\ndef test_round(given, expected):\n    assert f(given) == expected\n"
)
ROWS = ["    (22.5, '22 seconds'),\n", "    (23.5, '24 seconds'),\n", "    (23.9, '24 seconds'),\n"]
ASSERTIONS = ["assert parse('1,0') == [1, 0]", "assert parse('2') == [2]", "assert parse('') == []"]


def solution(test_source):
    return leaks.Solution("a" * 40, "acme/calc", "", {}, {"test_a.py": test_source.encode()}, [], ["test_a.py"])


def test_an_example_has_a_failing_row_and_the_new_row_that_marks_where_the_behaviour_ends():
    failing = ["test_a.py::test_round[23.5-24 seconds]", "test_a.py::test_round[23.9-24 seconds]"]
    [behaviour] = behaviours.describe_behaviours(solution(TABLE.format("".join(ROWS))), failing, "")
    assert [row in behaviour.example for row in ROWS] == [True, True, False]


def test_the_assertion_whose_line_the_log_names_is_the_example():
    source = "def test_parse():\n" + "".join(f"    {line}\n" for line in ASSERTIONS)
    [behaviour] = behaviours.describe_behaviours(solution(source), ["test_a.py::test_parse"], "test_a.py:3: Error")
    assert [line in behaviour.example for line in ASSERTIONS] == [False, True, False]


def test_a_spec_may_show_a_case_only_while_another_stays_hidden():
    several = solution("def test_parse():\n" + "".join(f"    {line}\n" for line in ASSERTIONS))
    assert not leaks.find_leaks(f"For example, `{ASSERTIONS[0]}` fails.", several)
    assert leaks.find_leaks("\n".join(ASSERTIONS), several)
    assert leaks.find_leaks(ASSERTIONS[0], solution(f"def test_parse():\n    {ASSERTIONS[0]}\n"))


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("test_naturalsize_i18n", "naturalsize i18n"),
        ("testParsesUTF8AndBase64", "parses utf8 and base64"),
        ("test_database12_gh345_slow", "database gh slow"),
    ],
)
def test_a_title_keeps_the_digits_of_a_term_and_not_those_of_an_issue(name, title):
    source = f"def {name}():\n    assert f()\n"
    [behaviour] = behaviours.describe_behaviours(solution(source), [f"test_a.py::{name}"], "")
    assert behaviour.titles == (title,)
