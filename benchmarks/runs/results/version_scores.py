"""A version's rows, in the form that scoring takes and snapshots hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Q
from django.utils.text import slugify

from benchmarks.runs.models import Attempt, Entrant, Try, Version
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

_SEEN = ("models", "upstreams", "removed", "server_tools")


class Ground(Value):
    """Where some of an entrant's attempts ran."""

    backend: str
    image_digest: str
    egress_attested: bool


class RecordedEntrant(ScoredEntrant):
    facts: SetupFacts
    repetitions: int
    prices: Prices
    cutoff_source: str
    # As the provider reported them. Empty is "unavailable".
    model_revisions: tuple[str, ...]
    removed_from_requests: tuple[str, ...]
    grounds: tuple[Ground, ...]
    # Tries that a cancellation, the budget or a lost worker cut off, and that were then started afresh.
    restarts: int = 0
    # Graded attempts whose last request the provider turned away, as too long or malformed.
    refusals: int = 0


@dataclass(frozen=True)
class Standings:
    entrants: list[RecordedEntrant]
    results: Results

    @property
    def is_demo(self) -> bool:
        return any(entrant.facts.is_scripted for entrant in self.entrants)


def load_standings(version: Version) -> Standings:
    tasks = [ScoredTask(ref=task.ref, public_date=task.public_date) for task in version.tasks.all()]
    entrants = list(load_entrants(version))
    return Standings(entrants, leaderboard.score(tasks, entrants))


def find_irregularities(facts: SetupFacts, traffic: Sequence[Traffic]) -> tuple[str, ...]:
    """What the gateway saw in replies that should not have been there. An evaluation's routes are its own affair."""
    if isinstance(facts, EvaluatedFacts) or not (agent := facts.agent):
        return ()
    found = {f"answered as {name}" for seen in traffic for name in seen.models if not is_same_model(name, agent.model)}
    upstreams = {each for seen in traffic for each in seen.upstreams if not is_same_upstream(each, agent.upstream)}
    found |= {f"routed to {upstream}" for upstream in upstreams}
    return tuple(sorted(found | {f"used {tool}" for seen in traffic for tool in seen.server_tools}))


def load_entrants(version: Version) -> Iterator[RecordedEntrant]:
    attempts: dict[int, list[ScoredAttempt]] = {}
    rows = Attempt.objects.filter(entrant__run__version=version).order_by("task", "arm", "repetition")
    columns = ("microdollars", "milliseconds", "stopped", "patch", "patch_absent", "traffic__is_priced")
    ways_to_the_try = ("", "reused__") if version.evaluation else ("",)
    row: Any
    for row in rows.values(
        *("entrant", "task__ref", "arm", "repetition", "outcome", "state", "verdict__reason"),
        *(f"{way}graded__{column}" for way in ways_to_the_try for column in columns),
    ).iterator():
        if row.get("reused__graded__stopped") is not None:
            row |= {f"graded__{column}": row[f"reused__graded__{column}"] for column in columns}
        attempts.setdefault(row["entrant"], []).append(_attempt(row))
    tries: dict[int, list[dict[str, Any]]] = {}
    # Thousands of tries differ in few of these ways, so the database groups them.
    ways = (
        "attempt__entrant",
        "backend",
        "image_digest",
        "attestation__checks",
        *(f"traffic__{each}" for each in _SEEN),
    )
    restarted = Q(loss__in=["interrupted", "budget"], epoch__lt=F("attempt__epoch"))
    refused = Q(loss="", traffic__last_error__isnull=False) & ~Q(traffic__last_error="")
    sizes = {"restarts": Count("pk", filter=restarted), "refusals": Count("pk", filter=refused)}
    for go in Try.objects.filter(attempt__entrant__run__version=version).order_by().values(*ways).annotate(**sizes):
        tries.setdefault(go["attempt__entrant"], []).append(dict(go))
    entrants = list(Entrant.objects.filter(run__version=version).select_related("run", "setup"))
    unfinished = {e.run_id for e in entrants if any(a.outcome in ("pending", "cancelled") for a in attempts[e.pk])}
    for entrant in entrants:
        yield _entrant(entrant, attempts[entrant.pk], tries.get(entrant.pk, []), entrant.run_id not in unfinished)


def _attempt(row: Any) -> ScoredAttempt:
    return ScoredAttempt(
        task=row["task__ref"],
        arm=row["arm"],
        repetition=row["repetition"],
        outcome=row["outcome"] or ("cancelled" if row["state"] == JobState.CANCELLED else "pending"),
        reason=row["verdict__reason"] or "",
        microdollars=None if row["graded__traffic__is_priced"] in (False, "false") else row["graded__microdollars"],
        milliseconds=row["graded__milliseconds"],
        stopped=row["graded__stopped"] or None,
        patch=row["graded__patch"] or None,
        patch_absent=row["graded__patch_absent"] or None,
    )


def _entrant(
    entrant: Entrant, attempts: list[ScoredAttempt], tries: list[dict[str, Any]], finished: bool
) -> RecordedEntrant:
    facts = entrant.setup.facts
    traffic = [Traffic.model_validate({each: go[f"traffic__{each}"] or () for each in _SEEN}) for go in tries]
    models = sorted({model for seen in traffic for model in seen.models})
    grounds = {(go["backend"], go["image_digest"], all(go["attestation__checks"].values())) for go in tries}
    slug = slugify(re.sub(r"\W", "-", facts.name))
    return RecordedEntrant(
        id=slug if entrant.run.number == 1 else f"{slug}-run-{entrant.run.number}",
        name=facts.name,
        setup=entrant.setup.digest,
        run=entrant.run.number,
        run_finished=finished,
        is_control=facts.agent is None,
        cutoff=entrant.cutoff or None,
        limit_microdollars=facts.limit_microdollars,
        irregularities=find_irregularities(facts, traffic),
        unranked_by_owner=entrant.unranked_by_owner,
        attempts=tuple(attempts),
        facts=facts,
        repetitions=entrant.run.repetitions,
        prices=Prices.model_validate(entrant.prices),
        cutoff_source=entrant.cutoff_source,
        model_revisions=tuple(models),
        removed_from_requests=tuple(sorted({what for seen in traffic for what in seen.removed})),
        grounds=tuple(Ground(backend=a, image_digest=b, egress_attested=c) for a, b, c in sorted(grounds)),
        restarts=sum(go["restarts"] for go in tries),
        refusals=sum(go["refusals"] for go in tries),
    )
