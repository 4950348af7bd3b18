"""Checks whether a fork's version matches its page, and so can be contributed to it."""

from collections.abc import Iterator, Sequence

from benchmarks.models import Benchmark
from benchmarks.reports.figures import UNRANKED_REASONS
from benchmarks.runs.models import Version
from benchmarks.runs.results.version_scores import Standings
from benchmarks.runs.setups import resolver
from benchmarks.scoring import contributions
from benchmarks.tasks.models import Revision
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.workspaces.models import Role
from publishing.actions import conditions
from publishing.models import Contribution, Fork, Publication
from publishing.signing import documents
from publishing.snapshot import sample_size
from publishing.snapshot.formats import Snapshot

_HOW_TO_FIX_TASKS = "To fix a task, prepare from the page again, approve, validate and freeze a new version."
_MAX_DIFFERENCES_SHOWN = 20


def target_publication(version: Version) -> Publication:
    """Returns the publication that a fork's version would be contributed to.

    That is a released publication of the forked page whose tasks match the version's. If none matches, it is the
    publication that was forked.
    """
    forked = Fork.objects.select_related("publication__page").get(benchmark=version.benchmark_id).publication
    same_size = forked.page.publications.released().exclude(pk=forked.pk).filter(tasks=version.tasks.count())
    for publication in (forked, *same_size.reverse()):
        if not any(_task_differences(version, documents.load_snapshot(publication))):
            return publication
    return forked


def find_differences(version: Version, standings: Standings, publication: Publication) -> list[str]:
    """Returns a sentence for each problem that stops a fork's version from being contributed to `publication`.

    The problems are with the version's entrants, its tasks or its time limit. After twenty, a last sentence counts the
    rest. An empty list means that the version matches.
    """
    page = documents.load_snapshot(publication)
    return _truncate([*_entrant_problems(standings, page), *_task_differences(version, page)])


def advice_for(differences: list[str]) -> str:
    """Returns advice on making a fork's tasks match its page's, or an empty string if no difference is in a task.

    `differences` holds the sentences that `find_differences` returned.
    """
    return _HOW_TO_FIX_TASKS if any(difference.startswith("Task ") for difference in differences) else ""


def blocking_refusal(fork: Benchmark, publication: Publication) -> Refusal | None:
    """Returns the refusal that stops a fork from contributing any version to a page, or None if nothing does.

    The page may be withdrawn or taken down, or staff may have taken down a contribution to it from any workspace that
    has the same primary owner as the fork's.
    """
    if not publication.page.is_live():
        return Refusal(Code.NOT_LIVE, f"The page {publication.page} has been withdrawn or taken down.")
    # A takedown follows the person into every workspace of which they are the primary owner.
    workspaces = fork.workspace.primary_owner().memberships.filter(role=Role.PRIMARY_OWNER).values("workspace")
    earlier = Contribution.objects.filter(version__benchmark__workspace__in=workspaces)
    if earlier.filter(publication__page=publication.page).exclude(taken_down_at=None).exists():
        step = "Its version page gives the reasons, and takes an appeal."
        return Refusal(Code.TAKEN_DOWN, "Staff have taken down a contribution of yours to this page.", step)
    return None


def outdated_notice(fork: Benchmark, publication: Publication) -> str:
    """Returns a notice for a fork's owner if the forked page has a newer version than `publication`.

    The notice says how to contribute to the newest version. If there is no newer version, the string is empty.
    """
    newest = publication.page.publications.released().filter(number__gt=publication.number).last()
    if not newest:
        return ""
    notice = f"The page is at version {newest.number} now, and this belongs on version {publication.number}."
    if Fork.objects.filter(benchmark=fork, publication=newest).exists():
        steps = "prepare from the page under Specs, approve, validate, freeze a new version and run that"
        return f"{notice} This fork has moved to the newest. To join it, {steps}."
    return f"{notice} To join the newest, fork the page again."


