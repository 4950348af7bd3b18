"""Lets an owner appeal a takedown, and staff uphold the takedown or restore what was taken down."""

from django.db import transaction
from django.db.models import Q

from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import sanitize
from fullbench.workspaces.models import Member, Role, User
from moderation import decisions, takedowns
from moderation.models import Appeal, Decision, Takedown
from publishing.models import Page, Subject


def active_takedowns(subject: Subject) -> list[Takedown]:
    """Returns the takedowns in force against a benchmark's or a suite's page, or a benchmark's contributions."""
    against_it = Q(page__in=Page.objects.of(subject), contribution=None)
    if isinstance(subject, Benchmark):
        against_it |= Q(contribution__version__benchmark=subject)
    active = Takedown.objects.filter(against_it, lifted_at=None)
    return list(active.prefetch_related("appeals"))


def file_appeal(member: Member, subject: Subject, takedown_id: int, text: str) -> Appeal:
    """Files and returns an appeal against a takedown of a benchmark's page or contribution, and emails the moderators.

    Only the workspace's primary owner may appeal. Refuses if the takedown is not in force or already has an open
    appeal, or if the text is not 20 to 4,000 characters long.
    """
    member.require(Role.PRIMARY_OWNER, subject.workspace_id)
    text = sanitize(text).strip()
    if not 20 <= len(text) <= 4000:
        raise Refusal(Code.BAD_APPEAL, f"An appeal has 20 to 4,000 characters, and this one has {len(text):,}.")
    with transaction.atomic():
        takedown = _lock_active_takedown(subject, takedown_id)
        if takedown.appeals.filter(state=Appeal.State.OPEN).exists():
            step = "You will be emailed when staff have decided it."
            raise Refusal(Code.APPEAL_OPEN, "An appeal is open already.", step)
        appeal = takedown.appeals.create(text=text, created_by=member.user)
        decisions.email_moderators(appeal)
    return appeal


def uphold(staff: User, appeal: Appeal, reasons: str) -> None:
    """Rejects an appeal, so that the takedown stays in force. The benchmark's owner can appeal again.

    The decision is recorded, and emailed to the owner and to those whose reports led to the takedown.
    """
    reasons = decisions.authorize(staff, reasons)
    takedown = appeal.takedown
    with transaction.atomic():
        _lock_open_appeal(appeal)
        Appeal.objects.filter(pk=appeal.pk).update(state=Appeal.State.UPHELD, answer=reasons)
        decisions.record(staff, Decision.Kind.UPHELD, takedown.page, appeal, reasons)
        takedowns.email_owner_and_reporters(takedown, f"After an appeal, {takedown.subject} stays down", reasons)


def restore(staff: User, appeal: Appeal, reasons: str) -> None:
    """Grants an open appeal and lifts its takedown, records the decision, and emails the owner and the reporters."""
    with transaction.atomic():
        _lock_open_appeal(appeal)
        takedowns.restore(staff, appeal.takedown, reasons)


def _lock_active_takedown(subject: Subject, takedown_id: int) -> Takedown:
    for takedown in active_takedowns(subject):
        if takedown.pk == takedown_id:
            takedown.page.lock()
            takedown.refresh_from_db()
            if not takedown.lifted_at:
                return takedown
    raise Refusal(Code.NOT_TAKEN_DOWN, "That takedown is not in force, so there is nothing to appeal.")


def _lock_open_appeal(appeal: Appeal) -> None:
    appeal.takedown.page.lock()
    if not Appeal.objects.filter(pk=appeal.pk, state=Appeal.State.OPEN).exists():
        raise Refusal(Code.ALREADY_DECIDED, f"{appeal} has been decided already.")
