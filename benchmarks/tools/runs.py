from dataclasses import replace
from typing import Annotated, Any

from django.db.models import Count
from pydantic import Field

from benchmarks.reports.figures import DEMO_NOTICE, Leaderboard
from benchmarks.runs.launch import estimates, launcher, orders, pilots
from benchmarks.runs.launch.estimates import Estimate
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import GRADED_OUTCOMES, Run, Version
from benchmarks.runs.results import unrank, version_scores
from benchmarks.runs.results.attempt_records import last_error
from benchmarks.runs.versions import freezer
from benchmarks.scoring.results import Pair, Row
from benchmarks.tools import progress
from benchmarks.tools.lookups import VersionNumber, find_benchmark, find_version
from benchmarks.tools.progress import Progress
from fullbench import hooks
from fullbench.agent_api.registry import READ, WRITE, tool
from fullbench.agent_api.tool_types import (
    Dollars,
    Done,
    Id,
    IdempotencyKey,
    Name,
    Undo,
    Untrusted,
    parse_optional_dollars,
    untrusted,
)
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role

Entrants = Annotated[list[Name], Field(max_length=100, description="From list_models, such as codex:gpt-6.2-sol.")]
Repetitions = Annotated[Id | None, Field(description="3 to 10. Default: 3.")]
Budget = Annotated[
    Dollars,
    Field(description="US dollars. The run pauses at this model cost. Default: 100, or all that limit_usd allows."),
]
Limit = Annotated[Dollars, Field(description="US dollars. An attempt is stopped and graded at this cost. Default: 20.")]
Terms = Annotated[
    Name, Field(min_length=1, description="From estimate_public_benchmark_run, for these same arguments.")
]
RunNumber = Annotated[Id | None, Field(description="Default: the version's newest.")]


class PilotEstimate(Value):
    in_words: str
    attempts: int
    credits: int
    most_microdollars: int
    confirmed_estimate: str


class RunEstimate(Value):
    version: int
    in_words: str
    estimate: Estimate
    cautions: list[Untrusted]
    pilot: PilotEstimate | None = Field(description="If an entrant's cost is unknown, and a pilot could find it.")
    is_piloting: bool
    confirmed_estimate: str


class RunFacts(Value):
    version: int
    run: int
    state: str = Field(description="running, paused, cancelled, incomplete (some attempts were lost) or finished")
    attempts: dict[str, int] = Field(description="By outcome, or by state for those with none.")
    spent_microdollars: int
    resume_with: dict[str, Any] = Field(description="The arguments that resume it. Others start a new run.")
    problem: Untrusted | None
    conclusion: str
    leaderboard: list[Row] = Field(description="Of the whole version. Rates are in parts per million.")
    head_to_head: list[Pair]
    url: str
    note: str = Field("", description="Anything else that the person should be told.")


@tool("Run", Role.PRIMARY_OWNER, WRITE, "versions.freeze")
def freeze_public_benchmark_version(
    caller: Caller,
    benchmark_id: Id,
    minutes: Annotated[
        int, Field(ge=1, le=freezer.MAX_AGENT_MINUTES, description="For each attempt.")
    ] = freezer.DEFAULT_AGENT_MINUTES,
    again: Annotated[bool, Field(description="Even if nothing has changed.")] = False,
) -> Progress:
    """Starts fixing the ready tasks into a numbered version, for free. It is numbered once the controls are tried."""
    freezer.freeze_version(caller.member, benchmark := find_benchmark(caller, benchmark_id), minutes, again)
    return progress.describe(benchmark)


@tool("Run", Role.MEMBER, READ, "start-run.reckon")
def estimate_public_benchmark_run(
    caller: Caller,
    benchmark_id: Id,
    entrants: Entrants,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
    version: VersionNumber = None,
) -> RunEstimate:
    """What a run, or the rest of an unfinished one, would take. Show `in_words` to the person, and have them agree."""
    frozen, order = find_version(caller, benchmark_id, version), _order(entrants, repetitions, budget_usd, limit_usd)
    estimate = estimates.estimate_run(caller.member, frozen, order)
    return RunEstimate(
        version=frozen.number or 0,
        in_words=_in_words(estimate),
        estimate=estimate,
        cautions=list(map(untrusted, hooks.collect_run_warnings(frozen, estimate.entrants))),
        pilot=_pilot(caller, frozen, order),
        is_piloting=pilots.pilot_probes(frozen).unfinished().exists(),
        confirmed_estimate=estimate.terms,
    )


@tool("Run", Role.PRIMARY_OWNER, WRITE, "start-run.start")
def start_public_benchmark_run(
    caller: Caller,
    benchmark_id: Id,
    entrants: Entrants,
    confirmed_estimate: Terms,
    idempotency_key: IdempotencyKey,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
    version: VersionNumber = None,
) -> RunFacts:
    """Spends money: starts the run that was estimated, or resumes one, given its `resume_with`."""
    order = _order(entrants, repetitions, budget_usd, limit_usd)
    order = replace(order, confirmed=confirmed_estimate, idempotency_key=idempotency_key)
    return _facts(launcher.start_run(caller.member, find_version(caller, benchmark_id, version), order))


