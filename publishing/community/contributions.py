"""Contributes a fork's results to its page, and ranks, withdraws or takes them down. Each change is logged."""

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

# A contribution can be named by the start of its id, if that is at least this long.
_MIN_REF_LENGTH = 4


def require_fork(benchmark: Benchmark) -> None:
    conditions.require_public(benchmark, Code.NOT_A_FORK)
    if not benchmark.can.be_contributed:
        raise Refusal(Code.NOT_A_FORK, f"{benchmark} is not a fork of a page.", "Publish it instead.")


def contribute(member: Member, version: Version) -> Contribution:
    """Signs the results of a fork's version, lists them under Community runs on the forked page, and returns the row.

    It also adds an entry to the publication log, and emails the page's owner. Only the fork's primary owner may do
    this. Refuses if the page is not live, or if the version's tasks or entrants do not match what the page requires.
    Repeating the request returns the existing `Contribution`, or is refused if the results have changed since.
    """
    benchmark = version.benchmark
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    require_fork(benchmark)
    publication = fork_checks.target_publication(version)
    standings = version_scores.load_standings(version)
    _require_open_to_contributions(benchmark, publication)
    if existing := version.contributions.shown().first():
        _require_unchanged(existing, standings)
        return existing
    _require_match(version, standings, publication)
    creator = creators.require_profile(member.workspace)
    egress.require_closed()
    mirrors.require_readable(benchmark.source.repository)

    page = documents.load_snapshot(publication)
    snapshot = snapshot_builder.build_contribution(version, standings, page, publication.digest, creator)
    stored = documents.sign_and_store(snapshot)
    with transaction.atomic():
        publication.page.lock()
        _require_open_to_contributions(benchmark, publication)
        if existing := version.contributions.shown().first():
            return existing
        # A version that is withdrawn and signed again within a second gives the same digest, and so the same row.
        contribution, _ = publication.contributions.update_or_create(
            digest=stored.digest,
            version=version,
            handle=creator.handle,
            defaults={
                "document": stored.file_digest,
                "contributed_at": timezone.now(),
                "withdrawn_at": None,
                "is_ranked": False,
            },
        )
        _save_and_log(contribution, Event.CONTRIBUTION)
        advice = "It is under Community runs. You can rank it with your own entrants, or leave it there:"
        _mail_owner(publication.version, f"@{creator.handle} has contributed to {publication}", advice)
    return contribution


def newest_contributed(fork: Benchmark) -> Version:
    """Returns the fork's newest version that has a contribution which is not withdrawn, or else its newest version."""
    conditions.require_public(fork, Code.NOT_CONTRIBUTED)
    versions = Version.objects.frozen(fork).filter(contributions__isnull=False, contributions__withdrawn_at=None)
    return versions.last() or Version.objects.numbered(fork)


def withdraw(member: Member, version: Version) -> Contribution:
    """Takes the contribution of a fork's version off its page, logs the withdrawal, and returns the contribution.

    If the contribution was ranked, the page's owner is emailed. A contribution that is already withdrawn is left as it
    is. Only the fork's primary owner may do this, and a version that was never contributed is refused.
    """
    member.require(Role.PRIMARY_OWNER, version.benchmark.workspace_id)
    contribution = version.contributions.last()
    if not contribution:
        raise Refusal(Code.NOT_CONTRIBUTED, f"Version {version.number} has not been contributed.")
    with transaction.atomic():
        _lock(contribution)
        if not contribution.withdrawn_at:
            contribution.withdrawn_at = timezone.now()
            _save_and_log(contribution, Event.CONTRIBUTION_WITHDRAWAL)
            if contribution.is_ranked:
                subject = f"{contribution} is withdrawn"
                _mail_owner(contribution.publication.version, subject, "Your ranking has changed:")
    return contribution


def set_ranked(member: Member, benchmark: Benchmark, ref: str, is_ranked: bool) -> Contribution:
    """Moves a contribution into its page's ranking, or back to the page's unranked "Community runs" section.

    `ref` is the contribution's public id, or at least its first four characters. A move is recorded in the publication
    log, and the contributor is emailed. Refuses to rank a contribution that has no rankable entrant. Returns the
    contribution.

    Only the primary owner of the page's workspace may do this. That person cannot remove a contribution from the page.
    """
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    conditions.require_public(benchmark, Code.NOT_FOUND)
    contribution = _find_by_ref(benchmark, ref)
    if is_ranked and (reason := unrankable_reason(contribution)):
        raise Refusal(Code.NOT_RANKABLE, f"It cannot be ranked. {reason}")
    with transaction.atomic():
        _lock(contribution)
        is_shown = not (contribution.withdrawn_at or contribution.taken_down_at)
        if is_shown and contribution.is_ranked != is_ranked:
            contribution.is_ranked = is_ranked
            _save_and_log(contribution, Event.RANKING if is_ranked else Event.UNRANKING)
            position = "in the ranking" if is_ranked else "back under Community runs"
            subject = f"Your contribution to {contribution.publication} is {position}"
            _mail_owner(contribution.version, subject, "See it at:")
    return contribution


