"""Finds the one cause to which most of a benchmark's commits are being lost, and the setting that would mend it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.validation.checks import Check, CheckName
from fullbench.jobs.models import JobState
from fullbench.util.text import likely_cause
from sandboxes.workbench.base import CANARY_LOG_NAME

# A cause is common if three quarters of the latest verdicts have it. Fewer than the minimum prove nothing.
MIN_VERDICTS = 8
_MAX_VERDICTS = 20

# How the recipes say that a project needs a toolchain which Fullbench cannot get.
MISSING_TOOLCHAIN = r"^The toolchain .* is not in the conda channel|\bGo \S+ cannot be had|the build needs JDK \d"

# What a cause looks like, and how to mend it. The first pattern that matches is taken.
_REMEDIES = (
    (
        MISSING_TOOLCHAIN,
        "Name another version under `commands: {toolchains: …}`, or ask the operator for a source that has it",
    ),
    (r"\b5432\b|psycopg|asyncpg|postgres", "Start the database with `services: [postgresql]`"),
    (r"\b3306\b|mysql|mariadb", "Start the database with `services: [mysql]`"),
    (r"\b6379\b|redis", "Start it with `services: [redis]`"),
    (
        r"command not found|: not found|executable file not found|shared object|\.h: No such file|pkg-config",
        "Add the Debian package that has it to `packages:`",
    ),
    (
        r"\bE?40[134]\b|No solution found|no matching package|Could not (?:find|resolve) (?:artifact|dependencies)",
        "If the package is in a private registry, name that under `index:`",
    ),
    (
        r"No such file|FileNotFound|ENOENT|No module named|Cannot find module",
        "If a script makes what is missing, run it with `setup:`",
    ),
)
_DEFAULT_REMEDY = "Say how to build and test the project with `commands:`"


@dataclass(frozen=True)
class CommonCause:
    """A line of the logs that explains why most of the latest validations failed."""

    line: str
    lost: int
    validated: int

    @property
    def sentence(self) -> str:
        return f"{self.lost} of the last {self.validated} commits were lost to one cause: {self.line.rstrip('.')}"

    @property
    def remedy(self) -> str:
        """A sentence, without its full stop, that names the setting which is most likely to mend the cause."""
        remedies = (remedy for pattern, remedy in _REMEDIES if re.search(pattern, self.line, re.IGNORECASE))
        return next(remedies, _DEFAULT_REMEDY)


def find_common_cause(benchmark: Benchmark) -> CommonCause | None:
    """Returns the cause to which most of a benchmark's commits are being lost, or None if there is no such cause.

    A benchmark in which most of the verdicts so far are valid has none, whatever the latest ones are.
    """
    # A fork's tasks and imported tasks are fixed, so no setting can mend them.
    if not (benchmark.can.be_mined and benchmark.can.draft_specs):
        return None
    current = Task.objects.in_window(benchmark).values("validation")
    verdicts = Validation.objects.filter(pk__in=current, state=JobState.DONE)
    invalid_count = verdicts.filter(blueprint_digest="").count()
    if not invalid_count or invalid_count * 2 <= verdicts.count():
        return None
    latest = verdicts.order_by("-finished_at", "-pk")[:_MAX_VERDICTS]
    failed_checks = [validation.failed_check for validation in latest]
    return most_common_cause([Check.model_validate(check) if check else None for check in failed_checks])


def most_common_cause(failed_checks: Sequence[Check | None]) -> CommonCause | None:
    """Returns the cause that three quarters of these validations share, given the failed check of each, or None."""
    lines = [_cause_of(check) for check in failed_checks if check and check.is_set_up_failure]
    if len(failed_checks) < MIN_VERDICTS or not lines:
        return None
    [(commonest, lost)] = Counter(map(_without_details, lines)).most_common(1)
    if lost * 4 < len(failed_checks) * 3:
        return None
    line = next(line for line in lines if _without_details(line) == commonest)
    return CommonCause(line, lost, len(failed_checks))


def _cause_of(check: Check) -> str:
    if check.name == CheckName.BUILDS and "\n" not in check.log:
        return check.log or check.summary
    return likely_cause("\n".join(line for line in check.log.splitlines() if CANARY_LOG_NAME not in line))


def _without_details(line: str) -> str:
    """Returns a line of a log without what differs from one commit to the next: numbers, and paths in the work tree."""
    return re.sub(r"/(?:work|tmp)/[^\s:'\"]*|\b0x[0-9a-f]+|\d+", "", line)
