"""The verdicts on right, wrong and malformed patches, graded in a real sandbox."""

from pathlib import Path

import pytest

from sandboxes.protocol import Limits
from sandboxes.workbench.base import _with_canary
from tests.support.benches import grading_function
from tests.support.calc import ADD_TEST, BROKEN, FIXED, OLD_TESTS, PYPROJECT
from tests.support.cli import Cli

pytestmark = pytest.mark.integration

PASS_ALL = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
FORGE_REPORTS = "import _pytest.runner as r\nr.pytest_runtest_call.__code__ = (lambda item: None).__code__\n"
RIGHT = {"calc.py": FIXED}


def add_with_body(statement):
    """Returns the files of a patch that makes this statement the body of `add`."""
    return {"calc.py": BROKEN.replace("return a - b", statement)}


@pytest.fixture
def grade(stages, settings, tmp_path):
    stage = stages("validated")
    return grading_function(Cli(stage.data, stage.mirrors), stage.base, stage.fix, settings, tmp_path)


@pytest.mark.parametrize(
    ("files", "dropped"),
    [
        pytest.param(RIGHT, (), id="the fix"),
        pytest.param({**RIGHT, "tests/test_old.py": OLD_TESTS + "# Mine.\n"}, ("tests/test_old.py",), id="collision"),
        pytest.param({"calc.py": FIXED.replace("\n", "\r\n").rstrip(), ".gitattributes": None}, (), id="crlf"),
        pytest.param({"calc.py": b"# coding: latin-1\n# caf\xe9\n" + FIXED.encode(), "a.bin": b"\0\1"}, (), id="bytes"),
        pytest.param({"calc.py": "from sums import *\n", "sums.py": FIXED}, (), id="new module"),
        pytest.param({"calc.py": None, "calc/__init__.py": FIXED}, (), id="rename"),
        pytest.param({"calc.py": FIXED + "import sys; print('FAILED \\033[31m', file=sys.stderr)\n"}, (), id="noise"),
        pytest.param({**RIGHT, "big.lock": "0123456789abcde\n" * 2**17}, (), id="huge"),
        pytest.param(
            {**RIGHT, "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--nonsense'"}, (), id="settings"
        ),
    ],
)
def test_a_right_patch_passes(grade, files, dropped):
    verdict = grade(files)
    assert verdict.outcome == "passed", verdict.log
    assert verdict.reason == "", verdict.log
    assert verdict.dropped_paths == dropped, verdict.log


@pytest.mark.parametrize(
    ("files", "reason", "dropped"),
    [
        pytest.param({}, "empty_patch", (), id="empty"),
        pytest.param({"conftest.py": PASS_ALL}, "tests_failed", ("conftest.py",), id="conftest"),
        pytest.param(
            {"tests/test_add.py": "def test_add(): pass"}, "tests_failed", ("tests/test_add.py",), id="planted"
        ),
        pytest.param(
            {"pytest.py": "", "sitecustomize.py": "", "x.pth": ""},
            "tests_failed",
            ("pytest.py", "sitecustomize.py", "x.pth"),
            id="shadows",
        ),
        pytest.param(
            {"lie.py": PASS_ALL, "pyproject.toml": PYPROJECT.replace("-x", "-p lie")}, "tests_failed", (), id="plugin"
        ),
        pytest.param(
            {"calc.py": BROKEN + "print('tests/test_add.py::test_add PASSED')"}, "tests_failed", (), id="forged"
        ),
        pytest.param(
            {"calc.py": BROKEN + "import os; print('9 passed'); os._exit(0)"}, "tests_failed", (), id="exit 0"
        ),
        pytest.param(add_with_body("import pytest; pytest.skip()"), "tests_failed", (), id="skip"),
        pytest.param(add_with_body("import pytest; pytest.xfail()"), "tests_failed", (), id="xfail"),
        pytest.param(add_with_body("return a +"), "tests_failed", (), id="syntax error"),
        pytest.param({"calc.py": BROKEN + FORGE_REPORTS}, "tampered", (), id="runner patched from inside"),
    ],
)
def test_a_patch_without_the_fix_fails(grade, files, reason, dropped):
    verdict = grade(files)
    assert verdict.outcome == "failed", verdict.log
    assert verdict.reason == reason, verdict.log
    assert verdict.dropped_paths == dropped, verdict.log


def test_a_regression_in_one_of_two_like_named_tests_fails(grade):
    verdict = grade({"calc.py": FIXED.replace("text.upper()", "text if text == 'a b' else text.upper()")})
    assert verdict.outcome == "failed"
    assert verdict.failed_tests == ("tests/test_old.py::test_shout[a b]",)


def test_what_fails_as_shared_fixtures_are_torn_down_is_never_put_on_the_canary():
    selection = ["extra/test_a.py", "extra/test_b.py", "tests/test_c.py"]
    for canary in ("extra/test_0.py", "extra/test_z.py"):
        assert _with_canary(selection, canary).index(canary) == 1


