"""The flags that attempts raise on a task."""

from itertools import count

from benchmarks.runs.results import task_flags
from benchmarks.runs.results.task_flags import GradedAttempt, TaskTexts

IDS = count(1)


def attempts(setup, times, *failed_tests):
    return [GradedAttempt(next(IDS), setup, not failed_tests, failed_tests) for _ in range(times)]


def codes(flags):
    return [flag.code for flag in flags]


def test_every_setup_failing_the_same_one_test_is_flagged():
    same = attempts(1, 2, "a") + attempts(2, 2, "a")
    assert codes(task_flags.same_test_fails(same, 3)) == ["same_test_fails"]
    assert codes(task_flags.same_test_fails(same, 1)) == []
    assert codes(task_flags.same_test_fails(same[:2], 3)) == []
    assert codes(task_flags.same_test_fails(same + attempts(2, 1), 3)) == []
    assert codes(task_flags.same_test_fails(same + attempts(2, 1, "a", "b"), 3)) == []


def test_weaker_setups_doing_better_is_flagged_only_beyond_chance():
    rates = {1: 0.2, 2: 0.9}
    assert codes(task_flags.weaker_do_better(attempts(1, 3) + attempts(2, 3, "a"), rates)) == ["weaker_do_better"]
    assert codes(task_flags.weaker_do_better(attempts(1, 2) + attempts(2, 2, "a"), rates)) == []
    assert codes(task_flags.weaker_do_better(attempts(1, 6, "a") + attempts(2, 6), rates)) == []
    assert codes(task_flags.weaker_do_better(attempts(1, 6) + attempts(2, 6, "a"), {1: 0.5, 2: 0.5})) == []


def test_a_setup_s_strength_comes_from_the_other_tasks():
    by_task = {1: attempts(1, 4), 2: attempts(1, 1) + attempts(1, 3, "a")}
    assert task_flags.rates_without(1, by_task) == {1: 0.25}


def test_a_patch_with_values_that_only_the_hidden_tests_have_is_flagged():
    texts = TaskTexts(
        ["return 'known word'"], ["assert f(1234) == 'twelve'", "g('known word', 'given')"], "It is given."
    )
    patches = {1: ["if n == 1234: return 'twelve'"], 2: ["x = 'known word', 'given', 1234"], 3: ["# 1234 is 'twelve'"]}
    [flag] = task_flags.suspect_patches(patches, texts)
    assert (flag.code, flag.attempts) == ("expected_values", (1,))


def test_a_near_copy_of_a_long_fix_is_flagged_and_of_a_short_one_is_not():
    lines = [f"value_{number} = compute(a, b)" for number in range(20)]
    patches = {1: [f"  {line}" for line in lines[:18]], 2: lines[:17]}
    [flag] = task_flags.suspect_patches(patches, TaskTexts(lines, [], ""))
    assert (flag.code, flag.attempts) == ("repeats_reference", (1,))
    assert codes(task_flags.suspect_patches(patches, TaskTexts(lines[:17], [], ""))) == []
