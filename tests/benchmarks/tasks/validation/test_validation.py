"""One history with a commit for each way in which a task can be sound or unsound, validated for real."""

import json

import pytest

from tests.support.calc import check
from tests.support.cli import Cli
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

GAP = "\n" * 9
PASSED = dict.fromkeys(["builds", "fails_before", "passes_after", "sealed", "stable"], "passed")
VENDORED = "def first():\n    return 'one'\n\n\ndef second():\n    return 'two'\n\n\ndef third():\n    return 'old'\n"
ODD_TESTS = """import datetime, os, socket, uuid
import pytest
import odd

def test_fixed():
    assert odd.VALUE == 2

@pytest.mark.parametrize("name", [str(uuid.uuid4()), str(datetime.date.today())])
def test_unstable(name):
    pass

def test_needs_the_network():
    assert [name for _, name in socket.if_nameindex() if name.startswith("e")]
"""
FLAKY_TESTS = """import random
import pytest
import coin

def test_fixed():
    assert coin.A == 2

@pytest.mark.parametrize("toss", range(40))
def test_flaky(toss):
    assert random.SystemRandom().random() < 0.5
"""
# It passes with the fix when it is run alone, and not when the rest of the suite has been loaded.
ORDER_DEPENDENT_TEST = "import sys, moody\n\ndef test_it():\n    assert moody.A == 2 and 'hunks' not in sys.modules\n"
FLOOD = "import os\n\ndef test_it(capfd):\n    with capfd.disabled():\n        while True: os.write(1, b'x' * 2**20)\n"
FILL = """import os, time

def test_it():
    for name in "ab":
        os.posix_fallocate(os.open(name, os.O_CREAT | os.O_WRONLY), 0, 2**31 + 2**20)
    time.sleep(30)
"""


def cases():
    """Returns, for each case, the files to commit beforehand and the files of the commit that becomes its task."""
    return {
        "two hunks": (
            {"hunks.py": f"A = 1{GAP}B = 1\n"},
            {"hunks.py": f"A = 2{GAP}B = 2\n", "tests/test_hunks.py": check("hunks", "hunks.A == 2")},
        ),
        "weak tests": (
            {"weak.py": f"A = 1{GAP}B = 1\n"},
            {"weak.py": f"A = 2{GAP}B = 2\n", "tests/test_weak.py": check("weak", "weak.A + weak.B > 2")},
        ),
        "smallest of six hunks": (
            {"six.py": GAP.join([*(f"{name} = 'an old text'" for name in "BCDEF"), "A = 1\n"])},
            {
                "six.py": GAP.join([*(f"{name} = 'a new text'" for name in "BCDEF"), "A = 2\n"]),
                "tests/test_six.py": check("six", "six.A == 2"),
            },
        ),
        "no failure before": (
            {"same.py": "A = 1\n"},
            {"same.py": "A = 1  # One.\n", "tests/test_same.py": check("same", "same.A")},
        ),
        "fails after": (
            {"still.py": "A = 1\n"},
            {"still.py": "A = 2\n", "tests/test_still.py": check("still", "still.A == 3")},
        ),
        "crashes before": (
            {"crash.py": "import os\ndef go(): os.abort()\n"},
            {
                "crash.py": "def go(): return 1\n",
                "tests/test_crash.py": check("crash", "crash.go()") + "\n\ndef test_later():\n    pass\n",
            },
        ),
        "odd tests": ({"odd.py": "VALUE = 1\n"}, {"odd.py": "VALUE = 2\n", "tests/test_odd.py": ODD_TESTS}),
        "vendored": (
            {"lib.py": VENDORED, "vendor/later/lib.py": VENDORED.replace("old", "new")},
            {"lib.py": VENDORED.replace("old", "new"), "tests/test_lib.py": check("lib", "lib.third() == 'new'")},
        ),
        "fixture only": (
            {
                "fix.py": "A = 'x'\n",
                "tests/data/a.txt": "x",
                "tests/test_fix.py": check("fix", "fix.A == open('tests/data/a.txt').read()"),
            },
            {"fix.py": "A = 'y'\n", "tests/data/a.txt": "y"},
        ),
        "executable bit": (
            {"tool.py": "#!/bin/sh\n"},
            {"tool.py": 0o755, "tests/test_tool.py": check("os", "os.system('./tool.py') == 0")},
        ),
        "data and names": (
            {},
            {
                "stats/__init__.py": "from __future__ import annotations\n",
                "stats/t_test.py": "A = 2\n",
                "samples/two.txt": "2",
                "tests/test_stats.py": check("stats.t_test", "str(stats.t_test.A) == open('samples/two.txt').read()"),
            },
        ),
        "flaky": ({"coin.py": "A = 1\n"}, {"coin.py": "A = 2\n", "tests/test_coin.py": FLAKY_TESTS}),
        "only an order-dependent test": (
            {"moody.py": "A = 1\n", "tests/test_coin.py": None},
            {"moody.py": "A = 2\n", "tests/test_moody.py": ORDER_DEPENDENT_TEST},
        ),
        "floods": ({}, {"moody.py": "A = 3\n", "tests/test_flood.py": FLOOD}),
        "fills the disk": ({"tests/test_flood.py": None}, {"moody.py": "A = 4\n", "tests/test_fill.py": FILL}),
        "submodule": (
            {"tests/test_fill.py": None, ".gitmodules": '[submodule "data"]\n\tpath = tests/corpus\n'},
            {"moody.py": "A = 5\n", "tests/test_corpus.py": check("os", "os.listdir('tests/corpus/valid')")},
        ),
        "own names and doctests": (
            {
                "named.py": "A = 1\n",
                "pytest.ini": "[pytest]\npython_functions = should_*\naddopts = --doctest-modules\n",
            },
            {
                "named.py": '"""\n>>> A\n2\n"""\nA = 2\n',
                "tests/test_named.py": check("named", "named.A == 2").replace("test_it", "should_be_two"),
            },
        ),
        "broken build": (
            {"late.py": "A = 1\n", "requirements.txt": "pytest>=9999\n"},
            {"late.py": "A = 2\n", "tests/test_late.py": check("late", "late.A == 2")},
        ),
    }


