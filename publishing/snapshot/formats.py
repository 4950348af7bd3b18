"""Format 1 of a snapshot: all that is needed to draw and recompute a page. It holds no floats.

Snapshots are kept for good. A field may be added, with a default; none may change or go.
"""

from datetime import date, datetime
from functools import cached_property
from itertools import zip_longest
from typing import Literal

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
    """A contribution's id. It comes from its digest, so whoever reads the log can find it."""
    return digest[:16]


class PageFacts(Value):
    address: str
    title: str
    description: str


class CreatorFacts(Value):
    handle: str
    name: str
    link: str


class OperatorFacts(Value):
    name: str
    is_creator: bool


class SourceFacts(Value):
    repository: str
    recipe: str
    since: date
    until: date
    most_files: int
    most_lines: int
    commits: int
    ineligible: dict[str, int]
    licence: str = ""


class VerifierFacts(Value):
    """How the hidden tests of that many tasks are run."""

    command: tuple[str, ...]
    seconds: int
    tasks: int


class VersionFacts(Value):
    number: int
    frozen_at: str
    agent_seconds: int
    exclusions: tuple[Exclusion, ...]
    late_exclusions: int
    late_edits: int
    verifiers: tuple[VerifierFacts, ...] = ()


class TaskFacts(ScoredTask):
    # Of its definition, which is a blob: trees, hidden files, lock, commands, limits and deciding tests.
    digest: str
    commit: str
    public_date_origin: str
    statement: str
    statement_origin: str
    fail_to_pass: int
    pass_to_pass: int
    strength: int | None

    @property
    def title(self) -> str:
        return self.statement.partition("\n")[0].lstrip("# ")


class RunFacts(Value):
    version: int
    number: int
    started_at: str
    finished_at: str | None
    entrants: tuple[str, ...]
    scheduled: int
    valid: int
    # Of each entrant, in their order: the attempts that passed, and the valid ones.
    tallies: tuple[tuple[int, int], ...] = ()

    @property
    def results(self) -> list[str]:
        scores = [f": {passed} passed of {valid}" for passed, valid in self.tallies]
        return [name + score for name, score in zip_longest(self.entrants, scores, fillvalue="")]


class Measurement(Value):
    """What a publication and a contribution both hold."""

    format: Literal[1]
    scoring_rules: Rules
    origin: str
    demo: bool
    published_at: str
    fullbench_version: str
    creator: CreatorFacts
    operator: OperatorFacts
    source: SourceFacts
    tasks: tuple[TaskFacts, ...]
    entrants: tuple[RecordedEntrant, ...]
    results: Results
    # Every run of the workspace's on this repository, in any version. Private ones are only counted.
    runs: tuple[RunFacts, ...]
    private_runs: int

    @cached_property
    def blobs(self) -> frozenset[str]:
        """The files that it names, by SHA-256."""
        patches = (attempt.patch for entrant in self.entrants for attempt in entrant.attempts)
        return frozenset([*(task.digest for task in self.tasks), *filter(None, patches)])


class Snapshot(Measurement):
    kind: Literal["publication"]
    small_sample: bool
    page: PageFacts
    version: VersionFacts
    # Whether its site kept a log when it was signed.
    logged: bool = False

    @property
    def name(self) -> str:
        return f"{self.page.title}, version {self.version.number}"

    @property
    def place(self) -> tuple[str, int]:
        return self.page.address, self.version.number


class Attachment(Value):
    address: str
    version: int
    digest: str


class ContributionSnapshot(Measurement):
    """Its creator is the contributor. Its source, its tasks and the choice of headline tasks are the page's."""

    kind: Literal["contribution"]
    attached_to: Attachment
    # Which of the versions in `runs` this is.
    fork_version: int

    @property
    def name(self) -> str:
        return (
            f"@{self.creator.handle}'s contribution to {self.attached_to.address}, version {self.attached_to.version}"
        )

    @property
    def place(self) -> tuple[str, int]:
        return self.attached_to.address, self.attached_to.version
