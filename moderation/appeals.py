"""An owner appeals a takedown, and staff uphold it or restore what was taken down."""

from django.db import transaction
from django.db.models import Q

from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import sanitize
from fullbench.workspaces.models import Member, Role, User
from moderation import decisions, takedowns
from moderation.models import Appeal, Decision, Takedown


def against(benchmark: Benchmark) -> list[Takedown]:
    """Those that stand, of its page or of a contribution that it made."""
    ours = Q(page__benchmark=benchmark, contribution=None) | Q(contribution__version__benchmark=benchmark)
    return list(Takedown.objects.filter(ours, lifted_at=None).prefetch_related("appeals"))


def appeal(member: Member, benchmark: Benchmark, takedown_id: int, text: str) -> Appeal:
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    if not 20 <= len(text := sanitize(text).strip()) <= 4000:
        raise Refusal(Code.BAD_APPEAL, f"An appeal has 20 to 4,000 characters, and this one has {len(text):,}.")
    with transaction.atomic():
        if takedown := next((each for each in against(benchmark) if each.pk == takedown_id), None):
            takedown.page.lock()
            takedown.refresh_from_db()
        if not takedown or takedown.lifted_at:
            raise Refusal(Code.NOT_TAKEN_DOWN, "That takedown does not stand, so there is nothing to appeal.")
        if takedown.appeals.filter(state=Appeal.State.OPEN).exists():
            raise Refusal(
                Code.APPEAL_OPEN, "An appeal is open already.", "You will be emailed when staff have decided it."
            )
        filed = takedown.appeals.create(text=text, created_by=member.user)
        decisions.tell_moderators(filed)
    return filed


def uphold(staff: User, appeal: Appeal, why: str) -> None:
    """Its owner can appeal again."""
    why, takedown = decisions.reasons(staff, why), appeal.takedown
    with transaction.atomic():
        _hold(appeal)
        Appeal.objects.filter(pk=appeal.pk).update(state=Appeal.State.UPHELD, answer=why)
        decisions.record(staff, Decision.Kind.UPHELD, takedown.page, appeal, why)
        takedowns.tell_all(takedown, f"After an appeal, {takedown.subject} stays down", why)


def restore(staff: User, appeal: Appeal, why: str) -> None:
    with transaction.atomic():
        _hold(appeal)
        takedowns.restore(staff, appeal.takedown, why)


def _hold(appeal: Appeal) -> None:
    appeal.takedown.page.lock()
    if not Appeal.objects.filter(pk=appeal.pk, state=Appeal.State.OPEN).exists():
        raise Refusal(Code.ALREADY_DECIDED, f"{appeal} has been decided already.")