def unrankable_reason(contribution: Contribution) -> str:
    """Returns why none of a contribution's entrants can be ranked, or an empty string if any can."""
    page = documents.load_snapshot(contribution.publication)
    attached = documents.load_attached(contribution)
    if attached.rankable_rows(page):
        return ""
    reasons = [f"{line.label}: {reason.lower()}" for line, reason in attached.lines_with_reasons(page) if reason]
    return f"Every headline task must be fresh for an entrant, and its limits fair ({'; '.join(reasons)})."


def set_taken_down(contribution: Contribution, is_down: bool) -> None:
    """Takes down or restores, for staff, this contribution and all that its workspace has contributed to the page.

    All of them are covered so that another copy of the same results cannot get round a takedown. Each change is
    recorded in the publication log, and the page's owner is emailed if the ranking changes. Call this in a transaction.
    """
    contribution.publication.page.lock()
    for sibling in contribution.with_siblings().filter(taken_down_at__isnull=is_down):
        sibling.taken_down_at = timezone.now() if is_down else None
        _save_and_log(sibling, Event.CONTRIBUTION_TAKEDOWN if is_down else Event.CONTRIBUTION_RESTORATION)
        if sibling.is_ranked and not sibling.withdrawn_at:
            verb = "taken down" if is_down else "restored"
            _mail_owner(sibling.publication.version, f"Staff have {verb} {sibling}", "Your ranking has changed:")


def _find_by_ref(benchmark: Benchmark, ref: str) -> Contribution:
    prefix = ref.strip().lower()
    candidates = Contribution.objects.shown().to(benchmark).filter(digest__startswith=prefix)
    matches = list(candidates[:2]) if len(prefix) >= _MIN_REF_LENGTH else []
    if len(matches) != 1:
        step = NextStep(command=f"fullbench contributions {benchmark}")
        raise Refusal(Code.NOT_FOUND, f"The page has no contribution {ref[:20]!r}.", step)
    return matches[0]


def _require_open_to_contributions(fork: Benchmark, publication: Publication) -> None:
    if refusal := fork_checks.blocking_refusal(fork, publication):
        raise refusal


def _require_match(version: Version, standings: Standings, publication: Publication) -> None:
    differences = fork_checks.find_differences(version, standings, publication)
    if differences:
        lines = [f"Version {version.number} does not match {publication}:"]
        lines += [f"  {difference}" for difference in differences]
        raise Refusal(Code.DOES_NOT_MATCH, "\n".join(lines), fork_checks.advice_for(differences))


def _require_unchanged(contribution: Contribution, standings: Standings) -> None:
    if list(documents.load_contribution(contribution).entrants) != standings.entrants:
        message = "This version is contributed already, and a contribution never changes."
        raise Refusal(Code.ALREADY_CONTRIBUTED, message, "To add its newer runs, withdraw it and contribute again.")


def _lock(contribution: Contribution) -> None:
    contribution.publication.page.lock()
    contribution.refresh_from_db()


def _save_and_log(contribution: Contribution, event: Event) -> None:
    """Saves a changed contribution, updates its page's summary and cache, and appends the event to the log."""
    contribution.save()
    publication = contribution.publication
    summaries.update_summary(publication)
    publication.page.change()
    publication_log.append(event, publication, contribution.digest)


def _mail_owner(version: Version | None, subject: str, advice: str) -> None:
    """Emails the primary owner of the version's workspace, with a link to the version's Publish or Contribute page."""
    assert version, "Only a benchmark's page takes contributions."
    url_name = "contribute" if version.benchmark.can.be_contributed else "publish"
    url = site.origin() + reverse(url_name, args=[version.benchmark_id, version.number])
    version.benchmark.workspace.mail_primary_owner(subject, f"{subject}.\n\n{advice}\n{url}\n")
