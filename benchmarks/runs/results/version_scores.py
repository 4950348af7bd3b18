"""Loads a version's entrants and attempts in the form that scoring takes and snapshots hold, and scores them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Q
from django.utils.text import slugify

from benchmarks.runs.models import Attempt, Entrant, Loss, Try, Version
from benchmarks.runs.setup_facts import EvaluatedFacts, SetupFacts
from benchmarks.scoring import leaderboard
from benchmarks.scoring.inputs import ScoredAttempt, ScoredEntrant, ScoredTask
from benchmarks.scoring.results import Results
from fullbench.jobs.models import JobState
from fullbench.util.values import Value
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.model_names import is_same_model
from sandboxes.providers.openrouter import is_same_upstream
from sandboxes.providers.pricing import Prices

_ATTEMPT_COLUMNS = ("entrant", "task__ref", "arm", "repetition", "outcome", "state", "verdict__reason")
_GRADED_TRY_COLUMNS = ("microdollars", "milliseconds", "stopped", "patch", "patch_absent", "traffic__is_priced")
_TRAFFIC_FIELDS = ("models", "upstreams", "removed", "server_tools")

# The columns that a group of tries has in common, with the group's numbers of restarts and refusals.
TryGroup = dict[str, Any]


class SandboxUsed(Value):
    """A kind of sandbox in which some of an entrant's attempts ran."""

    backend: str
    image_digest: str
    egress_attested: bool


class RecordedEntrant(ScoredEntrant):
    """An entrant as a snapshot holds it: what scoring reads, with its setup and what the gateway saw."""

    facts: SetupFacts
    repetitions: int
    prices: Prices
    cutoff_source: str
    # The model names that the provider answered with. It is empty if the provider gave none.
    model_revisions: tuple[str, ...]
    removed_from_requests: tuple[str, ...]
    # The sandboxes that it ran in. The snapshot format fixes this name.
    grounds: tuple[SandboxUsed, ...]
    # Tries that a cancellation, the budget or a lost worker cut off, and that were then started again.
    restarts: int = 0
    # Graded attempts whose last request the provider refused, as too long or malformed.
    refusals: int = 0


@dataclass(frozen=True)
class Standings:
    """A version's entrants, with their scores and ranks."""

    entrants: list[RecordedEntrant]
    results: Results

    @property
    def is_demo(self) -> bool:
        return any(entrant.facts.is_scripted for entrant in self.entrants)


def load_standings(version: Version) -> Standings:
    """Loads the entrants and attempts of all of a version's runs, and returns them with their scores and ranks."""
    tasks = [ScoredTask(ref=task.ref, public_date=task.public_date) for task in version.tasks.all()]
    entrants = list(load_entrants(version))
    return Standings(entrants, leaderboard.score(tasks, entrants))


def load_entrants(version: Version) -> Iterator[RecordedEntrant]:
    """Yields the entrants of all of a version's runs, each with its attempts."""
    attempts = _load_attempts(version)
    try_groups = _load_try_groups(version)
    entrants = list(Entrant.objects.filter(run__version=version).select_related("run", "setup"))
    unfinished_runs = {entrant.run_id for entrant in entrants if not have_all_ended(attempts[entrant.pk])}
    for entrant in entrants:
        run_finished = entrant.run_id not in unfinished_runs
        yield _record_entrant(entrant, attempts[entrant.pk], try_groups[entrant.pk], run_finished)


def have_all_ended(attempts: Sequence[ScoredAttempt]) -> bool:
    """Returns whether every one of the attempts has a verdict or an error, with none pending or cancelled."""
    return all(attempt.outcome not in ("pending", "cancelled") for attempt in attempts)


def find_irregularities(facts: SetupFacts, traffic: Sequence[Traffic]) -> tuple[str, ...]:
    """Returns a phrase for each irregularity that the gateway saw in an entrant's replies, such as "answered as MODEL".

    A reply is irregular if it came from the wrong model or upstream provider, or used a tool on the provider's side.
    That keeps the entrant from being ranked. An evaluation may choose any route, so its setups have no irregularities.
    """
    agent = facts.agent
    if agent is None or isinstance(facts, EvaluatedFacts):
        return ()
    irregularities: set[str] = set()
    for seen in traffic:
        irregularities |= {f"answered as {name}" for name in seen.models if not is_same_model(name, agent.model)}
        irregularities |= {f"routed to {name}" for name in seen.upstreams if not is_same_upstream(name, agent.upstream)}
        irregularities |= {f"used {tool}" for tool in seen.server_tools}
    return tuple(sorted(irregularities))


