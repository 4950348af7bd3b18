"""Contributions on a page: which of their entrants can be ranked, and the leaderboard with those. Pure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.reports.figures import UNRANKED_REASONS, Leaderboard, LeaderboardLine
from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.scoring import contributions
from benchmarks.scoring.results import Row, Unranked
from publishing.snapshot.formats import ContributionSnapshot, Snapshot, contribution_ref


@dataclass(frozen=True)
class AttachedContribution:
    digest: str
    facts: ContributionSnapshot
    # The creator's choice.
    is_ranked: bool

    @property
    def ref(self) -> str:
        return contribution_ref(self.digest)

    def rankable(self, page: Snapshot) -> list[Row]:
        entrants = {entrant.id: entrant for entrant in self.facts.entrants}
        return [row for row in self.facts.results.ranked if not _bar(page, entrants[row.id])]

    def lines(self, page: Snapshot) -> list[tuple[LeaderboardLine, str]]:
        """Each of its entrants, scored on the page's headline tasks, with why the page's ranking cannot take it."""
        lines = map(self.with_other_runs, Leaderboard(self.facts.results, self.facts.entrants).lines)
        return [
            (line, UNRANKED_REASONS.get(_bar(page, line.entrant) or "", "") if line.row.rank else "") for line in lines
        ]

    def credited_lines(self) -> list[LeaderboardLine]:
        """Returns its entrants' lines under the ids that they have on the page, and named for their contributor."""
        return [
            replace(
                line,
                row=line.row.model_copy(update={"id": f"{self.ref}-{line.row.id}"}),
                label=f"{line.label} (by @{self.facts.creator.handle}, not ranked)",
            )
            for line in Leaderboard(self.facts.results, self.facts.entrants).lines
        ]

    def with_other_runs(self, line: LeaderboardLine) -> LeaderboardLine:
        """Freezing the same tasks again must not hide how an entrant did before."""
        scores = [
            f"{passed} passed of {valid}"
            for run in self.facts.runs
            for name, (passed, valid) in zip(run.entrants, run.tallies, strict=False)
            if run.version != self.facts.fork_version and name == line.entrant.name
        ]
        said = f"Its contributor also ran it on other versions of their fork: {'; '.join(scores)}"
        return replace(line, remarks=[said, *line.remarks]) if scores else line


def merged_board(page: Snapshot, guests: Sequence[AttachedContribution]) -> Leaderboard:
    ranked, rows, entrants, owners = [each for each in guests if each.is_ranked], [], list(page.entrants), {}
    handles = Counter(guest.facts.creator.handle for guest in ranked)
    for guest in ranked:
        prefix, handle = f"{guest.ref}-", guest.facts.creator.handle
        credit = f"by @{handle}, {guest.ref[:6]}" if handles[handle] > 1 else f"by @{handle}"
        entrants += [each.model_copy(update={"id": prefix + each.id}) for each in guest.facts.entrants]
        for row in guest.rankable(page):
            others = tuple(run.model_copy(update={"id": prefix + run.id}) for run in row.other_runs)
            names = {"id": prefix + row.id, "name": f"{row.name} ({credit})", "other_runs": others}
            rows.append(row.model_copy(update=names))
            owners[prefix + row.id] = guest
    results = (
        contributions.merge_results(page.results, rows, page.tasks, entrants, page.scoring_rules)
        if rows
        else page.results
    )
    merged = Leaderboard(results, entrants)
    merged.lines = [_credited(line, owners[line.row.id]) if line.row.id in owners else line for line in merged.lines]
    return merged


def _credited(line: LeaderboardLine, guest: AttachedContribution) -> LeaderboardLine:
    remarks = ["Contributed, and ranked by the creator's choice", *guest.with_other_runs(line).remarks]
    return replace(line, by=guest.facts.creator.handle, remarks=remarks)


def _bar(page: Snapshot, guest: RecordedEntrant) -> Unranked | None:
    ranked = {row.id for row in page.results.ranked}
    if contributions.is_outspent(guest, [host for host in page.entrants if host.id in ranked]):
        return "spending_limit"
    # A made-up model was trained on nothing.
    return None if page.demo else contributions.staleness(guest.cutoff, page.tasks, page.results.fresh_since)
