"""From a version's rows to its snapshot, or to its contribution."""

from collections import Counter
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
from benchmarks.tasks.definitions import Blueprint
from fullbench.host import site
from publishing.actions import conditions
from publishing.models import Creator
from publishing.snapshot import formats
from publishing.snapshot.formats import (
    ContributionSnapshot,
    PageFacts,
    RunFacts,
    Snapshot,
    TaskFacts,
    VerifierFacts,
    format_timestamp,
)
from sandboxes.recipes import get_recipe


def build_snapshot(version: Version, standings: Standings, page: PageFacts, creator: Creator) -> Snapshot:
    source = version.benchmark.source
    recipe = get_recipe(source.recipe)
    tasks, verifiers = [], Counter[tuple[tuple[str, ...], int]]()
    for entry in version.tasks.select_related("revision", "task__commit"):
        blueprint = entry.revision.definition().blueprint
        tasks.append(_task(entry, blueprint))
        verifiers[blueprint.harness.test, blueprint.harness.test_seconds] += 1
    assert version.number
    assert version.frozen_at
    return Snapshot(
        **_measurement_fields(version, standings, creator),
        kind="publication",
        small_sample=conditions.is_small_sample(standings),
        page=page,
        source=formats.SourceFacts(
            repository=source.repository,
            recipe=source.recipe,
            since=version.since,
            until=version.until,
            most_files=recipe.max_files,
            most_lines=recipe.max_lines,
            commits=version.commits,
            ineligible=version.ineligible,
            licence=source.licence,
        ),
        version=formats.VersionFacts(
            number=version.number,
            frozen_at=format_timestamp(version.frozen_at),
            agent_seconds=version.agent_seconds,
            exclusions=tuple(map(Exclusion.model_validate, version.exclusions)),
            late_exclusions=version.late_exclusions,
            late_edits=version.late_edits,
            verifiers=tuple(
                VerifierFacts(command=command, seconds=seconds, tasks=size)
                for (command, seconds), size in verifiers.most_common()
            ),
        ),
        tasks=tuple(tasks),
        results=standings.results,
        logged=True,
    )


def build_contribution(
    version: Version, standings: Standings, page: Snapshot, digest: str, creator: Creator
) -> ContributionSnapshot:
    return ContributionSnapshot(
        **_measurement_fields(version, standings, creator),
        kind="contribution",
        attached_to=formats.Attachment(address=page.page.address, version=page.version.number, digest=digest),
        fork_version=version.number or 0,
        source=page.source,
        tasks=page.tasks,
        results=contributions.score(page.tasks, standings.entrants, page.results.fresh_since),
    )


def _measurement_fields(version: Version, standings: Standings, creator: Creator) -> dict[str, Any]:
    source, is_local = version.benchmark.source, creator.workspace.is_local
    runs = Run.objects.filter(version__benchmark__workspace=creator.workspace).select_related("version")
    operator = settings.OPERATOR or (creator.name if is_local else site.origin())
    return {
        "format": formats.FORMAT,
        "scoring_rules": scoring.RULES,
        "origin": site.origin(),
        "demo": standings.is_demo,
        "published_at": format_timestamp(timezone.now()),
        "fullbench_version": metadata.version("fullbench"),
        "creator": formats.CreatorFacts(handle=creator.handle, name=creator.name, link=creator.link),
        "operator": formats.OperatorFacts(name=operator, is_creator=is_local),
        "entrants": tuple(standings.entrants),
        "runs": tuple(
            map(
                _run,
                runs.filter(
                    version__benchmark__source__repository=source.repository,
                    version__benchmark__kind__in=[Kind.PUBLIC, Kind.FORK],
                ),
            )
        ),
        "private_runs": private_runs.count_private_runs(version.benchmark),
    }


def _task(entry: VersionTask, blueprint: Blueprint) -> TaskFacts:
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
    )


def _run(run: Run) -> RunFacts:
    last = run.attempts().aggregate(last=Max("finished_at"))["last"]
    passed, valid = (Count("attempts", filter=Q(attempts__outcome__in=each)) for each in (["passed"], GRADED_OUTCOMES))
    tallies = run.entrants.annotate(passed=passed, valid=valid).order_by("pk").values_list("passed", "valid")
    return RunFacts(
        version=run.version.number or 0,
        number=run.number,
        started_at=format_timestamp(run.started_at),
        finished_at=format_timestamp(last) if run.is_finished() else None,
        entrants=tuple(entrant.setup.facts.name for entrant in run.entrants.select_related("setup")),
        scheduled=run.attempts().count(),
        valid=run.attempts().filter(outcome__in=GRADED_OUTCOMES).count(),
        tallies=tuple(tallies),
    )
