"""Builds the snapshot or the contribution of a version from its rows, ready to be signed."""

from collections import Counter
from functools import cache
from importlib import metadata
from typing import Any

from django.conf import settings
from django.db.models import Count, Max, Q
from django.utils import timezone

from benchmarks import scoring
from benchmarks.kinds import Kind
from benchmarks.runs.models import GRADED_OUTCOMES, Run, Version, VersionTask
from benchmarks.runs.results import private_runs
from benchmarks.runs.results.version_scores import Standings
from benchmarks.runs.versions.task_selection import Exclusion
from benchmarks.scoring import contributions
from benchmarks.suites.change_ids import change_id
from benchmarks.tasks.definitions import Blueprint
from fullbench.host import site
from publishing.models import Creator
from publishing.snapshot import formats, sample_size
from publishing.snapshot.formats import (
    ContributionSnapshot,
    PageFacts,
    RunFacts,
    Snapshot,
    TaskFacts,
    VerifierFacts,
    format_timestamp,
)
from publishing.snapshot.suite_formats import MemberSnapshot, MemberTask

# A test command, and its time limit in seconds.
_Verifier = tuple[tuple[str, ...], int]


def build_snapshot(version: Version, standings: Standings, page: PageFacts, creator: Creator) -> Snapshot:
    """Returns the unsigned snapshot of a frozen version."""
    tasks, version_facts = _describe_version(version)
    return Snapshot(
        **_measurement_fields(version, standings, creator),
        kind="publication",
        small_sample=sample_size.is_small_sample(standings),
        page=page,
        source=_source_facts(version),
        version=version_facts,
        tasks=tuple(tasks.values()),
        results=standings.results,
    )


def build_member(version: Version, standings: Standings, address: str, name: str, creator: Creator) -> MemberSnapshot:
    """Returns the unsigned snapshot of a version as a member of the suite at `address`."""
    tasks, version_facts = _describe_version(version)
    return MemberSnapshot(
        **_measurement_fields(version, standings, creator),
        kind="member",
        address=address,
        member=name,
        source=_source_facts(version),
        version=version_facts,
        tasks=tuple(MemberTask(**dict(facts), change=change_id(entry)) for entry, facts in tasks.items()),
        results=standings.results,
    )


def build_contribution(
    version: Version, standings: Standings, page: Snapshot, page_digest: str, creator: Creator
) -> ContributionSnapshot:
    """Returns the unsigned document that contributes the results of a fork's version to the page that was forked.

    `page` is that page's snapshot, and `page_digest` is its digest. The fork's entrants are scored on the page's
    headline tasks.
    """
    return ContributionSnapshot(
        **_measurement_fields(version, standings, creator),
        kind="contribution",
        attached_to=formats.Attachment(address=page.address, version=page.version_number, digest=page_digest),
        fork_version=version.number or 0,
        source=page.source,
        tasks=page.tasks,
        results=contributions.score(page.tasks, standings.entrants, page.results.fresh_since),
    )


def signed_results_fields(standings: Standings, creator: Creator) -> dict[str, Any]:
    """Returns the fields that every signed leaderboard has, except its results."""
    is_local = creator.workspace.is_local
    operator = settings.OPERATOR or (creator.name if is_local else site.origin())
    return {
        "format": formats.FORMAT,
        "scoring_rules": scoring.RULES,
        "origin": site.origin(),
        "demo": standings.is_demo,
        "published_at": format_timestamp(timezone.now()),
        "fullbench_version": _fullbench_version(),
        "creator": formats.CreatorFacts(handle=creator.handle, name=creator.name, link=creator.link),
        "operator": formats.OperatorFacts(name=operator, is_creator=is_local),
        "entrants": tuple(standings.entrants),
    }


@cache
def _fullbench_version() -> str:
    return metadata.version("fullbench")


def _measurement_fields(version: Version, standings: Standings, creator: Creator) -> dict[str, Any]:
    """Returns the fields that all results on one repository share, such as the creator, the entrants and the runs."""
    disclosed_runs = Run.objects.select_related("version").filter(
        version__benchmark__workspace=creator.workspace,
        version__benchmark__source__repository=version.benchmark.source.repository,
        version__benchmark__kind__in=[Kind.PUBLIC, Kind.FORK],
    )
    return {
        **signed_results_fields(standings, creator),
        "runs": tuple(_run_facts(run) for run in disclosed_runs),
        "private_runs": private_runs.count_private_runs(version.benchmark),
    }


def _describe_version(version: Version) -> tuple[dict[VersionTask, TaskFacts], formats.VersionFacts]:
    tasks = {}
    tasks_by_verifier: Counter[_Verifier] = Counter()
    for entry in version.tasks.select_related("revision", "task__commit"):
        blueprint = entry.revision.definition().blueprint
        tasks[entry] = _task_facts(entry, blueprint)
        tasks_by_verifier[blueprint.harness.test, blueprint.harness.test_seconds] += 1
    return tasks, _version_facts(version, tasks_by_verifier)


def _source_facts(version: Version) -> formats.SourceFacts:
    source = version.benchmark.source
    recipe = source.effective_recipe
    return formats.SourceFacts(
        repository=source.repository,
        recipe=source.recipe,
        since=version.since,
        until=version.until,
        most_files=recipe.max_files,
        most_lines=recipe.max_lines,
        commits=version.commits,
        ineligible=version.ineligible,
        licence=source.licence,
        settings=version.settings,
    )


def _version_facts(version: Version, tasks_by_verifier: Counter[_Verifier]) -> formats.VersionFacts:
    assert version.number
    assert version.frozen_at
    return formats.VersionFacts(
        number=version.number,
        frozen_at=format_timestamp(version.frozen_at),
        agent_seconds=version.agent_seconds,
        exclusions=tuple(Exclusion.model_validate(exclusion) for exclusion in version.exclusions),
        late_exclusions=version.late_exclusions,
        late_edits=version.late_edits,
        verifiers=tuple(
            VerifierFacts(command=command, seconds=seconds, tasks=count)
            for (command, seconds), count in tasks_by_verifier.most_common()
        ),
    )


def _task_facts(entry: VersionTask, blueprint: Blueprint) -> TaskFacts:
    assert entry.task
    return TaskFacts(
        ref=entry.ref,
        public_date=entry.public_date,
        digest=entry.revision.digest,
        commit=entry.task.commit.sha,
        public_date_origin=entry.public_date_origin or entry.task.commit.public_date_origin,
        statement=entry.revision.statement,
        statement_origin=entry.spec_origin,
        fail_to_pass=len(blueprint.fail_to_pass),
        pass_to_pass=len(blueprint.pass_to_pass),
        strength=entry.strength,
        grade=entry.grade,
    )


def _run_facts(run: Run) -> RunFacts:
    last_finished_at = run.attempts().aggregate(last=Max("finished_at"))["last"]
    passed = Count("attempts", filter=Q(attempts__outcome="passed"))
    valid = Count("attempts", filter=Q(attempts__outcome__in=GRADED_OUTCOMES))
    tallies = run.entrants.annotate(passed=passed, valid=valid).order_by("pk").values_list("passed", "valid")
    return RunFacts(
        version=run.version.number or 0,
        number=run.number,
        started_at=format_timestamp(run.started_at),
        finished_at=format_timestamp(last_finished_at) if run.is_finished() else None,
        entrants=tuple(entrant.setup.facts.name for entrant in run.entrants.select_related("setup")),
        scheduled=run.attempts().count(),
        valid=run.attempts().filter(outcome__in=GRADED_OUTCOMES).count(),
        tallies=tuple(tallies),
    )
