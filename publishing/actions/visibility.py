"""Putting a page in front of visitors, and taking it away. Each change is an entry in the log."""

from django.db import transaction
from django.utils import timezone

from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.mail import outbox
from fullbench.workspaces.models import Member, Role
from mining.git import mirrors
from publishing.actions import conditions
from publishing.community import announcements
from publishing.models import Page, Publication
from publishing.signing import publication_log
from publishing.snapshot.formats import PageFacts


def release(publication: Publication, facts: PageFacts) -> None:
    """Call it in a transaction that holds the page's lock. A withdrawn page comes back with all its versions."""
    publication.review = Publication.Review.RELEASED
    publication.save(update_fields=["review"])
    texts = {"title": facts.title, "description": facts.description}
    publication.page.change(withdrawn_at=None, **(texts if newest_release(publication.page) == publication else {}))
    publication_log.append("publication", publication)
    announcements.announce_version(publication)


def withdraw(member: Member, benchmark: Benchmark) -> Page:
    """It also takes back any version that is waiting for review."""
    page = require_page(member, benchmark)
    with transaction.atomic():
        page.lock()
        page.publications.filter(review=Publication.Review.WAITING).delete()
        if not page.withdrawn_at and (publication := newest_release(page)):
            page.change(withdrawn_at=timezone.now())
            publication_log.append("withdrawal", publication)
            outbox.cancel_queued(page.topic)
    return page


def put_back(member: Member, benchmark: Benchmark) -> Page:
    page = require_page(member, benchmark)
    require_not_taken_down(member, benchmark)
    if page.withdrawn_at:
        mirrors.require_readable(benchmark.source.repository)
    with transaction.atomic():
        page.lock()
        if page.withdrawn_at and (publication := newest_release(page)):
            page.change(withdrawn_at=None)
            publication_log.append("publication", publication)
    return page


def set_taken_down(page: Page, is_down: bool) -> None:
    """For staff. Call it in a transaction that holds the page's lock."""
    if not (publication := newest_release(page)):
        raise Refusal(Code.NOT_PUBLISHED, f"Nothing of {page} has been released.", "Decline what is waiting instead.")
    page.change(taken_down_at=timezone.now() if is_down else None)
    publication_log.append("takedown" if is_down else "restoration", publication)
    if is_down:
        outbox.cancel_queued(page.topic)


def require_not_taken_down(member: Member, benchmark: Benchmark) -> None:
    """Nor is it got round by another benchmark of the repository, in any workspace that the person leads."""
    led = member.user.memberships.filter(role=Role.PRIMARY_OWNER).values("workspace")
    same = Page.objects.filter(benchmark__workspace__in=led, benchmark__source__repository=benchmark.source.repository)
    if page := same.exclude(taken_down_at=None).first():
        step = "Its version page gives the reasons, and takes an appeal."
        raise Refusal(Code.TAKEN_DOWN, f"Staff have taken down {page}, your page of this repository.", step)


def require_page(member: Member, benchmark: Benchmark, role: Role = Role.PRIMARY_OWNER) -> Page:
    member.require(role, benchmark.workspace_id)
    if page := Page.objects.filter(benchmark=benchmark).first():
        return page
    conditions.require_public(benchmark, Code.NOT_PUBLISHED)
    step = NextStep(command=f"fullbench publish {benchmark} --address ADDRESS --title TITLE")
    raise Refusal(Code.NOT_PUBLISHED, f"{benchmark} has not been published.", step)


def newest_release(page: Page) -> Publication | None:
    return page.publications.released().last()
