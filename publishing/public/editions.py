"""One version of a page, with all that is needed to draw it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.conf import settings
from django.db.models import Count, Q

from benchmarks.reports.figures import Leaderboard, LeaderboardLine, top_scorers
from publishing.actions.summaries import with_caveat
from publishing.models import Page, Publication
from publishing.signing import documents
from publishing.snapshot import contributed_entrants
from publishing.snapshot.contributed_entrants import AttachedContribution
from publishing.snapshot.formats import Snapshot, TaskFacts


@dataclass(frozen=True)
class Edition:
    snapshot: Snapshot
    # A preview has none of these.
    publication: Publication | None = None
    # The newest first.
    history: Sequence[Publication] = ()
    hidden_since: datetime | None = None
    guests: Sequence[AttachedContribution] = ()

    @classmethod
    def of(cls, page: Page, number: int | None = None) -> "Edition | None":
        """The newest, if no number is given."""
        shown = Q(contributions__withdrawn_at=None, contributions__taken_down_at=None)
        history = list(
            page.publications.released().annotate(guests=Count("contributions", filter=shown)).order_by("-number")
        )
        if not (found := next((each for each in history if number in (None, each.number)), None)):
            return None
        hidden_since = page.benchmark.source.hidden_since
        return cls(documents.load_snapshot(found), found, history, hidden_since, documents.load_all_attached(found))

    @cached_property
    def board(self) -> Leaderboard:
        """With the contributions that the creator has ranked."""
        return contributed_entrants.merged_board(self.snapshot, self.guests)

    @property
    def headline(self) -> list[TaskFacts]:
        since = self.snapshot.results.fresh_since
        return [task for task in self.snapshot.tasks if not since or task.public_date >= since]

    @property
    def blobs(self) -> frozenset[str]:
        return self.snapshot.blobs.union(*(guest.facts.blobs for guest in self.guests))

    @property
    def leader(self) -> LeaderboardLine | None:
        return next((line for line in self.board.lines if line.row.rank), None)

    @property
    def leaders(self) -> list[LeaderboardLine]:
        """Returns the leader, with any that share its score."""
        ids = {row.id for row in top_scorers(self.board.results)}
        return [line for line in self.board.lines if line.row.id in ids]

    @property
    def lines_with_patches(self) -> list[LeaderboardLine]:
        """Returns the leaderboard's lines, and then those of the contributed entrants that are not on it."""
        on_the_board = {line.row.id for line in self.board.lines}
        contributed = (line for guest in self.guests for line in guest.credited_lines())
        return [*self.board.lines, *(line for line in contributed if line.row.id not in on_the_board)]

    @property
    def is_outdated(self) -> bool:
        return bool(self.history) and self.history[0].number != self.snapshot.version.number

    @property
    def repository_url(self) -> str:
        """The sample project is at no real address."""
        url = self.snapshot.source.repository
        return "" if url.startswith(f"https://{settings.SAMPLE_HOST}/") else url

    @property
    def repository_name(self) -> str:
        return self.repository_url.removeprefix("https://") or "the sample project"

    def qualified(self, sentence: str) -> str:
        return with_caveat(sentence, self.snapshot.demo, self.snapshot.small_sample)
