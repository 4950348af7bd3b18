"""The examples that a finished draft takes from the hidden tests, and those that a spec may show."""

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
