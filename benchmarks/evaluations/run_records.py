"""A run's results as data: all that its report is made from, and what `sync` sends."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, Self, TypeVar

from django.db.models import Count, Q
from pydantic import AfterValidator, AwareDatetime, FailFast, Field, model_validator

from benchmarks.evaluations import setup_descriptions
from benchmarks.runs.models import Run, Try
from benchmarks.runs.results import version_scores
from benchmarks.scoring.inputs import ScoredAttempt
from fullbench.jobs.models import JobState
from fullbench.util.text import one_line
from fullbench.util.values import Value, digest_of
from sandboxes.gateway.traffic import Traffic

_MOST = 10**15
Line = Annotated[str, AfterValidator(lambda text: one_line(text)[:2000])]
# Within these years it can be shown in any time zone.
Moment = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]
Size = Annotated[int, Field(ge=0, le=_MOST)]
Item = TypeVar("Item")
# Validation stops at the first bad item, since wording an error for each of a sender's many would take seconds.
Items = Annotated[tuple[Item, ...], FailFast()]


class Limit(Value):
    """One way in which the provider turned requests away."""

    condition: Line
    times: Size
    # The provider's latest words, and when it last said that this would pass.
    said: Line
    resets_at: Line | None


class Observed(Value):
    """What the gateway saw."""

    requests: Size = 0
    refused: Size = 0
    limits: Items[Limit] = ()
    models: Items[Line] = ()
    server_tools: Items[Line] = ()


class SetupRecord(Value):
    name: Line
    about: Items[Line]
    is_control: bool
    limit_microdollars: Size | None
    reused: Size
    observed: Observed
    # How many of a pipeline's graded attempts ended before its last step.
    cut_short: Size = 0
    # Why attempts gave no result. They may quote a tool, so they are not sent to a server.
    errors: Items[Line] = ()
    attempts: Items[ScoredAttempt]


class RunRecord(Value):
    format: Literal[1] = 1
    uid: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    benchmark: Line
    # An evaluation's name, or a version.
    name: Line
    run: Size
    started_at: Moment
    demo: bool
    # What this run paid, so nothing for what it reused.
    spent_microdollars: Size
    tasks: Annotated[Items[Line], Field(min_length=1, max_length=10_000)]
    setups: Annotated[Items[SetupRecord], Field(min_length=1, max_length=100)]

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        tasks, attempts = set(self.tasks), [attempt for setup in self.setups for attempt in setup.attempts]
        if len(tasks) < len(self.tasks) or any(attempt.task not in tasks for attempt in attempts):
            raise ValueError("its tasks and its attempts do not agree")
        if len(self.tasks) * len(self.setups) > max(len(attempts), 1):
            raise ValueError("a setup lacks attempts")
        if any(max(attempt.microdollars or 0, attempt.milliseconds or 0) > _MOST for attempt in attempts):
            raise ValueError("a cost or a time is too large")
        return self

    @property
    def title(self) -> str:
        return f"{self.benchmark}, {self.name}, run {self.run}"

    def for_sending(self) -> str:
        return self.model_dump_json(exclude_defaults=True, exclude={"setups": {"__all__": {"errors"}}})


def build_record(run: Run) -> RunRecord:
    version = run.version
    entrants = list(run.entrants.select_related("setup").annotate(reuses=Count("attempts__reused")))
    recorded = {each.setup: each for each in version_scores.load_entrants(version) if each.run == run.number}
    traffic: dict[int, list[Traffic]] = defaultdict(list)
    for way in ("attempt__entrant", "attempt__reuses__entrant"):
        for entrant, seen in Try.objects.filter(Q(**{f"{way}__run": run})).values_list(way, "traffic"):
            traffic[entrant] += [Traffic.model_validate(seen)] if seen else []
    graded = Q(graded__cut_after__gt="") | Q(reused__graded__cut_after__gt="")
    cut_short = Counter(run.attempts().filter(graded).values_list("entrant", flat=True))
    errors = list(
        run.attempts().filter(state=JobState.FAILED).values_list("entrant", "error").distinct().order_by("error")
    )
    setups = [
        SetupRecord(
            name=facts.name,
            about=setup_descriptions.describe_setup(facts),
            is_control=facts.agent is None,
            limit_microdollars=facts.limit_microdollars,
            reused=entrant.reuses,
            observed=_observed(traffic[entrant.pk]),
            cut_short=cut_short[entrant.pk],
            errors=tuple(error for pk, error in errors if pk == entrant.pk)[:3],
            attempts=tuple(each.model_copy(update={"patch": None}) for each in recorded[entrant.setup.digest].attempts),
        )
        for entrant, facts in ((entrant, entrant.setup.facts) for entrant in entrants)
    ]
    return RunRecord(
        uid=digest_of([version.benchmark.name, run.pk, run.started_at.isoformat()]),
        benchmark=version.benchmark.name,
        name=version.evaluation or f"version {version.number}",
        run=run.number,
        started_at=run.started_at,
        demo=any(entrant.setup.facts.is_scripted for entrant in entrants),
        spent_microdollars=run.spent() if any(entrant.key_variable for entrant in entrants) else 0,
        tasks=tuple(version.tasks.values_list("ref", flat=True)),
        setups=tuple(setups),
    )


def _observed(traffic: Sequence[Traffic]) -> Observed:
    incidents = sorted((incident for seen in traffic for incident in seen.incidents), key=lambda incident: incident.at)
    said = {each.condition: each.said for each in incidents}
    resets = {each.condition: each.resets_at for each in incidents if each.resets_at}
    times = Counter(each.condition for each in incidents)
    return Observed(
        requests=sum(seen.requests for seen in traffic),
        refused=sum(seen.requests - seen.answered for seen in traffic),
        limits=tuple(
            Limit(condition=each, times=times[each], said=said[each], resets_at=resets.get(each))
            for each in sorted(times)
        ),
        models=tuple(sorted({model for seen in traffic for model in seen.models})),
        server_tools=tuple(sorted({tool for seen in traffic for tool in seen.server_tools})),
    )
