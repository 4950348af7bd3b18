"""Flags the tasks whose attempts suggest that they are unfair, or that their answer was known. Flags change nothing."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from fullbench.util.text import format_count, format_list, one_line
from fullbench.util.values import Value

# The chance below which a task's reversed order is flagged.
_MAX_P_VALUE = 0.05
_MIN_SHARED_LITERALS = 2
# A shorter fix may well be written the same way twice.
_MIN_REFERENCE_LINES = 20
_MIN_COPIED_SHARE = 0.9
# A string of four or more characters, or a number of three or more digits.
_LITERAL = re.compile(r""""((?:[^"\\\n]|\\.){4,200})"|'((?:[^'\\\n]|\\.){4,200})'|(?<![\w.])(\d[\d.]+\d)\b""")
_COMMENT = re.compile(r"#|//|/?\*")


class FlagCode(StrEnum):
    SAME_TEST_FAILS = "same_test_fails"
    WEAKER_DO_BETTER = "weaker_do_better"
    EXPECTED_VALUES = "expected_values"
    REPEATS_REFERENCE = "repeats_reference"


class Flag(Value):
    """A sign against a task, with the ids of the attempts that show it."""

    code: FlagCode
    message: str
    attempts: tuple[int, ...]


class GradedAttempt(NamedTuple):
    """What the flags need to know of an agent's attempt."""

    id: int
    setup: int
    is_passed: bool
    failed_tests: Sequence[str]


class TaskTexts(NamedTuple):
    """The parts of a task with which a passing patch is compared."""

    # The lines that the upstream fix adds, and those that it adds to the tests.
    reference_lines: Sequence[str]
    test_lines: Sequence[str]
    # All that an agent could have taken a value from: the statement, and the changed files as they were before.
    known_text: str


def same_test_fails(attempts: Sequence[GradedAttempt], fail_to_pass_count: int) -> Iterator[Flag]:
    """Flags a task on which every attempt, by two or more setups, did some of the work and failed the same one test."""
    failures = {tuple(attempt.failed_tests) for attempt in attempts}
    setups = {attempt.setup for attempt in attempts}
    # With one fail-to-pass test, failing it is no different from doing nothing.
    if len(setups) > 1 and len(failures) == 1 and len(tests := failures.pop()) == 1 and fail_to_pass_count > 1:
        message = f"All {len(attempts)} attempts, by {len(setups)} setups, fail only {one_line(tests[0])[:200]}."
        yield Flag(code=FlagCode.SAME_TEST_FAILS, message=message, attempts=_ids(attempts))


def weaker_do_better(attempts: Sequence[GradedAttempt], rates_elsewhere: Mapping[int, float]) -> Iterator[Flag]:
    """Flags a task that the weaker half of the setups pass more often than the stronger half, beyond chance.

    `rates_elsewhere` has each setup's pass rate on the other tasks.
    """
    rates = sorted(rates_elsewhere[setup] for setup in {attempt.setup for attempt in attempts} & set(rates_elsewhere))
    if len(rates) < 2:
        return
    middle = (rates[len(rates) // 2] + rates[(len(rates) - 1) // 2]) / 2
    weaker = [attempt for attempt in attempts if rates_elsewhere.get(attempt.setup, middle) < middle]
    stronger = [attempt for attempt in attempts if rates_elsewhere.get(attempt.setup, middle) > middle]
    weaker_passes, stronger_passes = (sum(each.is_passed for each in half) for half in (weaker, stronger))
    if _fisher_p_value(weaker_passes, len(weaker), stronger_passes, len(stronger)) <= _MAX_P_VALUE:
        message = (
            f"The setups that are weaker on the other tasks pass {weaker_passes} of {len(weaker)} attempts here, "
            f"and the stronger ones {stronger_passes} of {len(stronger)}."
        )
        yield Flag(code=FlagCode.WEAKER_DO_BETTER, message=message, attempts=_ids([*weaker, *stronger]))


def suspect_patches(patches: Mapping[int, Sequence[str]], texts: TaskTexts) -> Iterator[Flag]:
    """Flags passing patches that hold the hidden tests' values, or nearly repeat a long upstream fix.

    `patches` has the lines that each patch adds outside the tests, by its attempt's id.
    """
    test_values = _literals(texts.test_lines) - _literals(texts.reference_lines)
    hidden_values = {value for value in test_values if value not in texts.known_text}
    reference = _code_lines(texts.reference_lines) - _code_lines(texts.known_text.splitlines())
    with_values = {}
    copies = []
    for attempt_id, lines in patches.items():
        if len(shared := hidden_values & _literals(lines)) >= _MIN_SHARED_LITERALS:
            with_values[attempt_id] = shared
        copied = len(reference & _code_lines(lines))
        if len(reference) >= _MIN_REFERENCE_LINES and copied >= _MIN_COPIED_SHARE * len(reference):
            copies.append(attempt_id)
    if with_values:
        values = format_list([one_line(value)[:60] for value in sorted(set().union(*with_values.values()))], 4)
        message = f"Values that only the hidden tests have are in {_count_patches(with_values)}: {values}."
        yield Flag(code=FlagCode.EXPECTED_VALUES, message=message, attempts=tuple(with_values))
    if copies:
        message = f"Nine tenths of the upstream fix's {len(reference)} new lines are in {_count_patches(copies)}."
        yield Flag(code=FlagCode.REPEATS_REFERENCE, message=message, attempts=tuple(copies))


def rates_without(task: int, attempts_by_task: Mapping[int, Sequence[GradedAttempt]]) -> dict[int, float]:
    """Returns each setup's pass rate on all the tasks but one."""
    outcomes = defaultdict(list)
    for attempt in (each for other, attempts in attempts_by_task.items() if other != task for each in attempts):
        outcomes[attempt.setup].append(attempt.is_passed)
    return {setup: sum(passes) / len(passes) for setup, passes in outcomes.items()}


def _fisher_p_value(passes: int, size: int, other_passes: int, other_size: int) -> float:
    """Returns the chance that the first group has so many of the passes, or more, if the groups do not differ."""
    total = passes + other_passes
    ways = sum(math.comb(size, count) * math.comb(other_size, total - count) for count in range(passes, total + 1))
    return ways / math.comb(size + other_size, total)


def _literals(lines: Iterable[str]) -> set[str]:
    code = (line for line in lines if not _COMMENT.match(line.strip()))
    return {"".join(groups) for line in code for groups in _LITERAL.findall(line)}


def _code_lines(lines: Iterable[str]) -> set[str]:
    """Returns the lines that say something, without their white space. A brace alone is anyone's."""
    return {joined for line in lines if len(joined := "".join(line.split())) > 8}


def _count_patches(attempt_ids: Sequence[int] | Mapping[int, object]) -> str:
    return format_count(len(attempt_ids), "passing patch", "passing patches")


def _ids(attempts: Iterable[GradedAttempt]) -> tuple[int, ...]:
    return tuple(sorted(attempt.id for attempt in attempts))
