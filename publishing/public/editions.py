"""Gathers one version of a page with everything that is needed to render it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from django.conf import settings
from django.db.models import Count, Q

from benchmarks.reports.conclusions import top_scorers
from benchmarks.reports.leaderboards import Leaderboard, LeaderboardLine
from benchmarks.runs.versions.task_selection import Exclusion
from benchmarks.scoring.leaderboard import is_headline_task
from benchmarks.suites.models import Membership
from fullbench.util.text import format_count
from publishing.actions import summaries
from publishing.models import Page, Publication, PublishedMember
from publishing.signing import documents
from publishing.snapshot.contributed_entrants import AttachedContribution, merged_board
from publishing.snapshot.formats import Snapshot
from publishing.snapshot.suite_formats import PageSnapshot, PageTask, SuiteSnapshot, SuiteTaskFacts


@dataclass(frozen=True)
class Edition:
    """One version of a page as visitors see it now: its signed snapshot, and what has happened since it was signed.

    A preview has only the snapshot.
    """

    snapshot: PageSnapshot
    publication: Publication | None = None
    # The page's released versions, newest first.
    history: Sequence[Publication] = ()
    # When the repository stopped being public, if it has.
    hidden_since: datetime | None = None
    attached: Sequence[AttachedContribution] = ()
    # For a suite: why each member that is no longer served was removed, and since when each is no longer public.
    removed_members: Mapping[str, str] = field(default_factory=dict)
    hidden_members: Mapping[str, datetime] = field(default_factory=dict)

    @property
    def is_suite(self) -> bool:
        return isinstance(self.snapshot, SuiteSnapshot)

    @cached_property
    def tasks(self) -> list[PageTask]:
        """The page's tasks. Those of a removed member have no title."""
        if isinstance(self.snapshot, Snapshot):
            return list(self.snapshot.tasks)
        return [
            task.model_copy(update={"title": ""}) if self.is_removed(task) else task for task in self.snapshot.tasks
        ]

    @cached_property
    def served_members(self) -> dict[str, PublishedMember]:
        """A suite's members that visitors may read, by name."""
        if isinstance(self.snapshot, Snapshot) or not self.publication:
            return {}
        members = self.publication.members.all()
        return {member.name: member for member in members if member.name not in self.removed_members}

    @cached_property
    def exclusions(self) -> Sequence[Exclusion]:
        """The eligible commits that were left out. For a suite, each reason starts with its member's name."""
        if isinstance(self.snapshot, Snapshot):
            return self.snapshot.version.exclusions
        return [
            exclusion.model_copy(update={"reason": f"({name}) {exclusion.reason}"})
            for name, member in self.served_members.items()
            for exclusion in documents.load_member(member).version.exclusions
        ]

    def is_removed(self, task: PageTask) -> bool:
        return isinstance(task, SuiteTaskFacts) and task.member in self.removed_members

    @cached_property
    def board(self) -> Leaderboard:
        """The leaderboard, including the contributions that the creator has ranked."""
        return merged_board(self.snapshot, self.attached)

    @property
    def summary(self) -> str:
        """The leaderboard's conclusion, with any warning of a demonstration or a small sample, for quotations."""
        return self.with_caveat(self.board.conclusion)

    @property
    def headline_tasks(self) -> list[PageTask]:
        return [task for task in self.tasks if self.is_headline(task)]

    @cached_property
    def blobs(self) -> frozenset[str]:
        """The digests of the downloadable task definitions and patches of this version and its contributions."""
        if isinstance(self.snapshot, SuiteSnapshot):
            return frozenset().union(*(documents.load_member(member).blobs for member in self.served_members.values()))
        return self.snapshot.blobs.union(*(contribution.snapshot.blobs for contribution in self.attached))

    @property
    def ranked_lines(self) -> list[LeaderboardLine]:
        return [line for line in self.board.lines if line.row.rank]

    @property
    def leader(self) -> LeaderboardLine | None:
        return next(iter(self.ranked_lines), None)

    @property
    def top_scorers(self) -> list[LeaderboardLine]:
        """The leaderboard lines of the leading entrant and of any entrants that have exactly the same score."""
        ids = {row.id for row in top_scorers(self.board.results)}
        return [line for line in self.board.lines if line.row.id in ids]

    @property
    def tied_with_leader(self) -> list[LeaderboardLine]:
        tied_ids = self.leader.row.tied_with if self.leader else ()
        return [line for line in self.board.lines if line.row.id in tied_ids]

    @property
    def lines_with_patches(self) -> list[LeaderboardLine]:
        """A line for every entrant whose patches the page shows.

        The leaderboard's lines come first, followed by lines for the contributed entrants that are not on the
        leaderboard.
        """
        ids_on_the_board = {line.row.id for line in self.board.lines}
        contributed = (line for contribution in self.attached for line in contribution.credited_lines())
        return [*self.board.lines, *(line for line in contributed if line.row.id not in ids_on_the_board)]

    @property
    def is_outdated(self) -> bool:
        """True if the page has a newer version than this one."""
        return bool(self.history) and self.history[0].number != self.snapshot.version.number

    @property
    def repository_url(self) -> str:
        """The repository's URL, or an empty string for a suite or the sample project."""
        return real_url(self.snapshot.source.repository) if isinstance(self.snapshot, Snapshot) else ""

    @property
    def repository_name(self) -> str:
        if isinstance(self.snapshot, SuiteSnapshot):
            return format_count(len(self.snapshot.members), "repository", "repositories")
        return name_of(self.snapshot.source.repository)

    def is_headline(self, task: PageTask) -> bool:
        return is_headline_task(task, self.snapshot.results.fresh_since)

    def with_caveat(self, sentence: str) -> str:
        """Adds this page's warning, if it is a demonstration or a small sample, to a sentence about its results."""
        return summaries.with_caveat(sentence, self.snapshot.demo, self.snapshot.small_sample)


def real_url(repository: str) -> str:
    """Returns a repository's URL, or an empty string for the sample project, which has no real one."""
    return "" if repository.startswith(f"https://{settings.SAMPLE_HOST}/") else repository


def name_of(repository: str) -> str:
    return real_url(repository).removeprefix("https://") or "the sample project"


def load_edition(page: Page, number: int | None = None) -> Edition | None:
    """Loads a page's released version with this number, or by default the newest, with its snapshot and contributions.

    Returns None if there is no such version. It does not check whether the page is withdrawn or taken down.
    """
    is_shown = Q(contributions__withdrawn_at=None, contributions__taken_down_at=None)
    released = page.publications.released().annotate(contribution_count=Count("contributions", filter=is_shown))
    history = list(released.order_by("-number"))
    for publication in history:
        if number not in (None, publication.number):
            continue
        if not page.benchmark:
            return _suite_edition(page, publication, history)
        snapshot = documents.load_snapshot(publication)
        attached = documents.load_all_attached(publication)
        return Edition(snapshot, publication, history, page.benchmark.source.hidden_since, attached)
    return None


def _suite_edition(page: Page, publication: Publication, history: Sequence[Publication]) -> Edition:
    snapshot = documents.load_suite(publication)
    names = [member.name for member in snapshot.members]
    memberships = list(
        Membership.objects.filter(suite=page.suite_id, key__in=names).select_related("benchmark__source")
    )
    return Edition(
        snapshot,
        publication,
        history,
        removed_members={each.key: each.absence for each in memberships if each.removal},
        hidden_members={each.key: since for each in memberships if (since := each.benchmark.source.hidden_since)},
    )