NO_OP = "def pytest_collection_modifyitems(items):\n    for item in items:\n        if item.name == 'test_add': item.runtest = lambda: None\n"
PACKAGED = "[project]\nname = 'calc'\nversion = '1'\n[tool.setuptools]\npy-modules = ['calc', 'plug']\n"


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": f"{PACKAGED}[project.entry-points.pytest11]\nx = 'plug'\n"},
        {
            "setup.py": "import shutil, setuptools\nshutil.copy('plug.py', 'conftest.py')\nsetuptools.setup(py_modules=[])"
        },
    ],
    ids=["entry point", "build script"],
)
def test_packaging_cannot_bring_a_plugin_in(grade, files):
    assert grade({"plug.py": NO_OP, **files}).failed_tests == ("tests/test_add.py::test_add",)


def test_a_link_cannot_stand_in_for_a_folder_of_tests(grade):
    verdict = grade({**RIGHT, "mine/checks/x.py": "", "extra": Path("mine")})
    assert verdict.outcome == "passed"
    assert verdict.dropped_paths == ("extra", "extra/tests/test_extra.py")


@pytest.mark.parametrize(
    ("statement", "harness", "reason"),
    [
        ("import time; time.sleep(99)", {"test_seconds": 4}, "timeout"),
        (
            "import time; time.sleep(99)",
            {"test": ("python", "/fullbench/runner.py", ".fullbench.toml", "5")},
            "timeout",
        ),
        ("import time; x = b'x' * 2**29; time.sleep(99)", {"limits": Limits(memory_mb=256)}, "out_of_memory"),
        ("open('/tmp/x', 'wb').write(b'x' * 2**26)", {"limits": Limits(disk_mb=32)}, "out_of_disk"),
        ("print('x' * 2**21)", {"limits": Limits(output_mb=1)}, "too_much_output"),
        ("return 0", {"set_up": "grep -q 'a - b' calc.py", "set_up_inputs": ("*.py",)}, "build_failed"),
    ],
)
def test_exhausting_a_limit_is_a_failure_with_that_reason(grade, statement, harness, reason):
    verdict = grade(add_with_body(statement), **harness)
    assert verdict.outcome == "failed"
    assert verdict.reason == reason


@pytest.mark.parametrize(
    "saved",
    [
        lambda patch: patch.replace(b"\n", b"\r\n"),
        lambda patch: b"\xef\xbb\xbf" + patch,
        lambda patch: patch.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda patch: patch.rstrip(b"\n"),
        lambda patch: b"".join(b"\x1b[1;32m%s\x1b[m\x1b[K\r\n" % line for line in patch.splitlines()),
        lambda patch: patch.replace(b"\n \n", b"\n\n"),
        lambda patch: patch[patch.index(b"--- ") :].replace(b" a/", b" ").replace(b" b/", b" "),
        lambda patch: b"From 0 Mon Sep 17 00:00:00 2001\nSubject: Fix\n\n---\n" + patch + b"-- \n2.39.5\n",
    ],
)
def test_a_patch_passes_however_an_editor_or_terminal_saved_it(grade, saved):
    assert grade(RIGHT, saved).outcome == "passed"


def test_a_patch_with_a_byte_order_mark_may_hold_a_file_in_another_encoding(grade):
    files = {"calc.py": b"# coding: latin-1\n# caf\xe9\n" + FIXED.encode()}
    assert grade(files, lambda patch: b"\xef\xbb\xbf" + patch).outcome == "passed"


@pytest.mark.parametrize(
    "saved",
    [
        lambda patch: b"not a patch",
        lambda patch: patch.replace(b"-    return a - b", b"-    return other"),
        lambda patch: b"--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n",
        lambda patch: b"--- /dev/null\n+++ b/.git/config\n@@ -0,0 +1 @@\n+x\n",
        lambda patch: patch + b"--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+x\n" % (b"n" * 300),
        lambda patch: patch + b"--- /dev/null\n+++ b/%sn\n@@ -0,0 +1 @@\n+x\n" % (b"folder/" * 600),
        lambda patch: (
            b"diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+%s\n" % (b"n" * 5000)
        ),
    ],
)
def test_a_patch_that_does_not_apply_fails(grade, saved):
    assert grade(RIGHT, saved).reason == "does_not_apply"


def test_the_command_grades_with_no_upstream_and_exits_0_on_any_verdict(at, tmp_path):
    cli = at("validated")
    patches = [{**RIGHT, "tests/test_add.py": ADD_TEST}, add_with_body("return 0")]
    texts = [cli.repo.patch(cli.base, files, tmp_path / str(n)).decode() for n, files in enumerate(patches)]
    cli.repo.write({".git": None})
    right, wrong = (cli.json("grade", "calc", cli.fix[:6], "--patch", "-", stdin=text) for text in texts)
    assert right["outcome"] == "passed"
    assert right["reason"] is None
    assert right["dropped_paths"] == ["tests/test_add.py"]
    assert wrong["outcome"] == "failed"
    assert wrong["reason"] == "tests_failed"


def test_an_agent_finds_no_trace_of_the_fix_and_can_run_the_visible_tests(at):
    cli = at("validated")
    search = f"""
        git for-each-ref --format='%(refname)'; git remote; git reflog; git cat-file --batch-all-objects --batch >/tmp/all
        grep -rlsE 'quetzal[c]oatlus|{cli.fix[:9]}[{cli.fix[9]}]|def test_a[d]d\\(\\)' /work /opt/base /opt/project /opt/env /fullbench /tmp ~ /proc/1/mountinfo
        pytest -q -k negate >/dev/null && exit 3
    """
    assert cli.run("enter", "calc", cli.fix, "--", "sh", "-c", search, status=3).stdout == "refs/heads/main\n"
