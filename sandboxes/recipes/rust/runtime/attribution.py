"""Works out which source file each test in a test program comes from, and gives the test its id."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from sandboxes.recipes.rust.runtime import inline_tests, items
from sandboxes.recipes.rust.runtime.canaries import Canaries
from sandboxes.recipes.rust.runtime.modules import Module
from sandboxes.recipes.rust.runtime.targets import Target


def identify_tests(
    target: Target, tests: Sequence[str], canaries: Canaries, files: Mapping[str, str]
) -> dict[str, str]:
    """Returns the id of each of a program's `tests` that is in one of `files`, by the test's name in the program.

    `files` has the path to report for each file that is being tested. A test counts only if its file's canary is in
    the same module, and a patch could not have edited it.
    """
    compiled = {(_module_path(test), canaries.file_of(test)) for test in tests}
    # Several files may be the same module under different conditions. The one that was compiled comes last.
    ordered = sorted(target.modules, key=lambda module: (module.path, module.file) in compiled)
    modules = {module.path: module for module in ordered}
    ids = {}
    for test in tests:
        path = _module_path(test)
        prefixes = (path[:length] for length in range(len(path), -1, -1))
        module = next((modules[prefix] for prefix in prefixes if prefix in modules), None)
        if not module or canaries.file_of(test) or (module.path, module.file) not in compiled:
            continue
        if module.file in files and (target.kind == "test" or module.is_test or _is_inline_test(test, module)):
            ids[test] = make_id(target, module.file, files[module.file], test)
    return ids


def make_id(target: Target, file: str, reported_file: str, test: str) -> str:
    """Returns a test's id, FILE::NAME. The target is added wherever the file could belong to several."""
    stem = os.path.splitext(os.path.basename(file))[0]
    is_own_file = target.kind == "lib" or (file == target.root and stem in (target.name, "main"))
    return f"{reported_file}::{test}" if is_own_file else f"{reported_file}::{test} ({target.kind} {target.name})"


def _module_path(test: str) -> tuple[str, ...]:
    return tuple(part.removeprefix("r#") for part in test.split("::")[:-1])


def _is_inline_test(test: str, module: Module) -> bool:
    """Tells whether a test in a file of code comes from a test item, and not from a macro that a patch may edit."""
    words = _words_of_test_items(module.file)
    if words is None:
        return True
    names = [name.removeprefix("r#") for name in test.split("::")[len(module.path) :]]
    return any(names[depth] in words.get(tuple(names[:depth]), ()) for depth in range(len(names)))


@cache
def _words_of_test_items(path: str) -> dict[tuple[str, ...], set[str]] | None:
    """Returns the words in a file's test items, by the inline modules around them, or None if it is all tests."""
    source = Path(path).read_bytes()
    if items.parse(source).is_test:
        return None
    words: dict[tuple[str, ...], set[str]] = {}
    for test in inline_tests.find_tests(source):
        scope = tuple(opening.rpartition(" ")[2] for opening in test.scopes)
        words.setdefault(scope, set()).update(re.findall(r"\w+", test.text))
    return words
