"""How a fork's version differs from its page."""

from collections.abc import Iterator, Sequence

from django.conf import settings

from benchmarks.models import Benchmark
from benchmarks.reports.figures import UNRANKED_REASONS
from benchmarks.runs.models import Version
from benchmarks.runs.results.version_scores import Standings
from benchmarks.runs.setups import resolver
from benchmarks.scoring import contributions
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.models import Revision
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.workspaces.models import Role
from publishing.actions import conditions
from publishing.models import Contribution, Fork, Publication
from publishing.signing import documents
from publishing.snapshot.formats import Snapshot

CURE = "To mend a task, prepare from the page again, approve, validate and freeze a new version."

_LISTED = 20


def target(version: Version) -> Publication:
    """The version of the page that it matches; failing any, the one that was forked."""
    forked = Fork.objects.select_related("publication__page").get(benchmark=version.benchmark_id).publication
    others = forked.page.publications.released().exclude(pk=forked.pk).filter(tasks=version.tasks.count()).reverse()
    matches = (each for each in (forked, *others) if not any(of_tasks(version, documents.load_snapshot(each))))
    return next(matches, forked)


def of_tasks(version: Version, page: Snapshot) -> Iterator[str]:
    ours = dict(version.tasks.values_list("ref", "revision__digest"))
    left_out = {each["sha"]: each["reason"] for each in version.exclusions}
    for task in page.tasks:
        if (digest := ours.pop(task.ref, None)) is None:
            yield f"Task {task.ref} is missing. {left_out.get(task.commit, 'Mining did not find its commit.')}"
        elif digest != task.digest:
            yield f"Task {task.ref} has {_change(_definition(digest), _definition(task.digest))}."
    yield from (f"Task {ref} is not on the page." for ref in ours)
    if version.agent_seconds != page.version.agent_seconds:
        own, wanted = version.agent_seconds // 60, page.version.agent_seconds // 60
        yield f"An attempt had {own} minutes, and the page's had {wanted}."


def of_entrants(standings: Standings, page: Snapshot) -> Iterator[str]:
    for name in dict.fromkeys(each.name for each in standings.entrants if each.unranked_by_owner):
        yield f"{name} ran on this version and is hidden from its leaderboard. Rank it again."
    ranked = {row.id for row in standings.results.ranked}
    if not ranked:
        yield "No entrant has a finished run that can be ranked."
    elif standings.is_demo != page.demo:
        yield "The page's models are made up and these are not." if page.demo else "These models are made up."
    yield from (f"{name} ran without attested closed egress." for name in conditions.unattested_entrants(standings))
    for each in standings.entrants:
        if each.id in ranked and not page.demo and each.repetitions < settings.MINIMUM_REPETITIONS:
            needs = settings.MINIMUM_REPETITIONS
            yield f"{each.name} has {format_count(each.repetitions, 'repetition')}, and the page needs {needs}."


def listed(differences: list[str]) -> list[str]:
    more = [f"And {len(differences) - _LISTED:,} more."] if len(differences) > _LISTED else []
    return [*differences[:_LISTED], *more]


def obstacle(fork: Benchmark, publication: Publication) -> Refusal | None:
    """Why nothing of this fork's can be contributed, however well it matches."""
    if not publication.page.is_live():
        return Refusal(Code.NOT_LIVE, f"The page {publication.page} has been withdrawn or taken down.")
    led = fork.workspace.primary_owner().memberships.filter(role=Role.PRIMARY_OWNER)
    theirs = Contribution.objects.filter(version__benchmark__workspace__in=led.values("workspace"))
    if theirs.filter(publication__page=publication.page).exclude(taken_down_at=None).exists():
        step = "Its version page gives the reasons, and takes an appeal."
        return Refusal(Code.TAKEN_DOWN, "Staff have taken down a contribution of yours to this page.", step)
    return None


def outdated(fork: Benchmark, publication: Publication) -> str:
    if not (newest := publication.page.publications.released().filter(number__gt=publication.number).last()):
        return ""
    there = f"The page is at version {newest.number} now, and this belongs on version {publication.number}."
    if Fork.objects.filter(benchmark=fork, publication=newest).exists():
        steps = "prepare from the page under Specs, approve, validate, freeze a new version and run that"
        return f"{there} This fork has moved to the newest. To join it, {steps}."
    return f"{there} To join the newest, fork the page again."


def cautions(version: Version, names: Sequence[str]) -> Iterator[str]:
    """Before money is spent on entrants that could not be contributed, or not be ranked."""
    if not version.benchmark.can.be_contributed:
        return
    page = documents.load_snapshot(publication := target(version))
    if refusal := obstacle(version.benchmark, publication):
        yield f"{refusal.message} So these results cannot be contributed."
    if differences := listed(list(of_tasks(version, page))):
        yield "\n".join(["This version does not match the page, so it cannot be contributed.", *differences, CURE])
    yield from filter(None, [outdated(version.benchmark, publication)])
    for each in (each for each in resolver.resolve_setups(version, names, None) if each.facts.agent):
        if each.facts.is_scripted != page.demo:
            kinds = ("real", "made up") if page.demo else ("made up", "real")
            yield "{} is {} and the page's models are {}, so it cannot be contributed.".format(each.facts.name, *kinds)
        elif not page.demo and (why := contributions.staleness(each.cutoff, page.tasks, page.results.fresh_since)):
            yield f"{each.facts.name} could be listed on the page, and not ranked: {UNRANKED_REASONS[why].lower()}."


def _definition(digest: str) -> Definition:
    return Revision(digest=digest).definition()


def _change(ours: Definition, theirs: Definition) -> str:
    return "a changed statement" if ours.statement != theirs.statement else "other tests, locks or limits"
