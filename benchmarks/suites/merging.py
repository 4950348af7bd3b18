"""The rules by which the results of a suite's members become one leaderboard. They do no I/O.

`fullbench verify` applies these to published suites for ever, so a change that alters any figure needs new scoring
rules.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol, TypeVar

from django.utils.text import slugify

from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.scoring import RULES, Rules, leaderboard
from benchmarks.scoring.inputs import ScoredTask, cutoff_date
from benchmarks.scoring.results import Results

T = TypeVar("T")


class IdentifiedTask(Protocol):
    @property
    def ref(self) -> str: ...

    @property
    def public_date(self) -> date: ...

    @property
    def change(self) -> str:
        """The id of its change, which is the same in a fork."""


class SuiteTask(ScoredTask):
    """A task that counts in a suite. Its ref is its member's name, a dash, and its ref in that member."""

    member: str

    @property
    def own_ref(self) -> str:
        return self.ref.removeprefix(f"{self.member}-")


@dataclass(frozen=True)
class MemberResults:
    """One member's version: its tasks, oldest first, and all that was run on them."""

    key: str
    tasks: Sequence[IdentifiedTask]
    entrants: Sequence[RecordedEntrant]
    results: Results


def counted_tasks(members: Sequence[MemberResults], most_per_repository: int | None) -> list[SuiteTask]:
    """Returns the tasks that count: each member's newest, without the changes that an earlier member has too."""
    counted = []
    earlier_changes: set[str] = set()
    for member in members:
        newest = member.tasks[-(most_per_repository or 0) :]
        counted += [
            SuiteTask(ref=f"{member.key}-{task.ref}", public_date=task.public_date, member=member.key)
            for task in newest
            if task.change not in earlier_changes
        ]
        earlier_changes.update(task.change for task in newest)
    return counted


def merge_entrants(members: Sequence[MemberResults], tasks: Sequence[SuiteTask]) -> list[RecordedEntrant]:
    """Returns an entrant for each agent, model and settings, with the attempts that count on each member's leaderboard.

    One that some member has not run is unfinished, and so is not ranked.
    """
    refs = {task.ref for task in tasks}
    counted_members = {task.member for task in tasks}
    parts_by_identity: dict[str, dict[str, RecordedEntrant]] = defaultdict(dict)
    for member in members:
        counted_ids = {row.id for row in member.results.rows}
        for entrant in member.entrants:
            if entrant.id in counted_ids and member.key in counted_members:
                parts_by_identity[entrant.facts.portable_identity][member.key] = entrant
    merged = []
    names: Counter[str] = Counter()
    for parts in parts_by_identity.values():
        name = next(iter(parts.values())).name
        names[name] += 1
        merged.append(_merge(parts, refs, names[name], is_everywhere=parts.keys() == counted_members))
    return merged


def score(tasks: Sequence[SuiteTask], entrants: Sequence[RecordedEntrant], rules: Rules = RULES) -> Results:
    """Returns a suite's leaderboard. Tasks weigh equally, and each interval is stratified by member."""
    return leaderboard.score(tasks, entrants, rules=rules, strata={task.ref: task.member for task in tasks})


def _merge(parts: Mapping[str, RecordedEntrant], refs: set[str], number: int, is_everywhere: bool) -> RecordedEntrant:
    """Joins one setup's entrants. `number` tells it from other setups of the same name."""
    entrants = list(parts.values())
    first = entrants[0]
    facts = first.facts.model_copy(
        update={
            "image_definitions": _union(each.facts.image_definitions for each in entrants),
            "limits": _union(each.facts.limits for each in entrants),
        }
    )
    slug = slugify(re.sub(r"\W", "-", first.name))
    # If the catalogue changed between runs, the latest cutoff is the safest.
    latest = max(entrants, key=lambda each: cutoff_date(each.cutoff) if each.cutoff else date.min)
    attempts = (
        attempt.model_copy(update={"task": ref})
        for key, entrant in parts.items()
        for attempt in entrant.attempts
        if (ref := f"{key}-{attempt.task}") in refs
    )
    return first.model_copy(
        update={
            "id": slug if number == 1 else f"{slug}-run-{number}",
            "setup": facts.digest,
            "facts": facts,
            "run": number,
            "run_finished": is_everywhere and all(each.run_finished for each in entrants),
            "cutoff": latest.cutoff,
            "cutoff_source": latest.cutoff_source,
            "unranked_by_owner": next(filter(None, (each.unranked_by_owner for each in entrants)), ""),
            "attempts": tuple(attempts),
            "repetitions": min(each.repetitions for each in entrants),
            "irregularities": _union(each.irregularities for each in entrants),
            "model_revisions": _union(each.model_revisions for each in entrants),
            "removed_from_requests": _union(each.removed_from_requests for each in entrants),
            "grounds": _union(each.grounds for each in entrants),
            "restarts": sum(each.restarts for each in entrants),
            "refusals": sum(each.refusals for each in entrants),
        }
    )


def _union(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    """Returns the distinct items of some groups, in the order in which they first come."""
    return tuple(dict.fromkeys(item for group in groups for item in group))
