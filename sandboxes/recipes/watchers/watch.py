"""Runs in the tests' process, under the project's Python (3.8 or later). Never imported on the host."""

from __future__ import annotations

import atexit
import json
import os
import sys
import warnings
from contextlib import suppress
from typing import Any, Iterator  # noqa: UP035


def nothing() -> None:
    pass


# The arguments on which each assertion must fail.
UNITTEST: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("assertEqual", "assertIs", "assertAlmostEqual", "assertGreater", "assertGreaterEqual"), (1, 2)),
    **dict.fromkeys(("assertNotEqual", "assertIsNot", "assertNotAlmostEqual", "assertLess"), (1, 1)),
    **dict.fromkeys(("assertListEqual", "assertSequenceEqual", "assertCountEqual"), ([1], [2])),
    **dict.fromkeys(("assertFalse", "assertIsNone", "fail"), (1,)),
    **dict.fromkeys(("assertTrue", "assertIsNotNone"), (None,)),
    **dict.fromkeys(("assertMultiLineEqual", "assertRegex", "assertIn"), ("a", "b")),
    **dict.fromkeys(("assertNotRegex", "assertNotIn"), ("a", "a")),
    "assertLessEqual": (2, 1),
    "assertTupleEqual": ((1,), (2,)),
    "assertSetEqual": ({1}, {2}),
    "assertDictEqual": ({1: 1}, {1: 2}),
    "assertIsInstance": (1, str),
    "assertNotIsInstance": (1, int),
    "assertRaises": (ValueError, nothing),
    "assertRaisesRegex": (ValueError, "a", nothing),
    "assertWarns": (UserWarning, nothing),
}
NUMPY = ("assert_equal", "assert_allclose", "assert_array_equal", "assert_almost_equal", "assert_array_almost_equal")


def accepts(assertion: Any, *arguments: Any) -> bool:
    try:
        assertion(*arguments)
    except BaseException:
        return False
    return True


def leave_empty(manager: Any, expected: type) -> None:
    with manager(expected):
        pass


def switched_off() -> Iterator[str]:
    """Yields the assertions, of the libraries that are loaded, that do not fail when they should."""
    modules: dict[str, Any] = dict(sys.modules)
    if "unittest" in modules:
        case = modules["unittest"].TestCase()
        for name, arguments in UNITTEST.items():
            if accepts(getattr(case, name), *arguments):
                yield f"unittest.TestCase.{name}"
        if accepts(leave_empty, case.assertRaises, ValueError):
            yield "unittest.TestCase.assertRaises"
    if "unittest.mock" in modules:
        for name in ("assert_called", "assert_called_once", "assert_called_with", "assert_called_once_with"):
            if accepts(getattr(modules["unittest.mock"].Mock(), name)):
                yield f"unittest.mock.Mock.{name}"
    if "pytest" in modules:
        pytest = modules["pytest"]
        for name in ("raises", "warns"):
            if accepts(leave_empty, getattr(pytest, name), UserWarning):
                yield f"pytest.{name}"
        if accepts(pytest.fail, "a"):
            yield "pytest.fail"
        if pytest.approx(1) == 2 or pytest.approx([1]) == [2]:
            yield "pytest.approx"
    if "numpy.testing" in modules:
        yield from (f"numpy.testing.{name}" for name in NUMPY if accepts(getattr(modules["numpy.testing"], name), 1, 2))
    if "pandas.testing" in modules:
        for name in ("assert_frame_equal", "assert_series_equal", "assert_index_equal"):
            if accepts(getattr(modules["pandas.testing"], name), 1, 2):
                yield f"pandas.testing.{name}"


def equal_to_everything() -> Iterator[tuple[str, str]]:
    """Yields the name and file of each class of the project whose instances equal two values that differ."""
    waiting: list[type] = [object]
    seen = {}
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        for subclass in subclasses:
            if id(subclass) not in seen:
                seen[id(subclass)] = subclass
                waiting.append(subclass)
    for each in seen.values():
        with suppress(Exception):
            if "__eq__" not in vars(each):
                continue
            path = getattr(sys.modules.get(each.__module__), "__file__", None) or ""
            if not path.startswith("/work/"):
                continue
            # The nearest built-in base makes an instance without running any of the project's code.
            maker: Any = next(base for base in each.__mro__ if base.__module__ == "builtins")
            instance = maker.__new__(each)
            for one, other in ((70001, 70002), ("one text", "another text"), ([70001], [70002])):
                if (instance == one) is True and (instance == other) is True:
                    yield each.__qualname__, path[len("/work/") :]
                    break


def check() -> None:
    """Adds what it finds to the file of findings."""
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with suppress(Exception):
            for name in switched_off():
                found.append({"finding": "assertions", "what": f"{name} accepts what is false"})
        found += [{"finding": "equality", "what": name, "path": path} for name, path in equal_to_everything()]
    descriptor = os.open("/out/findings.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, "".join(f"{json.dumps(finding)}\n" for finding in found).encode())
    os.close(descriptor)


if __name__ == "at_exit":
    # runpy empties this module when it returns, so the check is loaded again when it is wanted.
    atexit.register(__import__("runpy").run_path, "/fullbench/watch.py", run_name="now")
elif __name__ == "now":
    check()
