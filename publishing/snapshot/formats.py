"""Format 1 of a snapshot and of a contribution: everything that is needed to render and recompute a page.

Signed documents are kept for ever, so a field may be added, with a default, but never changed or removed. They hold no
floats. The classes' docstrings are published in the JSON Schema.
"""

import operator
from datetime import date, datetime
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

from pydantic import Field

from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.runs.versions.task_selection import Exclusion
from benchmarks.scoring import Rules
from benchmarks.scoring.inputs import ScoredTask
from benchmarks.scoring.results import Results
from fullbench.util.values import Value

FORMAT = 1


def format_timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def contribution_ref(digest: str) -> str:
    """Returns a contribution's public id. It is the start of its digest, so a reader of the log can find it."""
    return digest[:16]


class PageFacts(Value):
    """The page's address, and the creator's own title and description."""

    address: str
    title: str
    description: str


class CreatorFacts(Value):
    """The creator's public profile at the time of signing."""

    handle: str
    name: str
    link: str


class OperatorFacts(Value):
    """The operator of the site that made the measurements."""

    name: str
    is_creator: bool


class SourceFacts(Value):
    """The repository, the window of its history, and the rules that chose the eligible commits."""

    repository: str
    recipe: str
    since: date
    until: date
    most_files: int
    most_lines: int
    commits: int
    # The number of commits that were not eligible, by reason.
    ineligible: dict[str, int]
    licence: str = ""
    # The creator's own settings for building and testing, with the keys of the YAML file.
    settings: dict[str, Any] = Field(default_factory=dict, exclude_if=operator.not_)


class VerifierFacts(Value):
    """A command that runs hidden tests, with its time limit and the number of tasks that use it."""

    command: tuple[str, ...]
    seconds: int
    tasks: int


class VersionFacts(Value):
    """The frozen version, with every eligible commit that it leaves out."""

    number: int
    frozen_at: str
    agent_seconds: int
    exclusions: tuple[Exclusion, ...]
    # Exclusions and spec edits that were made after the tasks had first been run.
    late_exclusions: int
    late_edits: int
    verifiers: tuple[VerifierFacts, ...] = ()


class TaskFacts(ScoredTask):
    """One task: its commit, its statement and the number of its deciding tests."""

    # The SHA-256 of its definition, a blob of trees, hidden files, lock, commands, limits and deciding tests.
    digest: str
    commit: str
    public_date_origin: str
    statement: str
    statement_origin: str
    fail_to_pass: int
    pass_to_pass: int
    strength: int | None
    # Its grade when it was frozen: "sound" or "doubtful". It is left out for a task that was not audited.
    grade: str = Field(default="", exclude_if=operator.not_)

    @property
    def title(self) -> str:
        return self.statement.partition("\n")[0].lstrip("# ")


class RunFacts(Value):
    """A disclosed run, which may be on any version of the creator's benchmark."""

    version: int
    number: int
    started_at: str
    finished_at: str | None
    entrants: tuple[str, ...]
    scheduled: int
    valid: int
    # For each of `entrants`: the number of attempts that passed, and the number that were valid.
    tallies: tuple[tuple[int, int], ...] = ()

    @property
    def results(self) -> list[str]:
        """Each entrant's name with its tally, as a page lists them."""
        scores = [f": {passed} passed of {valid}" for passed, valid in self.tallies]
        return [name + score for name, score in zip_longest(self.entrants, scores, fillvalue="")]


class SignedResults(Value):
    """The fields that every signed leaderboard has."""

    format: Literal[1]
    scoring_rules: Rules
    origin: str
    demo: bool
    published_at: str
    fullbench_version: str
    creator: CreatorFacts
    operator: OperatorFacts
    entrants: tuple[RecordedEntrant, ...]
    results: Results


class Measurement(SignedResults):
    """The fields of results on one repository: a publication's snapshot, a contribution or a suite's member."""

    source: SourceFacts
    tasks: tuple[TaskFacts, ...]
    # Every run that the workspace has made on this repository, in any version. Private runs are only counted.
    runs: tuple[RunFacts, ...]
    private_runs: int

    @cached_property
    def blobs(self) -> frozenset[str]:
        """The SHA-256 digests of the files that the document names: task definitions and patches."""
        patches = (attempt.patch for entrant in self.entrants for attempt in entrant.attempts)
        return frozenset([*(task.digest for task in self.tasks), *filter(None, patches)])


class Snapshot(Measurement):
    """A published version: its tasks, every attempt, and the leaderboard that follows from them."""

    kind: Literal["publication"]
    small_sample: bool
    page: PageFacts
    version: VersionFacts
    # A constant of format 1. Every snapshot must be in its site's log.
    logged: Literal[True] = True

    @property
    def name(self) -> str:
        return f"{self.page.title}, version {self.version.number}"

    @property
    def address(self) -> str:
        return self.page.address

    @property
    def version_number(self) -> int:
        return self.version.number


class Attachment(Value):
    """The published snapshot that a contribution is attached to."""

    address: str
    version: int
    digest: str


class ContributionSnapshot(Measurement):
    """Another workspace's results on a page's tasks.

    `creator` is the contributor. The source, the tasks and the choice of headline tasks are the page's.
    """

    kind: Literal["contribution"]
    attached_to: Attachment
    # The number of the contributed version, as `runs` gives it.
    fork_version: int

    @property
    def name(self) -> str:
        return f"@{self.creator.handle}'s contribution to {self.address}, version {self.version_number}"

    @property
    def address(self) -> str:
        return self.attached_to.address

    @property
    def version_number(self) -> int:
        return self.attached_to.version
