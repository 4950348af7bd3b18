"""Releases, withdraws, takes down and restores a page. Each change is an entry in the publication log."""

from django.db import transaction
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.suites.models import Membership, Suite
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane
from fullbench.mail import outbox
from fullbench.workspaces.models import Member, Role
from mining.git import mirrors
from publishing.actions import conditions
from publishing.models import Announcement, Page, Publication, PublishedMember, Subject
from publishing.signing import publication_log
from publishing.snapshot.formats import PageFacts
from publishing.snapshot.log_entries import Event


def release(publication: Publication, page_facts: PageFacts) -> None:
    """Makes a signed publication visible to visitors, logs it, and queues the mail to its page's followers.

    If the page was withdrawn, it comes back with all its versions. Call this in a transaction that holds the page's
    lock.
    """
    publication.review = Publication.Review.RELEASED
    publication.save(update_fields=["review"])
    page = publication.page
    if newest_release(page) == publication:
        page.change(withdrawn_at=None, title=page_facts.title, description=page_facts.description)
    else:
        page.change(withdrawn_at=None)
    publication_log.append(Event.PUBLICATION, publication)
    update_suites(page)
    announce_version(publication)


def announce_version(publication: Publication) -> None:
    """Queues the job that emails a page's followers about a newly published version.

    Does nothing if the page has no confirmed followers. A version is announced at most once.
    """
    if publication.page.followers.exclude(confirmed_at=None).exists():
        Announcement.objects.get_or_create(publication=publication)
        lanes.wake(Lane.QUICK)


def withdraw(member: Member, subject: Subject) -> Page:
    """Takes a page off the public site, records that in the publication log, and returns the page.

    It also deletes any publication that is waiting for review, and cancels unsent mail to the page's followers.
    Released publications are kept, so the page can be put back. Only the primary owner may do this.
    """
    page = require_page(member, subject)
    with transaction.atomic():
        page.lock()
        page.publications.filter(review=Publication.Review.WAITING).delete()
        publication = newest_release(page)
        if publication and not page.withdrawn_at:
            page.change(withdrawn_at=timezone.now())
            publication_log.append(Event.WITHDRAWAL, publication)
            update_suites(page)
            outbox.cancel_queued(page.mail_topic)
    return page


def put_back(member: Member, subject: Subject) -> Page:
    """Shows a withdrawn page again, records that in the publication log, and returns the page.

    A page that is not withdrawn is left as it is. Refuses if the repository is no longer public, or if staff have taken
    the page down. Only the primary owner may do this.
    """
    page = require_page(member, subject)
    require_not_taken_down(member, subject)
    if page.withdrawn_at and isinstance(subject, Benchmark):
        mirrors.require_readable(subject.source.repository)
    with transaction.atomic():
        page.lock()
        publication = newest_release(page)
        if publication and page.withdrawn_at:
            page.change(withdrawn_at=None)
            publication_log.append(Event.PUBLICATION, publication)
            update_suites(page)
    return page


def set_taken_down(page: Page, is_down: bool) -> None:
    """Takes a page off the public site for staff, or restores it, and records that in the publication log.

    A takedown also cancels unsent mail to the page's followers. Refuses a page that has no released publication. Call
    this in a transaction that holds the page's lock.
    """
    publication = newest_release(page)
    if not publication:
        raise Refusal(Code.NOT_PUBLISHED, f"Nothing of {page} has been released.", "Decline what is waiting instead.")
    page.change(taken_down_at=timezone.now() if is_down else None)
    publication_log.append(Event.TAKEDOWN if is_down else Event.RESTORATION, publication)
    update_suites(page)
    if is_down:
        outbox.cancel_queued(page.mail_topic)


def update_suites(page: Page) -> None:
    """Takes a benchmark off its suites' pages while its own page is withdrawn or taken down, or puts it back on them.

    Each change is logged. The suites' scores stay as they were signed.
    """
    removal = ""
    if page.taken_down_at or page.withdrawn_at:
        removal = Membership.Removal.TAKEN_DOWN if page.taken_down_at else Membership.Removal.WITHDRAWN
    for membership in Membership.objects.filter(benchmark__page=page).exclude(removal=removal):
        Membership.objects.filter(pk=membership.pk).update(removal=removal)
        of_suite = Publication.objects.released().filter(page__suite=membership.suite_id)
        if bool(removal) != bool(membership.removal):
            for published in PublishedMember.objects.filter(publication__in=of_suite, name=membership.key):
                event = Event.MEMBER_REMOVAL if removal else Event.MEMBER_RESTORATION
                publication_log.append(event, published.publication, published.digest)
        for suite_page in Page.objects.filter(suite=membership.suite_id):
            suite_page.change()


def require_not_taken_down(member: Member, subject: Subject) -> None:
    """Refuses if staff have taken down one of this member's pages for the benchmark's repository.

    It looks at every workspace of which the member is the primary owner, so that a new benchmark or a new team cannot
    be used to get round a takedown.
    """
    workspaces = member.user.memberships.filter(role=Role.PRIMARY_OWNER).values("workspace")
    taken_down = Page.objects.taken_down().filter(workspace__in=workspaces)
    if isinstance(subject, Suite):
        repositories = {each.benchmark.source.repository for each in subject.current_members()}
        for suite_page in taken_down.exclude(suite=None):
            theirs = Membership.objects.filter(suite=suite_page.suite_id).values_list("benchmark__source__repository")
            if suite_page.suite == subject or repositories >= {repository for (repository,) in theirs}:
                step = "That suite's own page gives the reasons, and takes an appeal."
                raise Refusal(
                    Code.TAKEN_DOWN, f"Staff have taken down {suite_page}, your page of these repositories.", step
                )
    elif page := taken_down.filter(benchmark__source__repository=subject.source.repository).first():
        step = "Its version page gives the reasons, and takes an appeal."
        raise Refusal(Code.TAKEN_DOWN, f"Staff have taken down {page}, your page of this repository.", step)


def require_page(member: Member, subject: Subject, role: Role = Role.PRIMARY_OWNER) -> Page:
    """Returns a benchmark's or a suite's page. Refuses if it has none, or if the member lacks `role`."""
    member.require(role, subject.workspace_id)
    if page := Page.objects.of(subject).first():
        return page
    conditions.require_public(subject, Code.NOT_PUBLISHED)
    command = "suite publish" if isinstance(subject, Suite) else "publish"
    step = NextStep(command=f"fullbench {command} {subject} --address ADDRESS --title TITLE")
    raise Refusal(Code.NOT_PUBLISHED, f"{subject} has not been published.", step)


def newest_release(page: Page) -> Publication | None:
    """Returns the page's newest released publication, or None, even if the page is withdrawn or taken down."""
    return page.publications.released().last()
