"""The bytecode that a validation carries from one test run to the next."""

import os
import py_compile
import shutil
from pathlib import Path

import pytest

from sandboxes.recipes.python.runtime import bytecode_cache, runner


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Compiles calc.py, saves its bytecode and deletes that. Returns the cache file and the bytecode's path."""
    monkeypatch.chdir(tmp_path)
    Path("calc.py").write_text("A = 1\n")
    bytecode = Path(py_compile.compile("calc.py", "__pycache__/calc.cpython-312.pyc"))
    bytecode_cache.save(Path("cache"), {})
    shutil.rmtree("__pycache__")
    return Path("cache"), bytecode


def test_bytecode_is_restored_for_the_same_content_with_the_new_time(saved):
    cache, bytecode = saved
    os.utime("calc.py", (5, 5))
    bytecode_cache.restore(cache)
    assert bytecode.read_bytes()[8:12] == (5).to_bytes(4, "little")


def test_bytecode_is_not_restored_for_other_content_of_the_same_size_and_time(saved):
    cache, bytecode = saved
    before = os.stat("calc.py")
    Path("calc.py").write_text("A = 2\n")
    os.utime("calc.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    bytecode_cache.restore(cache)
    assert not bytecode.exists()


@pytest.mark.parametrize(
    ("expression", "marks"),
    [("not slow", ["slow"]), ("not a and not b", ["a", "b"]), ("not a or b", []), ("not (a and b)", []), ("", [])],
)
def test_only_a_mark_that_always_excludes_a_test_is_skipped_early(expression, marks):
    assert runner.excluded_marks(expression) == marks
