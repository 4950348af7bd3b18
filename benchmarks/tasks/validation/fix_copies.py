"""Searches all that an agent can read for a copy of the project that has the fix, such as an installed release."""

import glob
import re
from pathlib import PurePosixPath

from benchmarks.tasks.preparation.task_preparer import PreparedTask
from fullbench.errors import Fault
from fullbench.host.git import decode_path
from sandboxes.protocol import WORK_DIR, Command

# Lines that any file may have.
_BOILERPLATE = re.compile(rb"""from __future__ |["']use strict|#!|# -\*-|export \{\}""")
_FIND_SCRIPT = r"""find /opt /usr /etc /work -type f \( -false "$@" \) -size -4096k -printf '\0%p\0' -exec cat {} \;"""


def find_copies(task: PreparedTask) -> list[str]:
    """Returns the paths of files in an agent's sandbox that contain the task's fix, such as an installed release.

    Only files with the same name as a file that the fix changes are checked.
    """
    before, after = task.project.before, task.project.after
    fixed_paths = [path for path in task.code_files if path in after]
    candidates = _read_files_named(task, {PurePosixPath(path).name for path in fixed_paths})
    # Lines that only move between the changed files are not the fix.
    all_old_lines = {line for path in task.code_files for line in _lines(before.get(path, b""))}
    copies = set()
    for path in fixed_paths:
        for candidate, lines in candidates.items():
            is_namesake = PurePosixPath(candidate).name == PurePosixPath(path).name
            if not is_namesake or candidate.removeprefix(f"{WORK_DIR}/") in task.code_files:
                continue
            if _holds_fix(lines, _lines(before.get(path, b"")), _lines(after[path]), all_old_lines):
                copies.add(candidate)
    return sorted(copies)


def _read_files_named(task: PreparedTask, names: set[str]) -> dict[str, set[bytes]]:
    """Finds the files in an agent's sandbox with a name in `names`, and returns each file's lines by its path."""
    name_tests = [word for name in sorted(names) for word in ("-o", "-name", glob.escape(name))]
    with task.bench.open_agent_sandbox() as agent:
        result = agent.sandbox.run(Command(["sh", "-c", _FIND_SCRIPT, "find", *name_tests]))
    if result.stopped:
        raise Fault(f"The search for copies of the fix was stopped at its {result.stopped} limit.")
    fields = result.stdout.split(b"\0")[1:]
    return {decode_path(path): _lines(content) for path, content in zip(fields[0::2], fields[1::2], strict=False)}


def _holds_fix(copy: set[bytes], before: set[bytes], after: set[bytes], all_old_lines: set[bytes]) -> bool:
    """Tells whether `copy`, a file in the agent's sandbox, is a version of a project file that already has the fix.

    `before` and `after` are the project file without and with the fix. Each file is given as the set of its lines.
    `all_old_lines` has the lines of every file that the fix changes, as they were before it. The match need not be
    exact: four fifths of the added lines are enough.
    """
    shared = len(copy & after)
    # A line or two can be anyone's, unless they are most of both files.
    if not after or shared * 2 < len(after) or (shared < 5 and shared * 2 < len(copy)):
        return False
    if added := after - all_old_lines:
        # The copy has four fifths of the added lines.
        return len(copy & added) * 5 >= len(added) * 4
    # The fix only removes lines. The copy has none of them, and nine tenths of the rest.
    removed = before - after
    return bool(removed) and copy.isdisjoint(removed) and shared * 10 >= len(after) * 9


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines() if len(line.strip()) > 3 and not _BOILERPLATE.match(line)}
