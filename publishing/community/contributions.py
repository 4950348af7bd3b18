"""The actions on a contribution. Each is an entry in the log."""

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.runs.results import version_scores
from benchmarks.runs.results.version_scores import Standings
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import site
from fullbench.workspaces.models import Member, Role
from mining.git import mirrors
from publishing.actions import conditions, creators, snapshot_builder, summaries
from publishing.community import fork_checks
from publishing.models import Contribution, Publication
from publishing.signing import documents, publication_log
from publishing.snapshot.log_entries import Event
from sandboxes.diagnostics import egress


def differences(version: Version, standings: Standings, publication: Publication) -> list[str]:
    page = documents.load_snapshot(publication)
    return fork_checks.listed([*fork_checks.of_entrants(standings, page), *fork_checks.of_tasks(version, page)])


def require_fork(benchmark: Benchmark) -> None:
    conditions.require_public(benchmark, Code.NOT_A_FORK)
    if not benchmark.can.be_contributed:
        raise Refusal(Code.NOT_A_FORK, f"{benchmark} is not a fork of a page.", "Publish it instead.")


def contribute(member: Member, version: Version) -> Contribution:
    """Asking again for what is already contributed gives that contribution."""
    benchmark = version.benchmark
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    require_fork(benchmark)
    publication, standings = fork_checks.target(version), version_scores.load_standings(version)
    _require_open(benchmark, publication)
    if existing := version.contributions.shown().first():
        return _unchanged(existing, standings)
    if found := differences(version, standings, publication):
        message = "\n".join(
            [f"Version {version.number} does not match {publication}:", *(f"  {each}" for each in found)]
        )
        raise Refusal(
            Code.DOES_NOT_MATCH, message, fork_checks.CURE if any(each.startswith("Task") for each in found) else ""
        )
    creator = creators.require_profile(member.workspace)
    egress.require_closed()
    mirrors.require_readable(benchmark.source.repository)
    page = documents.load_snapshot(publication)
    digest, stored = documents.sign_and_store(
        snapshot_builder.build_contribution(version, standings, page, publication.digest, creator)
    )
    with transaction.atomic():
        publication.page.lock()
        _require_open(benchmark, publication)
        if existing := version.contributions.shown().first():
            return existing
        # Signed twice in one second, around a withdrawal, it is the same document.
        fields = {"document": stored, "contributed_at": timezone.now(), "withdrawn_at": None, "is_ranked": False}
        contribution, _ = publication.contributions.update_or_create(
            digest=digest, version=version, handle=creator.handle, defaults=fields
        )
        _changed(contribution, "contribution")
        advice = "It is under Community runs. You can rank it with your own entrants, or leave it there:"
        _tell(publication.version, f"@{creator.handle} has contributed to {publication}", advice)
    return contribution


def newest_contributed(fork: Benchmark) -> Version:
    """Failing any, its newest version."""
    conditions.require_public(fork, Code.NOT_CONTRIBUTED)
    versions = Version.objects.frozen(fork).filter(contributions__isnull=False, contributions__withdrawn_at=None)
    return versions.last() or Version.objects.numbered(fork)


def withdraw(member: Member, version: Version) -> Contribution:
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    if not (contribution := version.contributions.last()):
        raise Refusal(Code.NOT_CONTRIBUTED, f"Version {version.number} has not been contributed.")
    with transaction.atomic():
        _hold(contribution)
        if not contribution.withdrawn_at:
            contribution.withdrawn_at = timezone.now()
            _changed(contribution, "contribution_withdrawal")
            if contribution.is_ranked:
                _tell(contribution.publication.version, f"{contribution} is withdrawn", "Your ranking has changed:")
    return contribution


def set_ranked(member: Member, benchmark: Benchmark, ref: str, is_ranked: bool) -> Contribution:
    """For the page's creator, who can rank a contribution or list it, but not take it off the page."""
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    conditions.require_public(benchmark, Code.NOT_FOUND)
    ours = Contribution.objects.shown().to(benchmark)
    found = list(ours.filter(digest__startswith=ref.strip().lower())[:2]) if len(ref.strip()) >= 4 else []
    if len(found) != 1:
        step = NextStep(command=f"fullbench contributions {benchmark}")
        raise Refusal(Code.NOT_FOUND, f"The page has no contribution {ref[:20]!r}.", step)
    [contribution] = found
    if is_ranked and (why := why_unrankable(contribution)):
        raise Refusal(Code.NOT_RANKABLE, f"It cannot be ranked. {why}")
    with transaction.atomic():
        _hold(contribution)
        if contribution.is_ranked != is_ranked and not (contribution.withdrawn_at or contribution.taken_down_at):
            contribution.is_ranked = is_ranked
            _changed(contribution, "ranking" if is_ranked else "unranking")
            where = "in the ranking" if is_ranked else "back under Community runs"
            _tell(contribution.version, f"Your contribution to {contribution.publication} is {where}", "See it at:")
    return contribution


def why_unrankable(contribution: Contribution) -> str:
    """Empty if any of its entrants can be ranked."""
    page = documents.load_snapshot(contribution.publication)
    guest = documents.load_attached(contribution)
    if guest.rankable(page):
        return ""
    reasons = "; ".join(f"{line.label}: {why.lower()}" for line, why in guest.lines(page) if why)
    return f"Every headline task must be fresh for an entrant, and its limits fair ({reasons})."


def set_taken_down(contribution: Contribution, is_down: bool) -> None:
    """For staff. Call it in a transaction. It covers its siblings, or a fresh copy would get round it."""
    contribution.publication.page.lock()
    for each in contribution.with_siblings().filter(taken_down_at__isnull=is_down):
        each.taken_down_at = timezone.now() if is_down else None
        _changed(each, "contribution_takedown" if is_down else "contribution_restoration")
        if each.is_ranked and not each.withdrawn_at:
            verb = "taken down" if is_down else "restored"
            _tell(each.publication.version, f"Staff have {verb} {each}", "Your ranking has changed:")


def _require_open(fork: Benchmark, publication: Publication) -> None:
    if refusal := fork_checks.obstacle(fork, publication):
        raise refusal


def _unchanged(contribution: Contribution, standings: Standings) -> Contribution:
    if list(documents.load_contribution(contribution).entrants) != standings.entrants:
        message = "This version is contributed already, and a contribution never changes."
        raise Refusal(Code.ALREADY_CONTRIBUTED, message, "To add its newer runs, withdraw it and contribute again.")
    return contribution


def _hold(contribution: Contribution) -> None:
    contribution.publication.page.lock()
    contribution.refresh_from_db()


def _changed(contribution: Contribution, event: Event) -> None:
    contribution.save()
    publication = contribution.publication
    summaries.update_summary(publication)
    publication.page.change()
    publication_log.append(event, publication, contribution.digest)


def _tell(version: Version, subject: str, advice: str) -> None:
    """The primary owner of that version's workspace."""
    page = reverse(
        "contribute" if version.benchmark.can.be_contributed else "publish", args=[version.benchmark_id, version.number]
    )
    version.benchmark.workspace.mail_primary_owner(subject, f"{subject}.\n\n{advice}\n{site.origin()}{page}\n")
