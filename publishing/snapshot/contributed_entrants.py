"""Decides which contributed entrants a page can rank, and builds the leaderboard that includes them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.reports.figures import UNRANKED_REASONS
from benchmarks.reports.leaderboards import Leaderboard, LeaderboardLine
from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.scoring import contributions
from benchmarks.scoring.results import Row, Unranked
from publishing.snapshot.formats import ContributionSnapshot, Snapshot, contribution_ref
from publishing.snapshot.suite_formats import PageSnapshot, SuiteSnapshot


@dataclass(frozen=True)
class AttachedContribution:
    """A signed contribution as it stands on a page, where the creator has either ranked it or only listed it."""

    digest: str
    snapshot: ContributionSnapshot
    is_ranked: bool

    @property
    def ref(self) -> str:
        return contribution_ref(self.digest)

    @property
    def handle(self) -> str:
        return self.snapshot.creator.handle

    def id_on_page(self, entrant_id: str) -> str:
        """Returns an id for one of this contribution's entrants that no other entrant on the page has."""
        return f"{self.ref}-{entrant_id}"

    def rankable_rows(self, page: Snapshot) -> list[Row]:
        """Returns the result rows of this contribution's entrants that qualify for the ranking of `page`."""
        entrants = {entrant.id: entrant for entrant in self.snapshot.entrants}
        return [row for row in self.snapshot.results.ranked if not _unrankable_reason(page, entrants[row.id])]

    def lines_with_reasons(self, page: Snapshot) -> list[tuple[LeaderboardLine, str]]:
        """Returns each contributed entrant's leaderboard line, paired with the reason why `page` cannot rank it.

        The reason is an empty string if the page can rank the entrant, or if the contribution itself leaves it
        unranked.
        """
        lines = []
        for line in self._own_lines():
            reason = _unrankable_reason(page, line.entrant) if line.row.rank else None
            lines.append((self.with_other_runs(line), UNRANKED_REASONS[reason] if reason else ""))
        return lines

    def credited_lines(self) -> list[LeaderboardLine]:
        """Returns a leaderboard line for each of this contribution's entrants, to show them outside the ranking.

        Each line has the entrant's `id_on_page`, and a label that names the contributor and says "not ranked".
        """
        return [
            replace(
                line,
                row=line.row.model_copy(update={"id": self.id_on_page(line.row.id)}),
                label=f"{line.label} (by @{self.handle}, not ranked)",
            )
            for line in self._own_lines()
        ]

    def with_other_runs(self, line: LeaderboardLine) -> LeaderboardLine:
        """Returns a contributed entrant's line with a remark on its results on the fork's other versions, if any.

        This stops a contributor from hiding a poor result by freezing a new version and running again.
        """
        scores = []
        for run in self.snapshot.runs:
            for name, (passed, valid) in zip(run.entrants, run.tallies, strict=False):
                if run.version != self.snapshot.fork_version and name == line.entrant.name:
                    scores.append(f"{passed} passed of {valid}")
        if not scores:
            return line
        remark = f"Its contributor also ran it on other versions of their fork: {'; '.join(scores)}"
        return replace(line, remarks=[remark, *line.remarks])

    def _own_lines(self) -> list[LeaderboardLine]:
        return Leaderboard(self.snapshot.results, self.snapshot.entrants).lines


def merged_board(page: PageSnapshot, attached: Sequence[AttachedContribution]) -> Leaderboard:
    """Returns the page's leaderboard, with the entrants of the contributions that its creator has ranked."""
    if isinstance(page, SuiteSnapshot):
        return Leaderboard(page.results, page.entrants)
    ranked = [contribution for contribution in attached if contribution.is_ranked]
    contributions_by_handle = Counter(contribution.handle for contribution in ranked)
    entrants = list(page.entrants)
    rows = []
    contribution_by_row = {}
    for contribution in ranked:
        credit = f"by @{contribution.handle}"
        if contributions_by_handle[contribution.handle] > 1:
            credit += f", {contribution.ref[:6]}"
        for entrant in contribution.snapshot.entrants:
            entrants.append(entrant.model_copy(update={"id": contribution.id_on_page(entrant.id)}))
        for row in contribution.rankable_rows(page):
            rows.append(_row_on_page(row, contribution, credit))
            contribution_by_row[rows[-1].id] = contribution

    if not rows:
        return Leaderboard(page.results, entrants)
    results = contributions.merge_results(page.results, rows, page.tasks, entrants, page.scoring_rules)
    board = Leaderboard(results, entrants)
    for index, line in enumerate(board.lines):
        if line.row.id in contribution_by_row:
            board.lines[index] = _credit_line(line, contribution_by_row[line.row.id])
    return board


def _row_on_page(row: Row, contribution: AttachedContribution, credit: str) -> Row:
    other_runs = tuple(run.model_copy(update={"id": contribution.id_on_page(run.id)}) for run in row.other_runs)
    changes = {"id": contribution.id_on_page(row.id), "name": f"{row.name} ({credit})", "other_runs": other_runs}
    return row.model_copy(update=changes)


def _credit_line(line: LeaderboardLine, contribution: AttachedContribution) -> LeaderboardLine:
    remarks = ["Contributed, and ranked by the creator's choice", *contribution.with_other_runs(line).remarks]
    return replace(line, by=contribution.handle, remarks=remarks)


def _unrankable_reason(page: Snapshot, entrant: RecordedEntrant) -> Unranked | None:
    """Returns the code for why a contributed entrant cannot be ranked with the page's entrants, or None if it can.

    Either it often hit a cost limit per attempt that was lower than a ranked entrant's, or its model's cutoff is
    unknown or too recent for the page's headline tasks. The cutoff is not checked on a demonstration page.
    """
    ranked_ids = {row.id for row in page.results.ranked}
    rivals = [rival for rival in page.entrants if rival.id in ranked_ids]
    if contributions.is_outspent(entrant, rivals):
        return "spending_limit"
    if page.demo:
        # A made-up model was trained on nothing.
        return None
    return contributions.cutoff_problem(entrant.cutoff, page.tasks, page.results.fresh_since)
