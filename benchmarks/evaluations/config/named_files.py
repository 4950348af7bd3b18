"""Finds values in an evaluation that name a file on the user's machine, which an agent's sandbox would not have."""

import posixpath
import re
from collections.abc import Sequence

from benchmarks.tasks import git_objects
from benchmarks.tasks.models import Task
from sandboxes.protocol import WORK_DIR

_FILE_SUFFIX = r"\.(?:jsonc?|toml|ya?ml|mdc?|markdown|txt|rst|[cm]?js|ts|py|sh|pem)"
_PATH = re.compile(rf"(?i)(?:~|\.\.?|[a-z]:|/home|/users|/root)[/\\]\S*|[\w./\\-]+{_FILE_SUFFIX}")
# The ways in detail other programs are told to include a file.
_INCLUSION = re.compile(r"@|file:(?://)?|\$\(cat |\{file:")
# These are in every sandbox, or can be written to there.
_SANDBOX_FOLDERS = ("/bin/", "/etc/", "/home/agent/", "/opt/", "/out/", "/tmp/", "/usr/")


def parse_file_name(value: str) -> str:
    """Returns the path that a value in an evaluation's file consists of, or an empty string if it is not a file's path.

    It goes by the text's form alone, and does not look on disk. A wrapper such as `@`, `file:` or `$(cat ...)` is
    removed.
    """
    path = value.strip()
    if inclusion := _INCLUSION.match(path):
        path = path[inclusion.end() :].rstrip(")}")
    return path if _PATH.fullmatch(path) else ""


def problem_with_option(name: str, value: str, tasks: Sequence[Task]) -> str:
    """Returns an error message if a client option's value names a file that the client could not read or use.

    That is so if the file is missing from a task's sandbox, or if the option takes a prompt's text. Otherwise it
    returns an empty string.
    """
    path = parse_file_name(value)
    if not path or path.startswith(_SANDBOX_FOLDERS):
        return ""
    if re.search(r"(?i)(prompt|instructions)$", name):
        return f"This gives the tool the name `{path[:80]}`, and not what that file says. Paste its text here."
    relative_path = posixpath.normpath(path.removeprefix(f"{WORK_DIR}/"))
    task_without_file = next((task for task in tasks if not _starts_with_file(task, relative_path)), None)
    if tasks and not task_without_file:
        return ""
    detail = "No task that is ready has it."
    if task_without_file:
        detail = f"The task {task_without_file} starts without it."
    advice = "Give the file's content as the value, in quotes, or as options of their own."
    return f"`{path[:80]}` is a file, and an agent's sandbox holds only its task's files. {detail} {advice}"


def _starts_with_file(task: Task, path: str) -> bool:
    assert task.validation
    with (
        git_objects.open_packs(task.validation.packs) as trees,
        trees.files(task.validation.blueprint().base_tree) as files,
    ):
        return path in files or any(file.startswith(f"{path}/") for file in files)
