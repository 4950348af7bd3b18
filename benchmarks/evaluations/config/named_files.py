"""Finding values in an evaluation that name a file. An agent's sandbox has no file but those of its task."""

import posixpath
import re
from collections.abc import Sequence

from benchmarks.tasks import git_objects
from benchmarks.tasks.models import Task
from sandboxes.protocol import WORK_DIR

_FILE_SUFFIX = r"\.(?:jsonc?|toml|ya?ml|mdc?|markdown|txt|rst|[cm]?js|ts|py|sh|pem)"
_PATH = re.compile(rf"(?i)(?:~|\.\.?|[a-z]:|/home|/users|/root)[/\\]\S*|[\w./\\-]+{_FILE_SUFFIX}")
# The ways in which other programs are told to include a file.
_INCLUSION = re.compile(r"@|file:(?://)?|\$\(cat |\{file:")
# These are in every sandbox, or can be written to there.
_SANDBOX_FOLDERS = ("/bin/", "/etc/", "/home/agent/", "/opt/", "/out/", "/tmp/", "/usr/")


def file_named_by(value: str) -> str:
    """Returns the file's path if the whole value is one, and otherwise an empty string."""
    path = value.strip()
    if inclusion := _INCLUSION.match(path):
        path = path[inclusion.end() :].rstrip(")}")
    return path if _PATH.fullmatch(path) else ""


def problem_with_option(name: str, value: str, tasks: Sequence[Task]) -> str:
    """Returns why an option's value would not reach the tool as was meant, or an empty string if it would."""
    path = file_named_by(value)
    if not path or path.startswith(_SANDBOX_FOLDERS):
        return ""
    if re.search(r"(?i)(prompt|instructions)$", name):
        return f"This gives the tool the name `{path[:80]}`, and not what that file says. Paste its text here."
    in_tree = posixpath.normpath(path.removeprefix(f"{WORK_DIR}/"))
    lacking = next((task for task in tasks if not _starts_with_file(task, in_tree)), None)
    if tasks and not lacking:
        return ""
    which = f"The task {lacking} starts without it." if lacking else "No task that is ready has it."
    advice = "Give the file's content as the value, in quotes, or as options of their own."
    return f"`{path[:80]}` is a file, and an agent's sandbox holds only its task's files. {which} {advice}"


def _starts_with_file(task: Task, path: str) -> bool:
    assert task.validation
    with (
        git_objects.open_packs(task.validation.packs) as trees,
        trees.files(task.validation.blueprint().base_tree) as files,
    ):
        return path in files or any(each.startswith(f"{path}/") for each in files)