@pytest.fixture(scope="module")
def validated(once):
    """The validated task of each case, by its name."""

    def build(folder):
        repo = Repo(folder / "mirrors/acme/cases")
        shas = {}
        repo.commit("Start", {"start.py": ""})
        for name, (before, change) in cases().items():
            repo.commit("Set the scene", before, committed="2020-01-01T00:00:00Z")
            shas[name] = repo.commit(name, change)
        cli = Cli(folder / "data", folder / "mirrors")
        cli.json("mine", "acme/cases", "--name", "cases", "--since", "2026-01-01")
        tasks = {task["sha"]: task for task in cli.json("validate", "cases")["tasks"]}
        digests = dict(
            cli.sql(
                "SELECT sha, blueprint_digest FROM tasks_validation v JOIN tasks_task t ON t.validation_id = v.id JOIN mining_commit c ON c.id = t.commit_id"
            )
        )
        for sha in filter(digests.get, digests):
            tasks[sha]["reference"] = [item["path"] for item in json.loads(cli.blob(digests[sha]))["reference"]]
        return {name: tasks[sha] for name, sha in shas.items()}

    return once("cases", build)[1]


def test_a_sound_task_has_its_deciding_tests_and_a_known_failure_decides_nothing(stages):
    fix, double = stages("validated").said["validate"]["tasks"]
    assert fix["state"] == "valid"
    assert fix["checks"] == PASSED | {"rejects_broken": "not_applicable", "accepts_variants": "passed"}
    assert fix["fail_to_pass"] == ["tests/test_add.py::test_add"]
    assert fix["pass_to_pass"] == [
        "extra/tests/test_extra.py::test_extra",
        "tests/test_old.py::test_negate",
        *(f"tests/test_old.py::test_shout[{text}]" for text in ("\\xe9", "a b", "a c", "x::y[0]")),
    ]
    assert double["fail_to_pass"] == ["tests/test_twice.py::test_twice"]


@pytest.mark.parametrize(
    ("case", "failed"),
    [
        ("weak tests", "rejects_broken"),
        ("no failure before", "fails_before"),
        ("fails after", "passes_after"),
        ("vendored", "sealed"),
        ("only an order-dependent test", "stable"),
        ("broken build", "builds"),
    ],
)
def test_an_unsound_task_is_invalid_at_the_check_that_it_fails(validated, case, failed):
    task = validated[case]
    assert task["state"] == "invalid"
    assert [name for name, result in task["checks"].items() if result == "failed"] == [failed]