def _load_attempts(version: Version) -> dict[int, list[ScoredAttempt]]:
    """Returns a version's attempts, grouped by entrant id, in the form that scoring takes.

    An attempt that reuses a verdict gets the figures, such as the cost, of the try that first earned the verdict.
    """
    columns = [*_ATTEMPT_COLUMNS, *(f"graded__{column}" for column in _GRADED_TRY_COLUMNS)]
    of_version = Attempt.objects.filter(entrant__run__version=version)
    if of_version.exclude(reused=None).exists():
        columns += [f"reused__graded__{column}" for column in _GRADED_TRY_COLUMNS]
        # What an evaluation sends to a server has no dates.
        columns += [] if version.evaluation else ["reused__finished_at"]
    rows = of_version.order_by("task", "arm", "repetition").values(*columns)
    attempts = defaultdict(list)
    for row in rows.iterator():
        if row.get("reused__graded__stopped") is not None:
            row |= {f"graded__{column}": row[f"reused__graded__{column}"] for column in _GRADED_TRY_COLUMNS}
        attempts[row["entrant"]].append(_scored_attempt(row))
    return attempts


def _scored_attempt(row: dict[str, Any]) -> ScoredAttempt:
    # Depending on the database, a JSON false comes back as a boolean or as text.
    is_unpriced = row["graded__traffic__is_priced"] in (False, "false")
    outcome: Any = row["outcome"] or ("cancelled" if row["state"] == JobState.CANCELLED else "pending")
    return ScoredAttempt(
        task=row["task__ref"],
        arm=row["arm"],
        repetition=row["repetition"],
        outcome=outcome,
        reason=row["verdict__reason"] or "",
        microdollars=None if is_unpriced else row["graded__microdollars"],
        milliseconds=row["graded__milliseconds"],
        stopped=row["graded__stopped"] or None,
        patch=row["graded__patch"] or None,
        patch_absent=row["graded__patch_absent"] or None,
        ran_on=ran_at.date() if (ran_at := row.get("reused__finished_at")) else None,
    )


def _load_try_groups(version: Version) -> dict[int, list[TryGroup]]:
    """Returns the distinct combinations of sandbox and gateway traffic among a version's tries, by entrant id.

    Each combination has counts of its restarted tries, and of its tries that the provider refused a request in. The
    database does the grouping, since thousands of tries share only a few combinations.
    """
    columns = ["backend", "image_digest", "attestation__checks", *(f"traffic__{field}" for field in _TRAFFIC_FIELDS)]
    restarted = Q(loss__in=[Loss.INTERRUPTED, Loss.BUDGET], epoch__lt=F("attempt__epoch"))
    refused = Q(loss=Loss.NONE, traffic__last_error__isnull=False) & ~Q(traffic__last_error="")
    groups = defaultdict(list)
    # An attempt that is carried forward brings with it all that was seen of its tries.
    for path_to_entrant in ("attempt__entrant", "attempt__reuses__entrant"):
        rows = (
            Try.objects.filter(**{f"{path_to_entrant}__run__version": version})
            .order_by()
            .values(path_to_entrant, *columns)
            .annotate(restarts=Count("pk", filter=restarted), refusals=Count("pk", filter=refused))
        )
        for row in rows:
            groups[row[path_to_entrant]].append(dict(row))
    return groups


def _record_entrant(
    entrant: Entrant, attempts: list[ScoredAttempt], try_groups: list[TryGroup], run_finished: bool
) -> RecordedEntrant:
    facts = entrant.setup.facts
    traffic = [
        Traffic.model_validate({field: group[f"traffic__{field}"] or () for field in _TRAFFIC_FIELDS})
        for group in try_groups
    ]
    slug = slugify(re.sub(r"\W", "-", facts.name))
    return RecordedEntrant(
        id=slug if entrant.run.number == 1 else f"{slug}-run-{entrant.run.number}",
        name=facts.name,
        setup=entrant.setup.digest,
        run=entrant.run.number,
        run_finished=run_finished,
        is_control=facts.agent is None,
        cutoff=entrant.cutoff or None,
        limit_microdollars=facts.limit_microdollars,
        irregularities=find_irregularities(facts, traffic),
        unranked_by_owner=entrant.unranked_by_owner,
        has_own_agent=facts.has_own_agent and not isinstance(facts, EvaluatedFacts),
        attempts=tuple(attempts),
        facts=facts,
        repetitions=entrant.run.repetitions,
        prices=Prices.model_validate(entrant.prices),
        cutoff_source=entrant.cutoff_source,
        model_revisions=tuple(sorted({model for seen in traffic for model in seen.models})),
        removed_from_requests=tuple(sorted({field for seen in traffic for field in seen.removed})),
        grounds=_sandboxes_used(try_groups),
        restarts=sum(group["restarts"] for group in try_groups),
        refusals=sum(group["refusals"] for group in try_groups),
    )


def _sandboxes_used(try_groups: list[TryGroup]) -> tuple[SandboxUsed, ...]:
    distinct = {
        (group["backend"], group["image_digest"], all(group["attestation__checks"].values())) for group in try_groups
    }
    return tuple(
        SandboxUsed(backend=backend, image_digest=image_digest, egress_attested=is_attested)
        for backend, image_digest, is_attested in sorted(distinct)
    )
