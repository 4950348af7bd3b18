"""A run's results as plain data, which is all that its report is made from, and what `fullbench sync` sends.

A server parses records from machines that it does not trust, so every field is bounded.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, Self, TypeVar

from django.db.models import Count, Q
from pydantic import AfterValidator, AwareDatetime, FailFast, Field, model_validator

from benchmarks.evaluations import setup_descriptions
from benchmarks.evaluations.config.evaluation_file import MAX_CELLS
from benchmarks.runs.models import Run, Try
from benchmarks.runs.results import summaries, version_scores
from benchmarks.runs.results.summaries import Cause, TrySummary
from benchmarks.scoring.inputs import ScoredAttempt
from benchmarks.scoring.stopping import Rule
from fullbench.jobs.models import JobState
from fullbench.util.text import one_line
from fullbench.util.values import Value, digest_of
from sandboxes.gateway.traffic import Traffic

_MAX_NUMBER = 10**15
Line = Annotated[str, AfterValidator(lambda text: one_line(text)[:2000])]
# Within these years it can be shown in any time zone.
Timestamp = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]
Amount = Annotated[int, Field(ge=0, le=_MAX_NUMBER)]
Item = TypeVar("Item")
# Validation stops at the first bad item, since wording an error for each of a sender's many would take seconds.
Items = Annotated[tuple[Item, ...], FailFast()]


class ProviderLimit(Value):
    """One reason for which the provider refused requests, such as a rate limit."""

    condition: Line
    times: Amount
    # The provider's latest message, and the time at which it last said that the limit would reset.
    said: Line
    resets_at: Line | None


class Observed(Value):
    """A summary of the traffic that the gateway saw for one setup."""

    requests: Amount = 0
    refused: Amount = 0
    limits: Items[ProviderLimit] = ()
    models: Items[Line] = ()
    server_tools: Items[Line] = ()


class Conduct(Value):
    """Totals of what a setup did in those of its graded attempts that were summed up, which older ones were not."""

    attempts: Amount = 0
    causes: dict[Cause, Amount] = {}
    # The next four are totals over the patches that were kept, and over their tasks' reference patches.
    patches: Amount = 0
    files: Amount = 0
    lines: Amount = 0
    reference_files: Amount = 0
    reference_lines: Amount = 0
    test_runs: Amount = 0
    # The numbers of attempts that ran the tests, that loaded each skill, and that called each MCP server.
    ran_tests: Amount = 0
    skills: Annotated[dict[Line, Amount], Field(max_length=1000)] = {}
    servers: Annotated[dict[Line, Amount], Field(max_length=1000)] = {}

    def __add__(self, other: "Conduct") -> "Conduct":
        totals = {}
        for name, own in self:
            theirs = getattr(other, name)
            is_table = isinstance(own, dict)
            totals[name] = (
                {key: own.get(key, 0) + theirs.get(key, 0) for key in own | theirs} if is_table else own + theirs
            )
        return Conduct(**totals)


class SetupRecord(Value):
    """One setup's results in a run."""

    name: Line
    about: Items[Line]
    is_control: bool
    limit_microdollars: Amount | None
    reused: Amount
    observed: Observed
    # How many of a pipeline's graded attempts ended before its last step.
    cut_short: Amount = 0
    # Why attempts gave no result. They may quote a tool, so they are not sent to a server.
    errors: Items[Line] = ()
    attempts: Items[ScoredAttempt]
    # The stage of each attempt, if the run has several.
    stages: Items[Annotated[int, Field(ge=0, le=100)]] = ()
    conduct: Conduct = Conduct()


class RunRecord(Value):
    """A run's outcomes, costs and setups, with no code, prompt or transcript."""

    format: Literal[1] = 1
    uid: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    benchmark: Line
    # An evaluation's name, or a version.
    name: Line
    run: Amount
    started_at: Timestamp
    demo: bool
    # What this run paid, so nothing for what it reused.
    spent_microdollars: Amount
    tasks: Annotated[Items[Line], Field(min_length=1, max_length=10_000)]
    setups: Annotated[Items[SetupRecord], Field(min_length=1, max_length=100)]
    rule: Rule = Rule()
    # The number of cells that the whole matrix has, if the run may stop early.
    all_cells: Amount = 0

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        tasks = set(self.tasks)
        attempts = [attempt for setup in self.setups for attempt in setup.attempts]
        if len(tasks) < len(self.tasks) or any(attempt.task not in tasks for attempt in attempts):
            raise ValueError("its tasks and its attempts do not agree")
        if not (1 <= self.rule.stages <= 100 and 0 < self.rule.margin <= 10**6):
            raise ValueError("its stopping rule is out of range")
        is_staged = self.rule.stages > 1
        if any(len(setup.stages) != (len(setup.attempts) if is_staged else 0) for setup in self.setups):
            raise ValueError("its stages and its attempts do not agree")
        if len(self.tasks) * len(self.setups) > max(len(attempts), MAX_CELLS if is_staged else 1):
            raise ValueError("a setup lacks attempts")
        if any(max(attempt.microdollars or 0, attempt.milliseconds or 0) > _MAX_NUMBER for attempt in attempts):
            raise ValueError("a cost or a time is too large")
        return self

    @property
    def title(self) -> str:
        return f"{self.benchmark}, {self.name}, run {self.run}"

    def json_for_server(self) -> str:
        """Returns the record as JSON without its errors, which may quote a tool's output."""
        return self.model_dump_json(exclude_defaults=True, exclude={"setups": {"__all__": {"errors"}}})


