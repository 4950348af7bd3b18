"""What a run will take: attempts, credits, quota and model cost."""

from benchmarks.runs.costs import billing, budgets
from benchmarks.runs.costs.caps import caps_for, cost_in_words
from benchmarks.runs.costs.past_costs import usual_cost
from benchmarks.runs.launch import orders, pilots
from benchmarks.runs.launch.orders import ARMS, REPETITIONS, Order
from benchmarks.runs.models import Run, Version
from benchmarks.runs.setups import credentials
from benchmarks.runs.setups.resolver import ResolvedSetup
from benchmarks.scoring import intervals
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.values import Value, digest_of
from fullbench.workspaces.models import Member, Role


class Estimate(Value):
    version_id: int
    entrants: tuple[str, ...]
    tasks: int
    repetitions: int
    attempts: int
    # The number of the unfinished run that would go on.
    resumes: int | None
    # Those that would not go on though they have some of the same entrants, since their setups or repetitions differ.
    leaves_unfinished: tuple[int, ...]
    # The entrants whose whole runs this one would take the place of.
    reruns: tuple[str, ...]
    credits: int
    balance: int
    # Public attempts: those that this would take, and those left this month. None for a private benchmark.
    quota: int | None
    quota_left: int | None
    # What providers will bill, in microdollars. None is unknown.
    expected_microdollars: int | None
    most_microdollars: int | None
    # The budget that would hold, and the least under which one more paid attempt could start.
    budget_microdollars: int | None
    least_budget_microdollars: int
    # What that budget has paid for already: the run so far, and any pilot.
    spent_microdollars: int
    # The model cost, the limit and the budget, as sentences.
    cost_in_words: tuple[str, ...]
    setups: tuple[str, ...]
    interval_width: int
    missing_keys: tuple[str, ...]

    @property
    def terms(self) -> str:
        """A digest of what a person agrees to by confirming it."""
        what = [self.version_id, self.setups, self.attempts, self.resumes]
        return digest_of([*what, self.credits, str(self.budget_microdollars)])


def estimate_run(member: Member, version: Version, order: Order) -> Estimate:
    member.require(Role.MEMBER, version.benchmark.workspace_id)
    field, workspace = orders.resolve_order(version, order), member.workspace
    run, tasks = orders.find_resumable_run(version, field, order), version.tasks.count()
    repetitions = run.repetitions if run else order.repetitions or REPETITIONS[0]
    todo = [(each, _left(run, each) if run else tasks * len(ARMS) * repetitions) for each in field]
    paid = [(each, attempts) for each, attempts in todo if each.provider and attempts]
    usual = [(usual_cost(version, each), attempts) for each, attempts in paid]
    total, is_public = sum(attempts for _, attempts in todo), not version.benchmark.can.run_without_quota
    unpaid = ledger.unreserved(run.ungraded_attempts()).count() if run else total
    keyless = (each.provider for each, _ in paid if each.provider and not credentials.has_key(workspace, each.provider))
    names, others = [each.facts.name for each in field], version.runs.exclude(pk=run.pk if run else 0)
    alike = others.filter(entrants__setup__data__name__in=names).distinct()
    done = {entrant.setup.digest for each in alike if each.is_fully_graded() for entrant in each.entrants.all()}
    caps = caps_for(todo, order.budget, order.limit, run, pilots.uncounted_spending(version))
    is_known = all(cost is not None for cost, _ in usual)
    expected = round(sum((cost or 0) * attempts for cost, attempts in usual)) if is_known else None
    least_attempt = min((each.facts.chosen_limit or 1 for each, _ in paid), default=0)
    return Estimate(
        version_id=version.pk,
        entrants=tuple(names),
        tasks=tasks,
        repetitions=repetitions,
        attempts=total,
        resumes=run.number if run else None,
        leaves_unfinished=() if run else tuple(each.number for each in alike if not each.is_fully_graded()),
        reruns=tuple(each.facts.name for each in field if each.facts.digest in done),
        credits=unpaid * version.benchmark.prices.attempt,
        balance=ledger.balance(workspace),
        quota=unpaid if is_public else None,
        quota_left=billing.quota_left(workspace) if is_public else None,
        expected_microdollars=expected,
        most_microdollars=caps.most_microdollars,
        budget_microdollars=caps.budget_microdollars,
        least_budget_microdollars=budgets.minimum_budget(run) if run else caps.spent_microdollars + least_attempt,
        spent_microdollars=caps.spent_microdollars,
        cost_in_words=tuple(cost_in_words(expected, caps)),
        setups=tuple(sorted(each.facts.digest for each in field)),
        interval_width=intervals.width_at_half(tasks),
        missing_keys=tuple(sorted({provider.key_variable for provider in keyless})),
    )


def confirmed_estimate(member: Member, version: Version, order: Order) -> Estimate:
    """Returns the estimate as it now stands. Refuses if the order confirms another."""
    estimate = estimate_run(member, version, order)
    if order.confirmed and estimate.terms != order.confirmed:
        raise Refusal(
            Code.ESTIMATE_CHANGED, "The estimate has changed since you saw it.", "Read it, and confirm again."
        )
    return estimate


def _left(run: Run, candidate: ResolvedSetup) -> int:
    return run.ungraded_attempts().filter(entrant=run.entrant_with(candidate.facts)).count()
