"""A task on its way in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from benchmarks.exchange.task_files import File, Files
from benchmarks.tasks.definitions import Blueprint
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import encode_path
from sandboxes.workbench.git_trees import TreeStore

NEEDS_DOCKER = "It needs a Docker engine, to build its image."


class UnmetNeeds(Exception):
    """What a task needs and Fullbench cannot give. Each argument is a sentence."""


@dataclass(frozen=True)
class BuiltTask:
    """Its trees are in the repository that it was made in."""

    statement: str
    base: str
    solved: str
    test_files: list[str]
    # With none, its recipe finds how it is built and which tests decide.
    blueprint: Blueprint | None = None
    recipe: str = ""
    date: datetime = datetime(2000, 1, 1, tzinfo=UTC)
    # The project's, for one that takes it from git.
    version: str = ""


@dataclass(frozen=True)
class ExternalTask:
    name: str
    digest: str
    # It may build and run things, in sandboxes. Raises Needs.
    make: Callable[[TreeStore], BuiltTask]
    # Given why it was invalid: what that may mean that it needs.
    explain_failure: Callable[[str], list[str]] = lambda log: []
    # The tests that its file says the fix mends.
    declared_fail_to_pass: list[str] = field(default_factory=list)
    # Why it may not be imported, though it can be compared with another.
    refusal: Refusal | None = None
    # What its files show that it needs, before anything is built.
    predicted_needs: list[str] = field(default_factory=list)
    needs_docker: bool = False


def tree_of(trees: TreeStore, files: Files, base: str = "") -> str:
    """Those files, over that tree if one is given."""
    for path in files:
        if any(part.lower().rstrip(". ") in (".git", "git~1") for part in path.split("/")):
            raise Refusal(Code.UNSAFE_PATH, f"The path {path[:200]} is git's own.")
    stream = [b"commit refs/made\ncommitter A <a> 0 +0000\ndata 0\ndeleteall\n"]
    stream += [b'M 040000 %s ""\n' % base.encode()] if base else []
    stream += [_entry(path, file) for path, file in files.items()]
    trees.run("fast-import", "--quiet", "--force", stdin=b"".join(stream))
    return trees.text("rev-parse", "refs/made^{tree}")


def _entry(path: str, file: File) -> bytes:
    quoted = b"".join(b"\\%03o" % byte for byte in encode_path(path))
    return b'M %s inline "%s"\ndata %d\n%s\n' % (file.mode.encode(), quoted, len(file.content), file.content)
