"""What a suite's report adds to a leaderboard: its members, and its scores by repository and by language."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

from benchmarks.reports import figures
from benchmarks.reports.leaderboards import Leaderboard, LeaderboardLine
from benchmarks.runs.models import Version
from benchmarks.scoring import intervals, leaderboard
from benchmarks.scoring.tallies import Tally
from benchmarks.suites.merging import SuiteTask
from benchmarks.suites.models import Membership, Suite
from benchmarks.suites.results import SuiteResults
from fullbench.util.text import format_count, format_list

_LANGUAGES = {
    "python": "Python",
    "node": "JavaScript and TypeScript",
    "go": "Go",
    "rust": "Rust",
    "java": "Java and Kotlin",
}


class MemberStatus(NamedTuple):
    """A member as its creator sees it."""

    membership: Membership
    version: Version | None
    # Those that count on the leaderboard or, if it has not been run, those of its newest version.
    tasks: int
    # What keeps it off the leaderboard or out of date, if anything does.
    note: str


class GroupRow(NamedTuple):
    """The ranked entrants' scores on one repository's or one language's headline tasks."""

    name: str
    tasks: int
    scores: list[str]


@dataclass(frozen=True)
class Breakdown:
    """A suite's headline scores in parts. They have no intervals, since most parts are too small to rank on."""

    entrants: list[LeaderboardLine]
    by_member: list[GroupRow]
    by_language: list[GroupRow]
    # A sentence on whether the order of the scores holds with any one repository left out.
    robustness: str


def describe_members(suite: Suite, results: SuiteResults) -> list[MemberStatus]:
    counted = Counter(task.member for task in results.tasks)
    run_versions = {each.membership.key: each.version for each in results.members}
    statuses = []
    for membership in suite.current_members():
        newest = Version.objects.frozen(membership.benchmark).last()
        run_version = run_versions.get(membership.key)
        note = membership.absence or membership.problem
        if not note and (not newest or newest != run_version):
            note = f"Version {newest.number} has not been run." if newest else "It has not been built."
        frozen_tasks = newest.tasks.count() if newest and not membership.absence else 0
        tasks = counted[membership.key] if run_version else frozen_tasks
        statuses.append(MemberStatus(membership, run_version or newest, tasks, note))
    return statuses


def language_of(recipe: str) -> str:
    return _LANGUAGES.get(recipe, "Other")


def break_down(board: Leaderboard, tasks: Sequence[SuiteTask], recipes: Mapping[str, str]) -> Breakdown:
    """Returns the ranked entrants' scores by member and by language. `recipes` has each member's, by its name."""
    lines = [line for line in board.lines if line.row.rank]
    headline = [task for task in tasks if leaderboard.is_headline_task(task, board.results.fresh_since)]
    sizes = Counter(task.member for task in headline)
    # For each entrant, the sum of its pass rates on each member's tasks.
    sums: list[dict[str, Fraction]] = []
    for line in lines:
        rates = Tally(line.entrant.attempts).rates
        sums.append(defaultdict(Fraction))
        for task in headline:
            sums[-1][task.member] += rates[task.ref]

    def row(name: str, members: list[str]) -> GroupRow:
        size = sum(sizes[member] for member in members)
        means = (sum((each[member] for member in members), Fraction(0)) / size for each in sums)
        return GroupRow(
            name, size, [figures.percent(intervals.round_half_up(mean * intervals.MILLION)) for mean in means]
        )

    members_by_language = defaultdict(list)
    for member in sizes:
        members_by_language[language_of(recipes[member])].append(member)
    return Breakdown(
        entrants=lines,
        by_member=[row(member, [member]) for member in sizes],
        by_language=[row(language, members) for language, members in sorted(members_by_language.items())],
        robustness=_describe_robustness(lines, sums, list(sizes)),
    )


def _describe_robustness(lines: list[LeaderboardLine], sums: list[dict[str, Fraction]], members: list[str]) -> str:
    if len(lines) < 2 or len(members) < 2:
        return ""
    totals = [sum(each.values()) for each in sums]
    by_score = sorted(range(len(lines)), key=lambda index: -totals[index])
    changes = []
    for member in members:
        rest = [total - each[member] for total, each in zip(totals, sums, strict=True)]
        pairs = ((a, b) for a, b in combinations(by_score, 2) if totals[a] > totals[b] and rest[a] <= rest[b])
        if pair := next(pairs, None):
            better, worse = pair
            verb = "draws level with" if rest[better] == rest[worse] else "passes"
            changes.append(f"without {member}, {lines[worse].label} {verb} {lines[better].label}")
    if not changes:
        return "The order of the scores holds with any one repository left out."
    repositories = format_count(len(changes), "repository", "repositories")
    return f"The order of the scores depends on {repositories}: {format_list(changes, 3)}."