def build_record(run: Run) -> RunRecord:
    """Returns the record of a run as it stands, whether it is an evaluation's or a version's."""
    version = run.version
    entrants = list(run.entrants.select_related("setup").annotate(reuses=Count("attempts__reused")))
    attempts_by_setup = {
        entrant.setup: entrant.attempts
        for entrant in version_scores.load_entrants(version)
        if entrant.run == run.number
    }
    traffic = _load_traffic(run)
    errors = _load_errors(run)
    was_cut_short = Q(graded__cut_after__gt="") | Q(reused__graded__cut_after__gt="")
    cut_short = Counter(run.attempts().filter(was_cut_short).values_list("entrant", flat=True))
    rule = Rule(**run.stopping or {})
    stages, conduct = _load_stages_and_conduct(run)
    setups = []
    for entrant in entrants:
        facts = entrant.setup.facts
        attempts = attempts_by_setup[entrant.setup.digest]
        if len(attempts) != len(stages[entrant.pk]):
            # The stopping rule removed attempts between the two queries.
            return build_record(run)
        setups.append(
            SetupRecord(
                name=facts.name,
                about=setup_descriptions.describe_setup(facts),
                is_control=facts.agent is None,
                limit_microdollars=facts.limit_microdollars,
                reused=entrant.reuses,
                observed=_summarize_traffic(traffic[entrant.pk]),
                cut_short=cut_short[entrant.pk],
                stages=tuple(stages[entrant.pk]) if rule.stages > 1 else (),
                conduct=conduct[entrant.pk],
                errors=tuple(errors[entrant.pk][:3]),
                attempts=tuple(attempt.model_copy(update={"patch": None}) for attempt in attempts),
            )
        )
    tasks = tuple(version.tasks.values_list("ref", flat=True))
    is_paid = any(entrant.key_variable for entrant in entrants)
    return RunRecord(
        uid=digest_of([version.benchmark.name, run.pk, run.started_at.isoformat()]),
        benchmark=version.benchmark.name,
        name=version.evaluation or f"version {version.number}",
        run=run.number,
        started_at=run.started_at,
        demo=any(entrant.setup.facts.is_scripted for entrant in entrants),
        spent_microdollars=run.spent() if is_paid else 0,
        tasks=tasks,
        setups=tuple(setups),
        rule=rule,
        all_cells=len(tasks) * len(setups) * run.repetitions if rule.stages > 1 else 0,
    )


def _load_stages_and_conduct(run: Run) -> tuple[dict[int, list[int]], dict[int, Conduct]]:
    """Returns each entrant's attempts' stages, in the order in which scoring has the attempts, and their totals."""
    stages = defaultdict(list)
    tries = defaultdict(list)
    rows = run.attempts().order_by("task", "arm", "repetition")
    for entrant_id, stage, own, reused in rows.values_list(
        "entrant", "stage", "graded__summary", "reused__graded__summary"
    ):
        stages[entrant_id].append(stage)
        if own or reused:
            tries[entrant_id].append(TrySummary.model_validate(own or reused))
    conduct = {entrant_id: Conduct.model_validate(summaries.add_up(each)) for entrant_id, each in tries.items()}
    return stages, defaultdict(Conduct, conduct)


def _load_traffic(run: Run) -> dict[int, list[Traffic]]:
    """Returns the traffic of a run's tries by entrant id, including the tries whose verdicts the run reuses."""
    traffic = defaultdict(list)
    for path_to_entrant in ("attempt__entrant", "attempt__reuses__entrant"):
        tries = Try.objects.filter(**{f"{path_to_entrant}__run": run})
        for entrant_id, stored in tries.values_list(path_to_entrant, "traffic"):
            if stored:
                traffic[entrant_id].append(Traffic.model_validate(stored))
    return traffic


def _load_errors(run: Run) -> dict[int, list[str]]:
    """Returns the distinct errors of a run's lost attempts, by entrant id."""
    errors = defaultdict(list)
    lost = run.attempts().filter(state=JobState.FAILED)
    for entrant_id, error in lost.values_list("entrant", "error").distinct().order_by("error"):
        errors[entrant_id].append(error)
    return errors


def _summarize_traffic(tries: Sequence[Traffic]) -> Observed:
    incidents = [incident for traffic in tries for incident in traffic.incidents]
    incidents.sort(key=lambda incident: incident.at)
    latest_messages = {incident.condition: incident.said for incident in incidents}
    latest_resets = {incident.condition: incident.resets_at for incident in incidents if incident.resets_at}
    counts = Counter(incident.condition for incident in incidents)
    limits = [
        ProviderLimit(
            condition=condition, times=times, said=latest_messages[condition], resets_at=latest_resets.get(condition)
        )
        for condition, times in sorted(counts.items())
    ]
    return Observed(
        requests=sum(traffic.requests for traffic in tries),
        refused=sum(traffic.requests - traffic.answered for traffic in tries),
        limits=tuple(limits),
        models=tuple(sorted({model for traffic in tries for model in traffic.models})),
        server_tools=tuple(sorted({tool for traffic in tries for tool in traffic.server_tools})),
    )
