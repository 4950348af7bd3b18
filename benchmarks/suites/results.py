"""Loads the results of a suite's members, and merges them into its leaderboard."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from benchmarks.models import Benchmark
from benchmarks.runs.models import Run, Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.results.version_scores import Standings
from benchmarks.suites import change_ids, merging
from benchmarks.suites.merging import MemberResults, SuiteTask
from benchmarks.suites.models import Membership, Suite


class _Task(NamedTuple):
    ref: str
    public_date: date
    change: str


@dataclass(frozen=True)
class MeasuredMember:
    """A member, with the newest of its versions that has been run."""

    membership: Membership
    version: Version
    standings: Standings


@dataclass(frozen=True)
class SuiteResults:
    """A suite's leaderboard, with the members and tasks that are in it."""

    members: list[MeasuredMember]
    tasks: list[SuiteTask]
    standings: Standings


def newest_run_version(benchmark: Benchmark) -> Version | None:
    """Returns a benchmark's newest version that has a run, or None if it has none."""
    run_versions = Run.objects.filter(version__benchmark=benchmark).values("version")
    return Version.objects.frozen(benchmark).filter(pk__in=run_versions).select_related("benchmark__source").last()


def load_results(suite: Suite, memberships: Sequence[Membership] | None = None) -> SuiteResults:
    """Returns the leaderboard of these members, or by default of all usable ones. One that has no run is left out."""
    measured = [
        MeasuredMember(membership, version, version_scores.load_standings(version))
        for membership in (suite.usable_members() if memberships is None else memberships)
        if (version := newest_run_version(membership.benchmark))
    ]
    parts = [
        MemberResults(each.membership.key, _tasks_of(each.version), each.standings.entrants, each.standings.results)
        for each in measured
    ]
    tasks = merging.counted_tasks(parts, suite.most_per_repository)
    entrants = merging.merge_entrants(parts, tasks)
    return SuiteResults(measured, tasks, Standings(entrants, merging.score(tasks, entrants)))


def _tasks_of(version: Version) -> list[_Task]:
    entries = version.tasks.select_related("revision").defer("revision__statement")
    return [_Task(entry.ref, entry.public_date, change_ids.change_id(entry)) for entry in entries]
