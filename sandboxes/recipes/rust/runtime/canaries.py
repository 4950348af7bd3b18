"""Adds tests that must fail to the source files under test.

Each canary is compiled beside the file's own tests, with the same `#[test]` and assertion macros. If it is in a test
program, then so is the file. If it fails, then the macros still work. Its name is random and is on no command line, so
code that prints results and exits early cannot report it.
"""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sandboxes.recipes.rust.runtime import upstream

# Tests run in the order of their names, so a canary in a crate's root runs last.
_PREFIX = "zzzzzzzz_"
_FAILING_CALLS = {"assert": "assert!(1 == 2)", "assert_eq": "assert_eq!(1, 2)", "assert_ne": "assert_ne!(1, 1)"}
_IMPORTS_TEST_ATTRIBUTE = re.compile(rb"\buse\s[^;]{0,300}\btest\s*[,;}]")


class Canaries:
    """The canaries of one run. `spellings` has the `spelling_in` upstream's version of each editable file."""

    def __init__(self, spellings: Mapping[str, Sequence[str]]) -> None:
        self._spellings = spellings
        # The file that each canary is in, by the name of its function.
        self._files: dict[str, str] = {}

    def file_of(self, test: str) -> str | None:
        """Returns the file that holds a test if the test is a canary, and otherwise None."""
        return self._files.get(test.rpartition("::")[2])

    @contextmanager
    def added_to(self, paths: Iterable[str], roots: Iterable[str]) -> Iterator[None]:
        """Adds canaries to source files and to crates' root files, for the length of a `with` block.

        Afterwards the files are as they were, with their old times, for the tests that read or build the project.
        """
        is_root = dict.fromkeys(paths, False) | dict.fromkeys(roots, True)
        originals = {path: (Path(path).read_bytes(), os.stat(path)) for path in is_root if os.path.isfile(path)}
        for path, (source, _) in originals.items():
            upstream.write_file(path, source + "".join(self._write(path, source, is_root[path])).encode())
        yield
        for path, (source, status) in originals.items():
            upstream.write_file(path, source)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _write(self, path: str, source: bytes, is_root: bool) -> Iterator[str]:
        """Yields the source of a canary for each standard assertion that a file uses."""
        attribute, macro_path = self._spellings.get(path) or spelling_in(source)
        # The root's canaries stand in for those of the helpers' files.
        usual = ("assert", "assert_eq") if is_root else ()
        calls = [call for macro, call in _FAILING_CALLS.items() if macro in usual or f"{macro}!".encode() in source]
        for call in calls or [_FAILING_CALLS["assert"]]:
            name = _PREFIX + secrets.token_hex(8)
            self._files[name] = path
            yield f"\n#[cfg(test)] #[{attribute}] fn {name}() {{ {macro_path}{call}; }}\n"


def spelling_in(source: bytes) -> tuple[str, str]:
    """Returns how a canary in a file must spell the `test` attribute, and the path to put before an assertion."""
    if b"#![no_implicit_prelude]" in source:
        return "::core::prelude::v1::test", "::core::"
    return "core::prelude::v1::test" if _IMPORTS_TEST_ATTRIBUTE.search(source) else "test", ""
