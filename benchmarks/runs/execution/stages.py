"""Holds an evaluation's later cells back until the earlier ones have ended, and removes those that are not needed."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from benchmarks.runs.costs import billing
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, AttemptOutcome, Run, attempts_of
from benchmarks.scoring import stopping
from benchmarks.scoring.stopping import CellResult, Decision, Rule
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobQuerySet, JobState


def is_due() -> Q:
    """Returns a filter for the attempts whose earlier stages have ended, in every run that shares their budget."""
    in_group = Q(entrant__run__budget_group=OuterRef("entrant__run__budget_group")) & ~Q(entrant__run__budget_group="")
    earlier = JobQuerySet[Attempt](Attempt).unfinished().filter(stage__lt=OuterRef("stage"))
    return Q(stage=0) | ~Q(Exists(earlier.filter(Q(entrant__run=OuterRef("entrant__run")) | in_group)))


def admit(attempt: Attempt) -> bool:
    """Returns whether an attempt that a worker has just claimed should run. If not, it has been deleted.

    The first attempt of a stage to be claimed takes the look at the stages before it, for all the others.
    """
    run = attempt.entrant.run
    if not attempt.stage:
        return True
    with transaction.atomic():
        # The runs of a suite belong to several benchmarks, so only their workspace's lock covers them all.
        run.workspace.lock()
        runs = run.budget_runs()
        if runs.filter(pk=run.pk, decided_stage__lt=attempt.stage).exists():
            _remove_unneeded(run, _decide(run))
            runs.update(decided_stage=attempt.stage)
            lanes.wake(Lane.SANDBOX)
        return Attempt.objects.filter(pk=attempt.pk).exists()


def _decide(run: Run) -> Decision:
    with_agents = attempts_of(run.budget_runs()).exclude(entrant__setup__data__steps=[])
    rows = with_agents.values_list("cell", "entrant__setup__data__name", "task__revision", "stage", "outcome")
    # A group that was resumed has some cells twice. One with a verdict stands for both.
    cells = {
        cell: CellResult(
            str(setup), str(task), stage, outcome == AttemptOutcome.PASSED if outcome in GRADED_OUTCOMES else None
        )
        for cell, setup, task, stage, outcome in sorted(rows, key=lambda row: row[-1] in GRADED_OUTCOMES)
    }
    return stopping.decide(cells.values(), Rule.model_validate(run.stopping))


def _remove_unneeded(run: Run, decision: Decision) -> None:
    for each in run.budget_runs():
        for entrant in each.entrants.select_related("setup"):
            last_stage = decision.dropped.get(entrant.setup.facts.name, decision.stopped_after)
            if last_stage is not None:
                later = each.attempts().filter(entrant=entrant, stage__gt=last_stage)
                untried = each.attempts().filter(pk__in=list(later.filter(tries=None).values_list("pk", flat=True)))
                billing.release(each, untried.exclude(state=JobState.DONE))
                untried.delete()
