"""The agent tools that freeze a version, and estimate, start, watch and cancel its runs."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from benchmarks.reports.figures import DEMO_NOTICE
from benchmarks.reports.leaderboards import Leaderboard
from benchmarks.runs.launch import estimates, launcher, orders, pilots
from benchmarks.runs.launch.estimates import Estimate
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.version_plan import VersionPlan, plan_run
from benchmarks.runs.models import Run, Version
from benchmarks.runs.results import unrank, version_scores
from benchmarks.runs.results.run_status import load_status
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
from fullbench.util.text import format_count
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role

Entrants = Annotated[list[Name], Field(max_length=100, description="From list_models, such as codex:gpt-6.2-sol.")]
Repetitions = Annotated[Id | None, Field(description="1 to 10. Default: the fewest that a page needs, and at most 3.")]
Budget = Annotated[
    Dollars,
    Field(description="US dollars. The run pauses at this model cost. Default: 100, or all that limit_usd allows."),
]
Limit = Annotated[Dollars, Field(description="US dollars. An attempt is stopped and graded at this cost. Default: 20.")]
ConfirmationDigest = Annotated[
    Name, Field(min_length=1, description="From estimate_public_benchmark_run, for these same arguments.")
]
RunNumber = Annotated[Id | None, Field(description="Default: the version's newest.")]


class PilotEstimate(Value):
    """The estimate of a pilot, with the digest that confirms it."""

    in_words: str
    attempts: int
    credits: int
    most_microdollars: int
    confirmed_estimate: str


class RunEstimate(Value):
    """The estimate of a run, with the digest that confirms it."""

    version: int
    in_words: str
    estimate: Estimate
    cautions: list[Untrusted]
    pilot: PilotEstimate | None = Field(description="If an entrant's cost is unknown, and a pilot could find it.")
    is_piloting: bool
    confirmed_estimate: str


class RunFacts(Value):
    """A run's progress, with its version's leaderboard."""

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


@tool("Run", Role.PRIMARY_OWNER, WRITE, "versions.freeze", "versions.freeze_ready")
def freeze_public_benchmark_version(
    caller: Caller,
    benchmark_id: Id,
    minutes: Annotated[
        int, Field(ge=1, le=freezer.MAX_AGENT_MINUTES, description="For each attempt.")
    ] = freezer.DEFAULT_AGENT_MINUTES,
    again: Annotated[bool, Field(description="Even if nothing has changed.")] = False,
    ready: Annotated[bool, Field(description="Leaves out whatever is not ready, and does not wait for it.")] = False,
) -> Progress:
    """Starts freezing the ready tasks into a version, for free. It gets its number once the controls have run."""
    benchmark = find_benchmark(caller, benchmark_id)
    freezer.freeze_version(caller.member, benchmark, minutes, again, freezer.FreezeRules(takes_what_is_ready=ready))
    return progress.describe(benchmark)


@tool("Run", Role.MEMBER, READ, "start-run.update_estimate")
def estimate_public_benchmark_run(
    caller: Caller,
    benchmark_id: Id,
    entrants: Entrants,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
    version: VersionNumber = None,
) -> RunEstimate:
    """Estimates a run, or the rest of an unfinished one. Show `in_words` to the person, and have them agree."""
    frozen = find_version(caller, benchmark_id, version)
    order = _parse_order(entrants, repetitions, budget_usd, limit_usd)
    plan = plan_run(caller.member, frozen, order)
    estimate = estimates.build_estimate(plan)
    return RunEstimate(
        version=frozen.number or 0,
        in_words=_describe_for_agent(plan),
        estimate=estimate,
        cautions=list(map(untrusted, hooks.collect_run_warnings(frozen, estimate.entrants))),
        pilot=_estimate_pilot(caller, frozen, order),
        is_piloting=pilots.pilot_probes(frozen).unfinished().exists(),
        confirmed_estimate=plan.confirmation_digest(),
    )


@tool("Run", Role.PRIMARY_OWNER, WRITE, "start-run.start")
def start_public_benchmark_run(
    caller: Caller,
    benchmark_id: Id,
    entrants: Entrants,
    confirmed_estimate: ConfirmationDigest,
    idempotency_key: IdempotencyKey,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
    version: VersionNumber = None,
) -> RunFacts:
    """Spends money: starts the run that was estimated, or resumes one, given its `resume_with`."""
    order = _parse_order(entrants, repetitions, budget_usd, limit_usd)
    order = replace(order, confirmed=confirmed_estimate, idempotency_key=idempotency_key)
    run = launcher.start_run(caller.member, find_version(caller, benchmark_id, version), order)
    return _describe_run(run)


@tool("Run", Role.PRIMARY_OWNER, WRITE, "start-run.pilot")
def start_public_benchmark_pilot(
    caller: Caller,
    benchmark_id: Id,
    entrants: Entrants,
    confirmed_estimate: ConfirmationDigest,
    idempotency_key: IdempotencyKey,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
    version: VersionNumber = None,
) -> Done:
    """Spends money on a few ungraded attempts, to learn what one costs. It takes the estimate's `pilot`."""
    frozen = find_version(caller, benchmark_id, version)
    order = _parse_order(entrants, repetitions, budget_usd, limit_usd)
    probes = pilots.start_pilot(caller.member, frozen, replace(order, confirmed=confirmed_estimate))
    attempts = format_count(probes.count(), "attempt")
    return Done(message=f"The pilot has {attempts}. Poll estimate_public_benchmark_run until is_piloting is false.")


