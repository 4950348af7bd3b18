"""Which commits can become tasks. Pure."""

import re
from dataclasses import dataclass
from datetime import date

from fullbench.util.values import digest_of
from mining.git.history import LogEntry
from sandboxes.recipes.protocol import Recipe

_REVERT_SUBJECT = re.compile(r'Revert "|Reapply "|(?i:revert(\([^)]*\))?!?:)')
_REVERT_TRAILER = re.compile(r"(?m)^This reverts commit [0-9a-f]{7,}")


@dataclass(frozen=True)
class Selection:
    # Empty for an eligible commit. Duplicates are found later, among these.
    reason: str
    test_files: list[str]
    code_files: list[str]


def select(entry: LogEntry, recipe: Recipe) -> Selection:
    tests, code = [], []
    for file in entry.files:
        kind = recipe.classify(file.path)
        if kind == "test" and not file.is_deleted:
            tests.append(file.path)
        if kind == "code":
            code.append(file.path)
        elif file.old_path != file.path and recipe.classify(file.old_path) == "code":
            code.append(file.old_path)
    rules = {
        "merge": len(entry.parents) > 1,
        "root": not entry.parents,
        "revert": _REVERT_SUBJECT.match(entry.message) or _REVERT_TRAILER.search(entry.message),
        "binary": any(file.lines is None for file in entry.files),
        "submodule": any(file.is_submodule for file in entry.files),
        "too_many_files": len(entry.files) > recipe.max_files,
        "too_many_lines": sum(sum(file.lines or ()) for file in entry.files) > recipe.max_lines,
        "no_tests": not tests,
        "no_code": not code,
    }
    return Selection(next((reason for reason, applies in rules.items() if applies), ""), tests, code)


def shape(entry: LogEntry) -> str:
    """Commits of different shapes cannot be the same patch, which spares most of them a patch id."""
    return digest_of(sorted([file.path, *(file.lines or ())] for file in entry.files))


def public_date(entry: LogEntry) -> tuple[date, str]:
    """The earliest day on which a model could have seen the change, and where that comes from."""
    if entry.committed_at.date() < entry.authored_at.date():
        return entry.committed_at.date(), "committer_date"
    return entry.authored_at.date(), "author_date"
