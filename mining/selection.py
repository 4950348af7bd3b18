"""The rules that decide whether a commit is eligible to become a task."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from fullbench.util.values import digest_of
from mining import file_roles
from mining.git.history import LogEntry
from mining.models import IneligibleReason, PublicDateOrigin
from sandboxes.recipes.protocol import Recipe

_REVERT_SUBJECT = re.compile(r'Revert "|Reapply "|(?i:revert(\([^)]*\))?!?:)')
_REVERT_TRAILER = re.compile(r"(?m)^This reverts commit [0-9a-f]{7,}")


@dataclass(frozen=True)
class Selection:
    """A commit's eligibility, and the test and code files that it changes."""

    # An IneligibleReason, or empty for an eligible commit. Duplicates are found later, among the eligible ones.
    reason: str
    # The name of the recipe that runs the commit's tests.
    recipe: str
    test_files: list[str]
    code_files: list[str]


def select(entry: LogEntry, recipes: Sequence[Recipe], read: file_roles.ReadChange) -> Selection:
    """Chooses a commit's recipe among `recipes`, sorts its files into tests and code, and decides if it is eligible.

    The first of `recipes` is the source's own. `read` is called only for a language that keeps tests in code files.
    """
    # No file of an oversized commit is read.
    is_oversized = len(entry.files) > recipes[0].max_files
    recipe, tests, code = file_roles.assign_roles(
        entry.files, recipes, (lambda file: (b"", b"")) if is_oversized else read
    )
    return Selection(_ineligible_reason(entry, recipe, tests, code), recipe.name, tests, code)


def shape(entry: LogEntry) -> str:
    """Returns a digest of the paths that a commit changes and of their counts of changed lines.

    Duplicate commits have the same digest, so `git patch-id` is needed only for commits that share one.
    """
    return digest_of(sorted([file.path, *(file.lines or ())] for file in entry.files))


def public_date(entry: LogEntry) -> tuple[date, PublicDateOrigin]:
    """Returns the earlier of a commit's author date and committer date, as a day, and which of the two it is.

    This estimates the first day on which a model could have seen the commit.
    """
    if entry.committed_at.date() < entry.authored_at.date():
        return entry.committed_at.date(), PublicDateOrigin.COMMITTER_DATE
    return entry.authored_at.date(), PublicDateOrigin.AUTHOR_DATE


def _ineligible_reason(entry: LogEntry, recipe: Recipe, tests: list[str], code: list[str]) -> str:
    if len(entry.parents) > 1:
        return IneligibleReason.MERGE
    if not entry.parents:
        return IneligibleReason.ROOT
    if _REVERT_SUBJECT.match(entry.message) or _REVERT_TRAILER.search(entry.message):
        return IneligibleReason.REVERT
    if any(file.lines is None for file in entry.files):
        return IneligibleReason.BINARY
    if any(file.is_submodule for file in entry.files):
        return IneligibleReason.SUBMODULE
    if len(entry.files) > recipe.max_files:
        return IneligibleReason.TOO_MANY_FILES
    if sum(sum(file.lines or ()) for file in entry.files) > recipe.max_lines:
        return IneligibleReason.TOO_MANY_LINES
    if not tests:
        return IneligibleReason.NO_TESTS
    if not code:
        return IneligibleReason.NO_CODE
    return ""
