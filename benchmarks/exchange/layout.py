"""The layout of a task folder that Fullbench exported, and the digests by which an import sees that it is unchanged.

task.toml, instruction.md  the task's settings and its prompt
environment/               a Dockerfile and its context, which holds the base tree
tests/                     the verifier, the hidden tests and the manifest
solution/                  the reference patch, and a script that applies it
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from benchmarks.exchange import task_files
from benchmarks.exchange.task_files import Files
from benchmarks.tasks.definitions import Blueprint
from fullbench.util.values import Value, digest_of

MANIFEST = "tests/fullbench.json"
BASE_TREE = "environment/task/tree.tar.gz"
HIDDEN_PATCH = "tests/hidden.patch"
REFERENCE_PATCH = "solution/fix.patch"
# The manifest's digest covers these folders.
SEALED_FOLDERS = ("environment/", "tests/", "solution/")
# The folder in the work tree that holds the tests of a task that was written for Harbor. /tests is a link to it.
HARBOR_TESTS_DIR = ".harbor-tests"
# What browsing a folder, or running its scripts, leaves in it.
_STRAY_FILE = re.compile(r"/__pycache__/|/(\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*)$")
_SEALED_FIELDS = ("patch", "test_patch", "problem_statement", "FAIL_TO_PASS", "PASS_TO_PASS")


class Manifest(Value):
    """The file in an exported task from which an import rebuilds exactly the same task."""

    blueprint: Blueprint
    # The folder's `sealed_digest`. If that differs, someone has changed the task.
    digest: str
    date: datetime


def sealed_digest(files: Files) -> str:
    """Returns the digest of the files in an exported task that must not change, by which an import detects edits.

    It leaves out instruction.md, task.toml, the manifest, and stray files whose names match _STRAY_FILE.
    """
    sealed = {
        path: file
        for path, file in files.items()
        if path.startswith(SEALED_FOLDERS) and path != MANIFEST and not _STRAY_FILE.search(path)
    }
    return task_files.digest(sealed)


def row_digest(row: Mapping[str, Any]) -> str:
    """Returns the digest of the fields of an exported SWE-bench row that must agree with the task's folder."""
    return digest_of([row[name] for name in _SEALED_FIELDS])


def slug(name: str) -> str:
    """Returns the name in lower-case letters, digits and dashes, as Docker, Harbor and BenchFlow require."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "task"