@tool("Run", Role.PRIMARY_OWNER, WRITE, "start-run.pilot")
def start_public_benchmark_pilot(
    caller: Caller,
    benchmark_id: Id,
    entrants: Entrants,
    confirmed_estimate: Terms,
    idempotency_key: IdempotencyKey,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
    version: VersionNumber = None,
) -> Done:
    """Spends money on a few ungraded attempts, to learn what one costs. It takes the estimate's `pilot`."""
    frozen, order = find_version(caller, benchmark_id, version), _order(entrants, repetitions, budget_usd, limit_usd)
    if not _pilot(caller, frozen, order):
        raise Refusal(Code.NO_PILOT, "No entrant has a cost that a pilot could find.", "Start the run itself.")
    started = pilots.start_pilot(caller.member, frozen, replace(order, confirmed=confirmed_estimate))
    goes = format_count(started.count(), "attempt")
    return Done(message=f"The pilot has {goes}. Poll estimate_public_benchmark_run until is_piloting is false.")


@tool("Run")
def get_public_benchmark_run(
    caller: Caller, benchmark_id: Id, version: VersionNumber = None, run: RunNumber = None
) -> RunFacts:
    """How far a run has come, what it has cost, and the version's leaderboard."""
    return _facts(_run_of(find_version(caller, benchmark_id, version), run))


@tool("Run", Role.PRIMARY_OWNER, WRITE, "version.cancel", is_destructive=True)
def cancel_public_benchmark_run(
    caller: Caller, benchmark_id: Id, version: VersionNumber = None, run: RunNumber = None
) -> RunFacts:
    """Stops that run, or with none named every open run, and releases the credits. A run can be resumed."""
    named = _run_of(find_version(caller, benchmark_id, version), run) if run else None
    ours = Run.objects.filter(version__benchmark=find_benchmark(caller, benchmark_id))
    runs = [named] if named else ours.filter(version__number=version) if version else ours
    stopped = [each for each in runs if launcher.cancel_run(caller.member, each)]
    return _facts(stopped[-1] if stopped else _run_of(find_version(caller, benchmark_id, version), run))


@tool("Run", Role.PRIMARY_OWNER, WRITE, "version.unrank", "version.rank")
def unrank_entrant(
    caller: Caller,
    benchmark_id: Id,
    entrant: Name,
    reason: Annotated[Name, Field(description="10 to 500 characters, shown beside its score.")] = "",
    undo: Undo = False,
    version: VersionNumber = None,
) -> RunFacts:
    """Moves an entrant off the leaderboard. Its results stay on the page."""
    frozen = find_version(caller, benchmark_id, version)
    unchanged = unrank.unrank_entrant(caller.member, frozen, entrant, None if undo else reason)
    return _facts(_run_of(frozen, None)).model_copy(update={"note": unchanged})


def _order(entrants: list[str], repetitions: int | None, budget: str | None, limit: str | None) -> Order:
    return Order(entrants, repetitions, parse_optional_dollars(budget), parse_optional_dollars(limit))


def _pilot(caller: Caller, version: Version, order: Order) -> PilotEstimate | None:
    plan = pilots.plan_pilot(caller.member, version, order)
    if not plan.field:
        return None
    return PilotEstimate(in_words=plan.in_words, confirmed_estimate=plan.terms, **plan.as_json())


def _run_of(version: Version, number: int | None) -> Run:
    if found := (version.runs.filter(number=number) if number else version.runs).last():
        return found
    step = "Start one with start_public_benchmark_run."
    raise Refusal(Code.NOT_FOUND, f"{version} has no run{f' {number}' if number else ''}.", step)


def _in_words(estimate: Estimate) -> str:
    what = f"are left in run {estimate.resumes}" if estimate.resumes else f"on {format_count(estimate.tasks, 'task')}"
    said = [
        f"{format_count(estimate.attempts, 'attempt')} of {', '.join(estimate.entrants)} {what}.",
        *estimate.cost_in_words,
        f"It takes {format_count(estimate.credits, 'credit')} of the {estimate.balance:,} that there are."
        * bool(estimate.credits),
        f"It would take the place of earlier results for {', '.join(estimate.reruns)}." * bool(estimate.reruns),
        "It starts afresh. To go on with an unfinished run instead, give its `resume_with`."
        * bool(estimate.leaves_unfinished),
        "It needs a key first, from add_provider_key." * bool(estimate.missing_keys),
        "Too little of this month's quota is left." * ((estimate.quota or 0) > (estimate.quota_left or 0)),
    ]
    return " ".join(filter(None, said))


def _facts(run: Run) -> RunFacts:
    sizes: dict[str, int] = {}
    for outcome, state, size in run.attempts().values_list("outcome", "state").annotate(Count("pk")):
        sizes[outcome or state] = sizes.get(outcome or state, 0) + size
    standings, paused = version_scores.load_standings(run.version), run.pause_reason()
    states = {
        "paused": paused and not sizes.get(JobState.RUNNING),
        "running": sizes.get(JobState.QUEUED) or sizes.get(JobState.RUNNING),
        "cancelled": sizes.get(JobState.CANCELLED),
        "incomplete": set(sizes) - set(GRADED_OUTCOMES),
    }
    problem, conclusion = paused or last_error(run), Leaderboard(standings.results, standings.entrants).conclusion
    return RunFacts(
        version=run.version.number or 0,
        run=run.number,
        state=next(filter(states.get, states), "finished"),
        attempts=sizes,
        spent_microdollars=run.spent(),
        resume_with={} if run.version.evaluation else progress.resume_arguments(run),
        problem=untrusted(problem, 2000) if problem else None,
        conclusion=f"{DEMO_NOTICE} {conclusion}" if standings.is_demo else conclusion,
        leaderboard=list(standings.results.rows),
        head_to_head=list(standings.results.pairs[: 2 * orders.MAX_ENTRANTS]),
        url=site.origin() + (run if run.version.evaluation else run.version).get_absolute_url(),
    )