@tool("Run")
def get_public_benchmark_run(
    caller: Caller, benchmark_id: Id, version: VersionNumber = None, run: RunNumber = None
) -> RunFacts:
    """Returns how far a run has come, what it has cost, and the version's leaderboard."""
    return _describe_run(_get_run(find_version(caller, benchmark_id, version), run))


@tool("Run", Role.PRIMARY_OWNER, WRITE, "version.cancel", is_destructive=True)
def cancel_public_benchmark_run(
    caller: Caller, benchmark_id: Id, version: VersionNumber = None, run: RunNumber = None
) -> RunFacts:
    """Stops that run, or with none named every open run, and releases the credits. A run can be resumed."""
    runs = Run.objects.filter(version__benchmark=find_benchmark(caller, benchmark_id))
    if run:
        runs = runs.filter(pk=_get_run(find_version(caller, benchmark_id, version), run).pk)
    elif version:
        runs = runs.filter(version__number=version)
    cancelled = [open_run for open_run in runs if launcher.cancel_run(caller.member, open_run)]
    if cancelled:
        return _describe_run(cancelled[-1])
    return _describe_run(_get_run(find_version(caller, benchmark_id, version), run))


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
    still_published = unrank.unrank_entrant(caller.member, frozen, entrant, None if undo else reason)
    return _describe_run(_get_run(frozen, None)).model_copy(update={"note": still_published})


def _parse_order(entrants: list[str], repetitions: int | None, budget: str | None, limit: str | None) -> Order:
    return Order(entrants, repetitions, parse_optional_dollars(budget), parse_optional_dollars(limit))


def _estimate_pilot(caller: Caller, version: Version, order: Order) -> PilotEstimate | None:
    plan = pilots.plan_pilot(caller.member, version, order)
    if not plan.setups:
        return None
    return PilotEstimate(in_words=plan.describe(), confirmed_estimate=plan.confirmation_digest(), **plan.as_json())


def _get_run(version: Version, number: int | None) -> Run:
    """Returns a version's run by number, or its newest run if no number is given. Refuses if there is no such run."""
    runs = version.runs.filter(number=number) if number else version.runs.all()
    if run := runs.last():
        return run
    missing = f"run {number}" if number else "run"
    raise Refusal(Code.NOT_FOUND, f"{version} has no {missing}.", "Start one with start_public_benchmark_run.")


def _describe_for_agent(plan: VersionPlan) -> str:
    """Returns a planned run's estimate and cautions in words, for an agent tool's answer.

    Where it applies, the text ends with how to resume an unfinished run or to add a missing provider key.
    """
    sentences = [*estimates.describe_plan(plan), *plan.cautions(), estimates.describe_shortfall(plan)]
    if plan.runs_left_unfinished:
        sentences.append("To resume an unfinished run instead, give its `resume_with`.")
    if plan.missing_keys:
        sentences.append("It needs a key first, from add_provider_key.")
    return " ".join(filter(None, sentences))


def _describe_run(run: Run) -> RunFacts:
    status = load_status(run)
    problem = status.pause_reason or status.last_error
    standings = version_scores.load_standings(run.version)
    conclusion = Leaderboard(standings.results, standings.entrants).conclusion
    is_evaluation = bool(run.version.evaluation)
    return RunFacts(
        version=run.version.number or 0,
        run=run.number,
        state=status.state,
        attempts=dict(status.counts),
        spent_microdollars=run.spent(),
        resume_with={} if is_evaluation else progress.resume_arguments(run),
        problem=untrusted(problem, 2000) if problem else None,
        conclusion=f"{DEMO_NOTICE} {conclusion}" if standings.is_demo else conclusion,
        leaderboard=list(standings.results.rows),
        head_to_head=list(standings.results.pairs[: 2 * orders.MAX_ENTRANTS]),
        url=site.origin() + (run if is_evaluation else run.version).get_absolute_url(),
    )
