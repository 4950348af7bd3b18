"""Publishes a suite: signs a snapshot of each member, and a document that names them and holds the leaderboard."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db import transaction

from benchmarks.runs.models import Run
from benchmarks.runs.results import version_scores
from benchmarks.suites import results as suite_results
from benchmarks.suites.models import Membership, Suite
from benchmarks.suites.results import SuiteResults
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.workspaces.models import Member, Role
from mining.git import mirrors
from publishing.actions import conditions, creators, publications, snapshot_builder, visibility
from publishing.models import Page, Publication, PublishedMember
from publishing.signing import documents
from publishing.snapshot import sample_size, suite_formats
from publishing.snapshot.formats import PageFacts, TaskFacts
from publishing.snapshot.suite_formats import (
    EntrantTally,
    MemberChange,
    MemberFacts,
    SuiteSnapshot,
    SuiteVersionFacts,
)


@dataclass(frozen=True)
class _Content:
    """What a suite's next publication would say."""

    page: PageFacts
    results: SuiteResults
    changes: tuple[MemberChange, ...]

    def is_published_as(self, publication: Publication) -> bool:
        signed = documents.load_suite(publication)
        versions = [each.version.pk for each in self.results.members]
        return (
            list(publication.members.values_list("version", flat=True)) == versions
            and (signed.page, signed.changes) == (self.page, self.changes)
            and signed.results == self.results.standings.results
        )


def publish_suite(member: Member, suite: Suite, address: str, title: str, description: str = "") -> Publication:
    """Signs a suite's results as its next version, puts them on its page, and returns the `Publication`.

    If nothing has changed, it returns the newest publication, and puts its page back if that was withdrawn. A member
    that may not be published is left out, with its reason and its results. Refuses if the rest are under the minimums.
    """
    member.require(Role.PRIMARY_OWNER, suite.workspace_id)
    conditions.require_public(suite)
    page = publications.parse_page_facts(suite, address, title, description)
    visibility.require_not_taken_down(member, suite)
    content = _gather(member, suite, page)
    newest = _newest_publication(suite)
    if newest and content.is_published_as(newest):
        if newest.is_released:
            visibility.put_back(member, suite)
            newest.page.refresh_from_db()
        return newest
    standings = content.results.standings
    if not standings.results.ranked:
        finish = NextStep("Finish a run.", f"fullbench suite run {suite} --entrant CLIENT:MODEL")
        raise Refusal(Code.NOBODY_RANKED, f"No entrant has been run to the end on every member of {suite}.", finish)
    conditions.require_sound_results(str(suite), standings)
    return _sign_and_store(member, suite, content, newest)


def _newest_publication(suite: Suite) -> Publication | None:
    return Publication.objects.not_declined().filter(page__suite=suite).last()


def _gather(member: Member, suite: Suite, page: PageFacts) -> _Content:
    for own_page in Page.objects.filter(benchmark__memberships__suite=suite):
        # The member may have joined after its page was removed.
        with transaction.atomic():
            visibility.update_suites(own_page)
    reasons = {each: each.absence or _obstacle(member, each) for each in suite.current_members()}
    results = suite_results.load_results(suite, [each for each, reason in reasons.items() if not reason])
    measured = {each.membership for each in results.members}
    changes = list(_changes_of_members(suite))
    for membership, reason in reasons.items():
        if membership not in measured:
            changes.append(_change(membership, "left_out", None, reason or "It has no tasks that have been run."))
    return _Content(page, results, tuple(changes))


def _obstacle(member: Member, membership: Membership) -> str:
    """Returns why a member may not be published now, or an empty string. It asks the repository's host."""
    try:
        visibility.require_not_taken_down(member, membership.benchmark)
        mirrors.require_readable(membership.benchmark.source.repository)
    except Refusal as refusal:
        is_down = refusal.code == Code.TAKEN_DOWN
        return Membership.Removal.TAKEN_DOWN.label if is_down else "Its repository is gone or private."
    return ""


def _changes_of_members(suite: Suite) -> Iterator[MemberChange]:
    """Yields each member that was dropped, or that was added when its own results or the suite's were known."""
    for membership in suite.memberships.select_related("benchmark__source"):
        runs = Run.objects.filter(version__benchmark=membership.benchmark)
        if membership.dropped_at:
            yield _change(membership, "dropped", membership.dropped_at.date(), "The creator dropped it after a run.")
        elif runs.filter(started_at__lt=membership.added_at).exists():
            yield _change(membership, "added", membership.added_at.date(), "It had been run before it was added.")
        elif suite.first_run_at and suite.first_run_at < membership.added_at:
            yield _change(membership, "added", membership.added_at.date(), "It was added after the suite's first run.")


def _change(membership: Membership, change: Any, on: date | None, reason: str) -> MemberChange:
    version = suite_results.newest_run_version(membership.benchmark)
    rows = version_scores.load_standings(version).results.rows if version else ()
    return MemberChange(
        name=membership.key,
        repository=membership.benchmark.source.repository,
        change=change,
        on=on,
        reason=reason,
        results=tuple(EntrantTally(entrant=row.name, passed=row.counts.passed, valid=row.counts.valid) for row in rows),
    )


def _sign_and_store(member: Member, suite: Suite, content: _Content, newest: Publication | None) -> Publication:
    creator = creators.require_profile(member.workspace)
    results = content.results
    counts = Counter(task.member for task in results.tasks)
    rows = []
    members = []
    own_tasks: dict[tuple[str, str], TaskFacts] = {}
    for each in results.members:
        name, source = each.membership.key, each.version.benchmark.source
        snapshot = snapshot_builder.build_member(each.version, each.standings, content.page.address, name, creator)
        stored = documents.sign_and_store(snapshot)
        rows.append(PublishedMember(version=each.version, name=name, digest=stored.digest, document=stored.file_digest))
        members.append(
            MemberFacts(
                name=name, repository=source.repository, recipe=source.recipe, digest=stored.digest, tasks=counts[name]
            )
        )
        own_tasks |= {(name, task.ref): task for task in snapshot.tasks}
    number = newest.number + 1 if newest else 1
    document = SuiteSnapshot(
        **snapshot_builder.signed_results_fields(results.standings, creator),
        kind="suite",
        small_sample=sample_size.is_small_sample(results.standings),
        page=content.page,
        version=SuiteVersionFacts(number=number, most_per_repository=suite.most_per_repository),
        members=tuple(members),
        changes=content.changes,
        tasks=tuple(suite_formats.task_facts(task, own_tasks[task.member, task.own_ref]) for task in results.tasks),
        results=results.standings.results,
    )
    with transaction.atomic():
        suite.lock()
        if (current := _newest_publication(suite)) and current != newest:
            # Another request has published meanwhile.
            if content.is_published_as(current):
                return current
            raise Refusal(
                Code.ALREADY_PUBLISHED, f"{current} was published meanwhile.", "Look at it, and publish again."
            )
        publication = publications.store_publication(suite, document, version=None)
        for row in rows:
            row.publication = publication
        PublishedMember.objects.bulk_create(rows)
        Suite.objects.filter(pk=suite.pk).update(version=number)
    return publication