@pytest.mark.parametrize(
    ("case", "module"),
    [("two hunks", "hunks"), ("crashes before", "crash"), ("fixture only", "fix"), ("executable bit", "tool")],
)
def test_a_sound_task_is_valid(validated, case, module):
    task = validated[case]
    assert task["state"] == "valid", task["reason"]
    assert task["fail_to_pass"] == [f"tests/test_{module}.py::test_it"], task["reason"]


def test_data_that_only_tests_read_is_hidden_and_code_that_is_named_like_a_test_is_not(validated):
    assert validated["data and names"]["reference"] == ["stats/__init__.py", "stats/t_test.py"]


def test_the_strength_is_the_number_of_broken_fixes_caught(validated):
    assert validated["two hunks"]["checks"]["rejects_broken"] == "passed"
    assert validated["two hunks"]["strength"] == 2, "one with a hunk left out, and one with a constant changed"


def test_if_the_part_that_is_tested_was_not_left_out_a_wrong_line_can_show_that_the_tests_notice(validated):
    task = validated["smallest of six hunks"]
    assert task["state"] == "valid", task["reason"]
    assert "caught: with a constant changed at six.py:46:5" in task["logs"]["rejects_broken"]


def test_a_test_behind_one_that_takes_the_runner_down_is_still_run(validated):
    assert "tests/test_crash.py::test_later" in validated["crashes before"]["pass_to_pass"]


def test_unstable_ids_and_tests_that_need_the_network_decide_nothing(validated):
    task = validated["odd tests"]
    assert [test for test in task["fail_to_pass"] + task["pass_to_pass"] if "odd" in test] == [
        "tests/test_odd.py::test_fixed"
    ]
    assert len(task["dropped_tests"]) >= 2


def test_a_project_may_name_its_tests_as_it_likes_and_a_doctest_in_its_code_decides_nothing(validated):
    task = validated["own names and doctests"]
    assert task["fail_to_pass"] == ["tests/test_named.py::should_be_two"]
    assert task["pass_to_pass"] == []


def test_tests_that_fail_half_the_time_are_dropped(validated):
    task = validated["flaky"]
    assert task["state"] == "valid"
    assert "tests/test_coin.py::test_fixed" in task["fail_to_pass"]
    # Each gets through all of its eight runs or more at most twice in 256 times.
    assert sum("test_flaky" in test for test in task["fail_to_pass"] + task["pass_to_pass"]) < 8
    assert sum("test_flaky" in test for test in task["dropped_tests"]) > 20


@pytest.mark.parametrize(
    ("case", "expected_text"),
    [
        ("broken build", "pytest>=9999"),
        ("floods", "the output limit was passed"),
        ("fills the disk", "the disk limit was passed"),
        ("submodule", "They read the submodule tests/corpus"),
        ("fails after", "assert 2 == 3"),
    ],
)
def test_the_reason_names_the_cause(validated, case, expected_text):
    assert validated[case]["state"] == "invalid", validated[case]["reason"]
    assert expected_text in validated[case]["reason"], validated[case]["reason"]


@pytest.mark.slow
def test_a_validation_is_charged_once_and_refused_past_the_balance(at):
    cli = at("installed")
    cli.env["FULLBENCH_VALIDATION_CREDITS"] = "3"
    cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")
    cli.grant(5)
    assert cli.refusal("validate", "calc")["code"] == "insufficient_credits"
    for _ in range(2):
        cli.json("validate", "calc", "--commit", cli.fix)
    assert [(item["kind"], item["amount"]) for item in cli.json("credits")["entries"]] == [
        *(("grant", 5), ("reservation", -3), ("release", 3), ("charge", -3))
    ]


@pytest.mark.slow
def test_a_test_that_hangs_is_named_and_stops_no_other_commit(at):
    cli = at("installed")
    cli.repo.commit("Hang", {"slow.py": "import time\n", "tests/test_slow.py": check("slow", "slow.time.sleep(999)")})
    cli.json("mine", "acme/calc", "--name", "calc", "--since", "2026-01-01")
    *others, task = cli.json("validate", "calc")["tasks"]
    assert [item["state"] for item in others] == ["valid", "valid"]
    assert task["reason"].endswith("tests/test_slow.py::test_it hung.")
