"""Measures a task's strength: how many wrong fixes its tests catch."""

import time

from benchmarks.tasks.evidence import Strength, Survivor
from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.source_code.mutations import MutationKind
from benchmarks.tasks.validation import mutants
from benchmarks.tasks.validation.mutant_grader import MutantGrader
from benchmarks.tasks.validation.mutants import Mutant
from fullbench.util.text import sanitize

MAX_PARTS_LEFT_OUT = 5

# This many wrong lines are always tried. More are, two at a time, while there is time.
_MIN_WRONG_LINES = 3
_MAX_WRONG_LINES = 12
_MAX_UNBUILT_LINES = 3
_MAX_DIFF_LENGTH = 4000


def measure_strength(task: PreparedTask, grading: MutantGrader, seconds: float) -> Strength:
    """Tries fixes with one line made wrong for about `seconds`, and counts them with those that `grading` has tried."""
    started = time.monotonic()
    wrong_lines = mutants.with_a_wrong_line(task)
    max_unbuilt = grading.unbuilt_count + _MAX_UNBUILT_LINES
    count_before = len(grading.mutants)
    grading.try_mutants(wrong_lines, max(0, _MIN_WRONG_LINES - _count_wrong_lines(grading)), max_unbuilt)
    while _count_wrong_lines(grading) < _MAX_WRONG_LINES:
        count = len(grading.mutants)
        spent = time.monotonic() - started
        if spent + 2 * spent / max(1, count - count_before) > seconds:
            break
        grading.try_mutants(wrong_lines, min(2, _MAX_WRONG_LINES - _count_wrong_lines(grading)), max_unbuilt)
        if len(grading.mutants) == count:
            break
    survivors = [
        _describe(task, grading.mutants[name]) for name, was_caught in grading.caught.items() if not was_caught
    ]
    return Strength(tried=len(grading.caught), wrong_lines=_count_wrong_lines(grading), survivors=tuple(survivors))


def _count_wrong_lines(grading: MutantGrader) -> int:
    return sum(grading.mutants[name].kind is not None for name in grading.caught)


def _describe(task: PreparedTask, mutant: Mutant) -> Survivor:
    return Survivor(
        description=sanitize(mutant.description),
        diff=sanitize(mutants.diff_from_fix(task, mutant))[:_MAX_DIFF_LENGTH],
        is_flipped_condition=mutant.kind == MutationKind.FLIPPED_CONDITION,
        has_wrong_line=mutant.kind is not None,
    )
