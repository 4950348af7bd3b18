"""A task from another runner, as it is read and as it is built, and the helpers that every format shares."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from benchmarks.exchange.task_files import File, Files
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.specs.statement_text import MAX_SPEC_CHARACTERS
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import DELETED, Change, encode_path
from fullbench.util.text import sanitize
from sandboxes.recipes.protocol import FileKind, Recipe
from sandboxes.workbench.git_trees import TreeStore

MAX_TASKS = 5000
NEEDS_DOCKER = "It needs a Docker engine, to build its image."
NEEDS_LARGE_SANDBOX = "It needs the large sandbox, which imports do not get."


class UnmetNeeds(Exception):
    """Raised when a task to import needs something that Fullbench cannot give. Each argument describes one need."""


@dataclass(frozen=True)
class BuiltTask:
    """An imported task after it has been built: its statement, and the ids of its git trees before and after the fix.

    The trees are kept in the TreeStore that was used to build the task.
    """

    statement: str
    # The tree before the fix, and the tree with the fix and the hidden tests.
    base: str
    solved: str
    test_files: list[str]
    # If None, validation has the recipe find how the task is built and which tests decide it.
    blueprint: Blueprint | None = None
    recipe: str = ""
    date: datetime = datetime(2000, 1, 1, tzinfo=UTC)
    # The project's version, for a build that would take it from a git tag.
    version: str = ""


@dataclass(frozen=True)
class ExternalTask:
    """A Harbor, BenchFlow or SWE-bench task to import, which has been read and checked but not yet built."""

    name: str
    digest: str
    # Builds the task, which may run things in sandboxes. Raises UnmetNeeds.
    build: Callable[[TreeStore], BuiltTask]
    # Is given the log of a failed validation, and returns what that suggests the task needs.
    explain_failure: Callable[[str], list[str]] = lambda log: []
    # The tests that, according to the task's file, fail before the fix and pass after it.
    declared_fail_to_pass: list[str] = field(default_factory=list)
    # Why the task may not be imported. It can still be compared with another.
    refusal: Refusal | None = None
    # What its files show that it needs, before anything is built.
    predicted_needs: list[str] = field(default_factory=list)
    needs_docker: bool = False


def require_task_limit(count: int, dataset_name: str) -> None:
    """Refuses a dataset that has more tasks than one import takes."""
    if count > MAX_TASKS:
        raise Refusal(Code.TOO_MANY_TASKS, f"{dataset_name} has over {MAX_TASKS:,} tasks.", "Import it in parts.")


def without_duplicates(tasks: list[ExternalTask], dataset_name: str) -> list[ExternalTask]:
    """Returns the tasks to import with repeats removed. Refuses if two differing tasks share a name, ignoring case."""
    by_name: dict[str, ExternalTask] = {}
    for task in tasks:
        if by_name.setdefault(task.name.lower(), task).digest != task.digest:
            raise Refusal(Code.BAD_TASK, f"{dataset_name} has two different tasks named {task.name}.")
    return list(by_name.values())


def clean_statement(text: str) -> str:
    """Returns an imported task's instruction, sanitised and trimmed. Raises UnmetNeeds if it is empty or too long."""
    statement = sanitize(text).strip()
    if not statement or len(statement) > MAX_SPEC_CHARACTERS:
        raise UnmetNeeds(f"It needs an instruction, of up to {MAX_SPEC_CHARACTERS:,} characters.")
    return statement


def test_files_among(changes: Iterable[Change], recipe: Recipe) -> list[str]:
    """Returns the paths of the test files that the changes add or edit."""
    paths = [change.path for change in changes if change.mode != DELETED]
    return [path for path in paths if recipe.classify(path) == FileKind.TEST]


def write_tree(trees: TreeStore, files: Files, base: str = "") -> str:
    """Stores the files as a git tree, on top of the tree `base` if one is given, and returns the new tree's id."""
    for path in files:
        if any(part.lower().rstrip(". ") in (".git", "git~1") for part in path.split("/")):
            raise Refusal(Code.UNSAFE_PATH, f"The path {path[:200]} is git's own.")
    stream = [b"commit refs/made\ncommitter A <a> 0 +0000\ndata 0\ndeleteall\n"]
    if base:
        stream.append(b'M 040000 %s ""\n' % base.encode())
    stream += [_fast_import_entry(path, file) for path, file in files.items()]
    trees.run("fast-import", "--quiet", "--force", stdin=b"".join(stream))
    return trees.text("rev-parse", "refs/made^{tree}")


def _fast_import_entry(path: str, file: File) -> bytes:
    quoted = b"".join(b"\\%03o" % byte for byte in encode_path(path))
    return b'M %s inline "%s"\ndata %d\n%s\n' % (file.mode.encode(), quoted, len(file.content), file.content)
