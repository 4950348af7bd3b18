"""Format 1 of a suite's signed document, and of the snapshots of its members, which it names by digest.

The rules of `formats` hold here too. The suite's document has every attempt that counts, so its scores can still be
recomputed if a member has to be taken off the site.
"""

from datetime import date
from typing import Literal

from benchmarks.suites.merging import MemberResults, SuiteTask
from fullbench.util.values import Value
from publishing.snapshot.formats import (
    ContributionSnapshot,
    Measurement,
    PageFacts,
    SignedResults,
    Snapshot,
    TaskFacts,
    VersionFacts,
)

MAX_TITLE_LENGTH = 200


class MemberTask(TaskFacts):
    """A task of a suite's member."""

    # A digest of the lines that its fix changes. Of tasks in different members with the same one, the first counts.
    change: str


class MemberSnapshot(Measurement):
    """One member's version, with every attempt on it, as it is published in a suite."""

    kind: Literal["member"]
    # The address of the suite's page, and the member's name there.
    address: str
    member: str
    version: VersionFacts
    tasks: tuple[MemberTask, ...]

    @property
    def name(self) -> str:
        return f"the member {self.member} of {self.address}"

    def for_merging(self) -> MemberResults:
        return MemberResults(self.member, self.tasks, self.entrants, self.results)


class SuiteTaskFacts(SuiteTask):
    """A task that counts in a suite. Its statement is in its member's snapshot."""

    title: str
    commit: str
    digest: str
    grade: str


class MemberFacts(Value):
    """A member of a suite, with the digest of its snapshot."""

    name: str
    repository: str
    recipe: str
    digest: str
    # How many of its tasks count.
    tasks: int


class EntrantTally(Value):
    """An entrant's attempts on one member."""

    entrant: str
    passed: int
    valid: int


class MemberChange(Value):
    """A member that was added or dropped after a run, or that this version leaves out, with its results."""

    name: str
    repository: str
    change: Literal["added", "dropped", "left_out"]
    on: date | None
    reason: str
    results: tuple[EntrantTally, ...]


class SuiteVersionFacts(Value):
    """The number of a suite's version, and the most tasks that count from one member."""

    number: int
    most_per_repository: int | None


class SuiteSnapshot(SignedResults):
    """A published version of a suite: its members, the attempts that count, and the leaderboard that follows."""

    kind: Literal["suite"]
    small_sample: bool
    page: PageFacts
    version: SuiteVersionFacts
    members: tuple[MemberFacts, ...]
    changes: tuple[MemberChange, ...]
    tasks: tuple[SuiteTaskFacts, ...]

    @property
    def name(self) -> str:
        return f"{self.page.title}, version {self.version.number}"

    @property
    def address(self) -> str:
        return self.page.address

    @property
    def version_number(self) -> int:
        return self.version.number


def task_facts(task: SuiteTask, own: TaskFacts) -> SuiteTaskFacts:
    """Returns what a suite's document says of a task, given what its member's snapshot says."""
    title = own.title[:MAX_TITLE_LENGTH]
    return SuiteTaskFacts(**dict(task), title=title, commit=own.commit, digest=own.digest, grade=own.grade)


# What a page shows.
PageSnapshot = Snapshot | SuiteSnapshot
PageTask = TaskFacts | SuiteTaskFacts
AnySnapshot = PageSnapshot | ContributionSnapshot | MemberSnapshot
