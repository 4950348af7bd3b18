"""Looks through all that an agent can read for a copy of the project that has the fix already."""

import glob
import re
from pathlib import PurePosixPath

from benchmarks.tasks.preparation.task_preparer import Prepared
from fullbench.errors import Fault
from fullbench.host.git import decode_path
from sandboxes.protocol import WORK_DIR, Command

_EVERYWHERE = re.compile(rb"""from __future__ |["']use strict|#!|# -\*-|export \{\}""")
_FIND = r"""find /opt /usr /etc /work -type f \( -false "$@" \) -size -4096k -printf '\0%p\0' -exec cat {} \;"""


def copies_of_fix(prepared: Prepared) -> list[str]:
    before, after = prepared.project.before, prepared.project.after
    fixed = [path for path in prepared.code_files if path in after]
    names = {PurePosixPath(path).name for path in fixed}
    wanted = [word for name in sorted(names) for word in ("-o", "-name", glob.escape(name))]
    with prepared.bench.open_agent_sandbox() as box:
        result = box.sandbox.run(Command(["sh", "-c", _FIND, "find", *wanted]))
    if result.stopped:
        raise Fault(f"The search for copies of the fix was stopped at its {result.stopped} limit.")
    fields = result.stdout.split(b"\0")[1:]
    found = {decode_path(path): _lines(content) for path, content in zip(fields[0::2], fields[1::2], strict=False)}
    # Lines that only move between the changed files are not the fix.
    old = set().union(*(_lines(before.get(path, b"")) for path in prepared.code_files))
    return sorted(
        {
            place
            for path in fixed
            for place, lines in found.items()
            if PurePosixPath(place).name == PurePosixPath(path).name
            and place.removeprefix(f"{WORK_DIR}/") not in prepared.code_files
            and _holds_fix(lines, _lines(before.get(path, b"")), _lines(after[path]), old)
        }
    )


def _holds_fix(copy: set[bytes], before: set[bytes], after: set[bytes], old: set[bytes]) -> bool:
    shared = len(copy & after)
    # A line or two can be anyone's, unless they are most of both files.
    if not after or shared * 2 < len(after) or (shared < 5 and shared * 2 < len(copy)):
        return False
    if added := after - old:
        return len(copy & added) * 5 >= len(added) * 4
    return bool(before - after) and len(copy & after) * 10 >= len(after) * 9 and copy.isdisjoint(before - after)


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines() if len(line.strip()) > 3 and not _EVERYWHERE.match(line)}