def run_warnings(version: Version, entrant_names: Sequence[str]) -> Iterator[str]:
    """Yields warnings, before a fork's run spends money, about results that could not be contributed or ranked."""
    if not version.benchmark.can.be_contributed:
        return
    publication = target_publication(version)
    page = documents.load_snapshot(publication)
    if refusal := blocking_refusal(version.benchmark, publication):
        yield f"{refusal.message} So these results cannot be contributed."
    if differences := _truncate(list(_task_differences(version, page))):
        heading = "This version does not match the page, so it cannot be contributed."
        yield "\n".join([heading, *differences, _HOW_TO_FIX_TASKS])
    if notice := outdated_notice(version.benchmark, publication):
        yield notice
    for setup in resolver.resolve_setups(version, entrant_names, None):
        if setup.facts.agent:
            yield from _setup_warnings(setup.facts.name, setup.facts.is_scripted, setup.cutoff, page)


def _setup_warnings(name: str, is_scripted: bool, cutoff: str | None, page: Snapshot) -> Iterator[str]:
    if page.demo:
        if not is_scripted:
            yield f"{name} is real and the page's models are made up, so it cannot be contributed."
    elif is_scripted:
        yield f"{name} is made up and the page's models are real, so it cannot be contributed."
    elif problem := contributions.cutoff_problem(cutoff, page.tasks, page.results.fresh_since):
        yield f"{name} could be listed on the page, and not ranked: {UNRANKED_REASONS[problem].lower()}."


def _task_differences(version: Version, page: Snapshot) -> Iterator[str]:
    unmatched = dict(version.tasks.values_list("ref", "revision__digest"))
    exclusion_reasons = {exclusion["sha"]: exclusion["reason"] for exclusion in version.exclusions}
    for task in page.tasks:
        digest = unmatched.pop(task.ref, None)
        if digest is None:
            reason = exclusion_reasons.get(task.commit, "Mining did not find its commit.")
            yield f"Task {task.ref} is missing. {reason}"
        elif digest != task.digest:
            yield f"Task {task.ref} has {_describe_change(digest, task.digest)}."
    for ref in unmatched:
        yield f"Task {ref} is not on the page."
    if version.agent_seconds != page.version.agent_seconds:
        minutes = version.agent_seconds // 60
        yield f"An attempt had {minutes} minutes, and the page's had {page.version.agent_seconds // 60}."


def _entrant_problems(standings: Standings, page: Snapshot) -> Iterator[str]:
    for name in dict.fromkeys(entrant.name for entrant in standings.entrants if entrant.unranked_by_owner):
        yield f"{name} ran on this version and is hidden from its leaderboard. Rank it again."
    ranked_ids = {row.id for row in standings.results.ranked}
    if not ranked_ids:
        yield "No entrant has a finished run that can be ranked."
    elif standings.is_demo != page.demo:
        yield "The page's models are made up and these are not." if page.demo else "These models are made up."
    for name in conditions.unattested_entrants(standings):
        yield f"{name} ran without attested closed egress."
    required = sample_size.required_repetitions(len(page.tasks), conditions.required_sizes())
    for entrant in standings.entrants:
        if entrant.id in ranked_ids and not page.demo and entrant.repetitions < required:
            repetitions = format_count(entrant.repetitions, "repetition")
            yield f"{entrant.name} has {repetitions}, and the page needs {required}."


def _truncate(differences: list[str]) -> list[str]:
    hidden = len(differences) - _MAX_DIFFERENCES_SHOWN
    if hidden <= 0:
        return differences
    return [*differences[:_MAX_DIFFERENCES_SHOWN], f"And {hidden:,} more."]


def _describe_change(fork_digest: str, page_digest: str) -> str:
    fork_statement = Revision(digest=fork_digest).definition().statement
    page_statement = Revision(digest=page_digest).definition().statement
    return "a changed statement" if fork_statement != page_statement else "other tests, locks or limits"
