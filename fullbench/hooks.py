"""The extension points through which a lower app calls a higher one without importing it.

Each app appends its functions to these lists in `AppConfig.ready`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """The result of one check, which `fullbench doctor` prints as one line."""

    group: Literal["settings", "backends", "recipes", "egress", "provider"]
    name: str
    ok: bool
    detail: str
    # What to do if the check failed.
    fix: str = ""
    # False if Fullbench can work without this, so that a failure does not fail `doctor`.
    needed: bool = True


class StepState(StrEnum):
    """The state of one step in building a benchmark."""

    WAITING = "waiting"
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class Step:
    """The progress of one step in building a benchmark, such as mining or validation."""

    name: str
    state: StepState
    summary: str
    command: str = ""
    done: int = 0
    total: int = 0
    url: str = ""
    # For the browser: the page on which the step is taken, and what to do there.
    page: str = ""
    advice: str = ""
    seconds_left: float | None = None
    # True if work on the earlier steps would be wasted until this one is done.
    comes_first: bool = False


# Checks

# The checks that `fullbench doctor` runs.
doctor_checks: list[Callable[[], Iterable[Finding]]] = []

# Each takes a provider's name and a model, which may be empty, and tries them for `fullbench doctor --provider`.
provider_checks: list[Callable[[str, str], Iterable[Finding]]] = []

# Each compares one of the site's keys with what the database knows of it, and yields only failures.
secret_checks: list[Callable[[], Iterable[Finding]]] = []

# Workers and cleanup

# Called by each sweep, about once a minute, to queue or delete whatever has come due.
on_sweep: list[Callable[[], None]] = []

# Called on every host about twice a minute, to remove from its cache what has been deleted from the database.
cache_erasers: list[Callable[[], None]] = []

# Called after a host has pruned its cache, to remove any copies of the pruned entries that are kept elsewhere.
after_cache_pruning: list[Callable[[], None]] = []

# Each names what this machine can run, for the operator's list of workers.
worker_abilities: list[Callable[[], Iterable[str]]] = []

# Backups

# Each yields the digests of the stored files that an app's rows refer to.
stored_files: list[Callable[[], Iterable[str]]] = []

# Called after a restore, with the path of the data folder that the backup was taken from.
on_restore: list[Callable[[str], None]] = []

# Benchmarks and their pages

# Each takes a benchmark, and returns one of the steps that follow its run.
later_steps: list[Callable[[Any], Step]] = []

# The sections that a higher app adds to a page, by the name of their place. Each takes the page and returns HTML.
panels: defaultdict[str, list[Callable[[Any], str]]] = defaultdict(list)

# Extra tabs of a workspace's settings, each as its title and the name of its URL.
settings_pages: list[tuple[str, str]] = []

# Each takes a version and its entrants' names, and yields warnings to show before money is spent on a run.
run_warnings: list[Callable[[Any, Sequence[str]], Iterable[str]]] = []

# Called with a new catalogue entry, in the transaction in which staff add it.
on_new_model: list[Callable[[Any], None]] = []

# Each takes a version whose ranking was changed, and returns a note on what still shows the old one, or "".
after_unranking: list[Callable[[Any], str]] = []

# Personal data

# Each takes a user, and returns an app's sections of that person's data export.
account_data: list[Callable[[Any], dict[str, Any]]] = []

# Each takes a workspace, and returns an app's sections of its primary owner's data export.
workspace_data: list[Callable[[Any], dict[str, Any]]] = []

# Each takes the primary owner's `Member`, and erases an app's part of the workspace. The top app is called first.
on_workspace_deletion: list[Callable[[Any], None]] = []

# Each takes a user who still has their email addresses, and erases an app's part of the account.
on_account_deletion: list[Callable[[Any], None]] = []


def collect_run_warnings(version: Any, entrants: Sequence[str]) -> list[str]:
    """Returns every app's warnings about running these entrants on the version."""
    return [warning for find_warnings in run_warnings for warning in find_warnings(version, entrants)]


def referenced_digests() -> set[str]:
    """Returns the digest of every stored file that a row of any app refers to."""
    return {digest for list_digests in stored_files for digest in list_digests()}
