"""Describes what a task's fail-to-pass tests check, in their own words: their names, docstrings and an example."""

import re
from collections.abc import Iterable, Iterator, Sequence

from benchmarks.tasks.evidence import Behaviour
from benchmarks.tasks.source_code import test_cases, words
from benchmarks.tasks.source_code.test_cases import Case, NewTest
from benchmarks.tasks.specs import leaks, statement_text
from fullbench.util.text import one_line, sanitize

_MAX_BEHAVIOURS = 20
_MAX_EXAMPLES = 10
_MAX_IDS = 200
_MAX_SOURCE_WORDS = 200
_MAX_DESCRIPTION_LENGTH = 600
# Such as i18n, UTF8 or Base64.
_TERM_WITH_DIGITS = re.compile(
    r"((?:(?<![A-Za-z])[a-z]|(?<![A-Z])[A-Z])\d\d[a-z](?![a-z])"
    r"|(?:(?<![a-z])|(?=[A-Z]))(?i:utf|base|sha|md|ipv|u?int|float|https?|html)\d{1,3}(?!\d))"
)
_LITERAL = re.compile(r"""["'`]([^"'`\n]{2,})["'`]|(\d[\d.]*)""")


def describe_behaviours(solution: leaks.Solution, fail_to_pass: Sequence[str], failure_log: str) -> list[Behaviour]:
    """Returns the behaviours that the fail-to-pass tests check. `failure_log` is their output without the fix."""
    unclaimed = [test for test in fail_to_pass if not any(each.is_named_by(test) for each in solution.new_tests)]
    behaviours: list[Behaviour] = []
    for group in test_cases.group_by_behaviour(solution.new_tests):
        ids_by_test = {test: [each for each in fail_to_pass if test.is_named_by(each)] for test in group}
        # A table in a file of its own is read by tests that the commit did not touch.
        failing = {test: ids if test.name else unclaimed for test, ids in ids_by_test.items()}
        failing = {test: ids for test, ids in failing.items() if ids}
        if not failing or len(behaviours) == _MAX_BEHAVIOURS:
            continue
        descriptions = (statement_text.strip_references(test.description.partition("@param")[0]) for test in failing)
        description = " ".join(dict.fromkeys(map(one_line, filter(None, descriptions))))[:_MAX_DESCRIPTION_LENGTH]
        earlier = [behaviour.example for behaviour in behaviours if behaviour.example]
        examples = _examples(group, failing, failure_log) if len(earlier) < _MAX_EXAMPLES else ()
        behaviours.append(
            Behaviour(
                tests=tuple(dict.fromkeys(sanitize(each) for ids in failing.values() for each in ids)),
                titles=tuple(dict.fromkeys(filter(None, (_title(test.name) for test in failing)))),
                description="" if leaks.find_leaks(description, solution) else description,
                source_words=_source_words(failing),
                example=next((each for each in examples if not _leak([*earlier, each], solution)), ""),
            )
        )
    return behaviours


def _source_words(tests: Iterable[NewTest]) -> tuple[str, ...]:
    source = "\n".join(test.source_with(test.cases) for test in tests)
    return tuple(sorted(words.key_words(sanitize(source))))[:_MAX_SOURCE_WORDS]


def _title(name: str) -> str:
    """Returns a test's name as words, without the word "test" and without a number that may be an issue's."""
    if " " in name:
        return one_line(statement_text.strip_references(name))
    pieces = _TERM_WITH_DIGITS.split(name)
    # Every second piece is such a term.
    in_words = ([piece.lower()] if number % 2 else words.split_words(piece) for number, piece in enumerate(pieces))
    title = " ".join(word for each in in_words for word in each if word != "test")
    return title if words.key_words(title) else ""


def _examples(group: list[NewTest], failing: dict[NewTest, list[str]], log: str) -> Iterator[str]:
    """Yields ways to show a test with the case that most likely fails without the fix, the fullest first.

    The fullest has a second case, the first of those that least seem to fail, since such a case often marks where the
    new behaviour ends. It is shown if two others stay hidden, or if the failing tests' ids show that it passes.
    """
    test = next((test for test in failing if test.cases), None)
    if not test:
        return
    signs = {case: _signs_of_failure(test, case, failing[test], log) for case in test.cases}
    first = max(signs, key=signs.__getitem__)
    others = sorted((case for case in signs if case != first), key=signs.__getitem__)
    is_known_to_pass = (
        bool(others) and _share_in_ids(others[0], failing[test]) < _share_in_ids(first, failing[test]) == 1
    )
    has_room = sum(len(each.cases) for each in group) >= 2 * test_cases.MAX_SHOWN_CASES
    for shown in ([first, *others[:1]] if has_room or is_known_to_pass else [first], [first]):
        if test_cases.may_show(len(shown), group) and (example := test.example(shown)):
            yield statement_text.without_commented_references(sanitize(example))


def _leak(examples: Sequence[str], solution: leaks.Solution) -> bool:
    return bool(leaks.find_leaks("\n\n".join(map(statement_text.fenced, examples)), solution))


def _signs_of_failure(test: NewTest, case: Case, failing_ids: Sequence[str], log: str) -> float:
    """Scores how plainly a case fails: its line is in the log, or its values are in a failing test's id or the log."""
    name = re.escape(test.file.path.rpartition("/")[2])
    logged_rows = {int(line) - 1 for line in re.findall(rf"{name}(?::|\", line )(\d{{1,7}})", log)}
    return 4 * (not logged_rows.isdisjoint(case.rows)) + 2 * _share_in_ids(case, failing_ids) + _share_in(case, log)


def _share_in_ids(case: Case, test_ids: Sequence[str]) -> float:
    return max(_share_in(case, test_id) for test_id in test_ids[:_MAX_IDS])


def _share_in(case: Case, text: str) -> float:
    """Returns the share of a case's strings and numbers that a text has."""
    literals = [quoted or number for quoted, number in _LITERAL.findall(case.text)]
    return sum(each in text or each.replace(" ", "_") in text for each in literals) / max(1, len(literals))
