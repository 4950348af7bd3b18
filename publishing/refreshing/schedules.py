"""Has the workers refresh a benchmark or a suite, once or every week or month."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.runs.models import Run, attempts_of, probes_of
from benchmarks.suites import building
from benchmarks.suites.building import Wait
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.workspaces.models import Member, Role
from publishing.models import Refresh, RefreshSchedule, Subject, subject_fields
from publishing.refreshing import refresher
from publishing.refreshing.refresher import Refresher

_PERIODS: dict[str, timedelta] = {
    RefreshSchedule.Period.WEEK: timedelta(weeks=1),
    RefreshSchedule.Period.MONTH: timedelta(days=30),
}


def find_schedule(subject: Subject) -> RefreshSchedule | None:
    return RefreshSchedule.objects.filter(**subject_fields(subject)).first()


def refreshes_of(subject: Subject) -> JobQuerySet[Refresh]:
    return JobQuerySet[Refresh](Refresh).filter(**subject_fields(subject))


@transaction.atomic
def queue_refresh(member: Member, subject: Subject, budget: int, new_entrants: Sequence[str] = ()) -> Refresh:
    """Has the workers refresh now, for at most `budget` microdollars of model cost, unless they are already."""
    refresher.require_refreshable(member, subject, new_entrants)
    subject.lock()
    return _queue(subject, budget, new_entrants)


@transaction.atomic
def set_schedule(
    member: Member, subject: Subject, every: str, budget: int, new_entrants: Sequence[str] = ()
) -> RefreshSchedule:
    """Has the workers refresh now, and then every week or month, for at most `budget` microdollars each time."""
    refresher.require_refreshable(member, subject, new_entrants)
    subject.lock()
    terms = {"every": every, "budget_microdollars": budget, "new_entrants": list(new_entrants)}
    schedule, _ = RefreshSchedule.objects.update_or_create(
        **subject_fields(subject), defaults=terms, create_defaults={**terms, "next_at": timezone.now()}
    )
    return schedule


@transaction.atomic
def stop_refreshing(member: Member, subject: Subject) -> None:
    """Ends the schedule, and any refresh by the workers. Runs that have started go on within their budget."""
    member.require(Role.PRIMARY_OWNER, subject.workspace_id)
    RefreshSchedule.objects.filter(**subject_fields(subject)).delete()
    refreshes_of(subject).cancel()


def queue_due_refreshes() -> None:
    now = timezone.now()
    for schedule in RefreshSchedule.objects.filter(next_at__lte=now):
        with transaction.atomic():
            schedule.subject.lock()
            # Of two workers that sweep at once, only one moves the date.
            if RefreshSchedule.objects.filter(pk=schedule.pk, next_at__lte=now).update(
                next_at=now + _PERIODS[schedule.every]
            ):
                _queue(schedule.subject, schedule.budget_microdollars, schedule.new_entrants)


def run_refresh(job: Refresh) -> RecordResult:
    """Takes a refresh as far as it can go now. When it has ended, returns the function that mails the owner."""
    subject = job.subject
    steps = Refresher(building.primary_owner_of(subject.workspace), subject, job.created_at, job.new_entrants)
    if job.run_ids is None:
        if wait := steps.advance():
            raise building.postponed(wait)
        plan = steps.plan(job.budget_microdollars)
        if plan.resumable_run:
            # What an earlier refresh spent on the same runs came out of its own budget.
            plan = steps.plan(plan.resumable_run.budget_spent() + job.budget_microdollars)
        plan.prepare()
        with transaction.atomic():
            job.run_ids = [run.pk for run in steps.start(plan)]
            job.save(update_fields=["run_ids"])
    runs = Run.objects.filter(pk__in=job.run_ids)
    held_up = probes_of(runs).filter(state=JobState.PAUSED).values("entrant__run")
    if (attempts := attempts_of(runs.exclude(pk__in=held_up)).unfinished()).exists():
        raise building.postponed(Wait("Running", attempts))
    outcome = steps.conclude(list(runs))
    return lambda: refresher.mail_owner(subject, outcome.sentences)


def mail_failure(job: Refresh) -> None:
    error = Refresh.objects.get(pk=job.pk).terminal_error
    refresher.mail_owner(job.subject, [f"The refresh of {job.subject} needs you, and nothing was published.", error])


def _queue(subject: Subject, budget: int, new_entrants: Sequence[str]) -> Refresh:
    lanes.wake(Lane.QUICK)
    return refreshes_of(subject).unfinished().first() or Refresh.objects.create(
        **subject_fields(subject), budget_microdollars=budget, new_entrants=list(new_entrants)
    )
